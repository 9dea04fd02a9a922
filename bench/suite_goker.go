package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/vtdiag/vtdiag/dump"
)

func init() { suites["goker"] = gokerSuite }

// kernelJudges each compare one kind of finding with its truth, over the runs of all kernels.
var kernelJudges = []func([]kernelRun) []row{judgeCycles, judgeLeaks}

// gokerSuite checks what vtdiag why says of known blocking bugs.
func gokerSuite(ctx context.Context, h *harness) ([]row, error) {
	const atOnce = 8 // A kernel mostly sleeps.
	k, err := h.buildKernels(ctx)
	if err != nil {
		return nil, err
	}
	runs := make([]kernelRun, len(k.names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, name := range k.names {
		group.Go(func() (err error) {
			runs[i], err = h.examine(ctx, k, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var rows []row
	for _, judge := range kernelJudges {
		rows = append(rows, judge(runs)...)
	}
	return rows, nil
}

// judgeCycles compares the finding deadlock with the cycles of locks in the kernels' records.
// A finding is true only if each of its culprits is on a cycle. The record has no channels, so of a
// deadlock that passes through one it can only confirm that each culprit holds a lock which others wait for.
func judgeCycles(runs []kernelRun) []row {
	var cyclic, findings, falseFindings int
	var missed []string
	for _, run := range runs {
		onCycle, isFound := run.after.Deadlocked(), false
		for _, f := range run.answer.Findings {
			if f.Kind != dump.Deadlock {
				continue
			}
			findings++
			if len(f.Culprits) > 0 && !slices.ContainsFunc(f.Culprits, func(id uint64) bool { return !onCycle[id] }) {
				isFound = true
			} else if !run.confirmsMixedDeadlock(f) {
				falseFindings++
				log.Printf("false deadlock in %s, of tasks %v: %s", run.name, f.Culprits, f.Message)
			}
		}
		// A cycle that closed only while vtdiag looked need not be found.
		if len(run.before.Deadlocked()) == 0 {
			continue
		}
		cyclic++
		if !isFound {
			missed = append(missed, run.name)
		}
	}

	found := cyclic - len(missed)
	result := fmt.Sprintf("%d of %d", found, cyclic)
	if len(missed) > 0 {
		result += ", not " + strings.Join(missed, ", ")
	}
	return []row{{
		measure: fmt.Sprintf("Kernels with a cycle of locks, among %d, in which `why` finds one", len(runs)),
		vtdiag:  result,
		target:  "≥ 18 in 19",
		met:     cyclic > 0 && 19*found >= 18*cyclic,
	}, {
		measure: "False `deadlock` findings",
		vtdiag:  fmt.Sprintf("%d of %d", falseFindings, findings),
		target:  "0",
		met:     falseFindings == 0,
	}}
}

// confirmsMixedDeadlock reports whether each culprit of f has leaked, and keeps a task waiting for a lock.
func (run *kernelRun) confirmsMixedDeadlock(f dump.Finding) bool {
	leaked, blockers := leakedTasks(run.answer), map[uint64]bool{}
	for task := range run.after.Waits {
		for _, hold := range run.after.Blockers(task) {
			blockers[hold.Task] = true
		}
	}
	return len(f.Culprits) > 0 && !slices.ContainsFunc(f.Culprits, func(id uint64) bool {
		_, hasLeaked := leaked[id]
		return !hasLeaked || !blockers[id]
	})
}
