package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/vtdiag/vtdiag/events"
)

func init() { suites["gate"] = gateSuite }

// gateSuite counts the pins of 1.25 times the default threshold that run catches.
func gateSuite(ctx context.Context, h *harness) ([]row, error) {
	const length, target = "25ms", 99
	if err := h.build(ctx, ".", "./pinner"); err != nil {
		return nil, err
	}
	var rows []row
	for _, load := range []struct {
		name           string
		programs, each int
	}{
		{"in one program", 1, h.scaled(300)},
		{"each a program's first act", h.scaled(300), 1},
	} {
		caught, err := h.pinsCaught(ctx, load.programs, load.each, length)
		if err != nil {
			return nil, err
		}
		made := load.programs * load.each
		rows = append(rows, row{
			measure: fmt.Sprintf("`run`, pins of %s caught, %s", length, load.name),
			vtdiag:  fmt.Sprintf("%d of %d", caught, made),
			target:  fmt.Sprintf("≥ %d%%", target),
			met:     caught*100 >= made*target,
		})
	}
	return rows, nil
}

// pinsCaught runs programs one after another, and counts their tasks for which run reports a pin.
func (h *harness) pinsCaught(ctx context.Context, programs, each int, length string) (int, error) {
	const script = `i=0; while [ $i -lt "$0" ]; do "$@" || exit; i=$((i + 1)); done`
	file := filepath.Join(h.dir, "gate.json")
	cmd := command(ctx, h.program("vtdiag"), "run", "-format", "json", "-o", file, "--",
		"sh", "-c", script, strconv.Itoa(programs), h.program("pinner"), strconv.Itoa(each), length)
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w", cmd, err)
	}
	trace, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	type task struct {
		pid int
		id  uint64
	}
	caught := map[task]bool{}
	for line := range bytes.Lines(trace) {
		var e events.Event
		if err := json.Unmarshal(line, &e); err != nil {
			return 0, err
		}
		if e.Site.Function == "main.pin" {
			caught[task{e.PID, e.Task.ID}] = true
		}
	}
	return len(caught), nil
}
