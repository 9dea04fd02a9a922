package main

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/vtdiag/vtdiag/bench/owners"
	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

func init() { suites["holders"] = holdersSuite }

// holdersSuite checks the lock holders that vtdiag infers in real servers against the servers' own record.
func holdersSuite(ctx context.Context, h *harness) ([]row, error) {
	// A reader keeps its analysis of the code only until the next collections, which the load would make frequent.
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(2e9))

	wanted := h.scaled(5000)
	var rows []row
	var claims, wrong int
	for _, server := range []struct {
		start serviceStarter
		// until is the number of claims, with those of earlier servers, at which it is left.
		until int
	}{
		{h.startEtcd, wanted / 10}, // Its locks are contended far less often.
		{h.startRclone, wanted},
	} {
		s, err := server.start(ctx, withOwners)
		if err != nil {
			return nil, err
		}
		score, err := h.scoreHolders(ctx, s, server.until-claims)
		s.stop()
		if err != nil {
			return nil, err
		}
		score.print(s.name, h.verbose)
		claims, wrong = claims+score.claims, wrong+score.wrong.total()
		live := score.found + score.missed.total()
		rows = append(rows, row{
			measure: "Live holders of contended locks found, " + s.name,
			vtdiag: fmt.Sprintf("%.1f%% of %d, in %d stops",
				100*float64(score.found)/float64(live), live, score.stops),
			target: "≥ 85%",
			met:    live > 0 && 100*score.found >= 85*live,
		})
	}
	return append(rows, row{
		measure: "Holders claimed wrongly",
		vtdiag:  fmt.Sprintf("%d of %d", wrong, claims),
		target:  fmt.Sprintf("0 of ≥ %d", wanted),
		met:     wrong == 0 && claims >= wanted,
	}), nil
}

// scoreHolders loads s, and stops it for one comparison after another until vtdiag has made the wanted claims.
func (h *harness) scoreHolders(ctx context.Context, s *service, wanted int) (*holderScore, error) {
	// This ends the comparisons if claims are rare, or none is made.
	maxStops := h.scaled(10_000)

	p, err := openRecorded(s.target, s.executable)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	reader, err := golang.Open(p.Process)
	if err != nil {
		return nil, err
	}
	headers, count, err := p.ProgramHeaders()
	if err != nil {
		return nil, err
	}
	binary, err := gobinary.Open(p, headers, count)
	if err != nil {
		return nil, err
	}

	score := newHolderScore(binary.Stack)
	compare := func(truth owners.Record) error {
		score.stops++
		// A look is slow. Where there is no holder to find, one in ten shows that none is claimed.
		if !truth.IsContended() && score.stops%10 != 0 {
			return nil
		}
		look, err := reader.Look(ctx)
		if err != nil {
			return err
		}
		if err := reader.Explain(ctx, look.Dump); err != nil {
			return err
		}
		score.add(look.Dump, truth)
		return nil
	}
	return score, s.underLoad(ctx, func(l *traffic) error {
		for score.claims < wanted && score.stops < maxStops {
			// With answers between two stops, they do not see the same moment.
			if err := l.awaitAnswers(ctx, 4); err != nil {
				return err
			}
			if err := p.whileStopped(compare); err != nil {
				return err
			}
		}
		return nil
	})
}
