package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// javaCrowd measures all that needs an idle JVM with a million tasks that are alike.
func (h *harness) javaCrowd(ctx context.Context, j jdk) ([]row, error) {
	want := javaCensus{parked: h.scaled(1_000_000), pinned: 1}
	t, err := j.start(ctx, "Load", "crowd", strconv.Itoa(want.parked))
	if err != nil {
		return nil, err
	}
	defer t.stop()
	load := fmt.Sprintf("%d tasks", want.parked)

	// All of vtdiag's work comes before jcmd's, between two counts of safepoints.
	before, err := j.safepoints(ctx, t)
	if err != nil {
		return nil, err
	}
	shares, err := h.watchShares(ctx, t, load)
	if err != nil {
		return nil, err
	}
	if err := h.checkJavaDump(ctx, t, javaCensus{pinned: want.pinned}); err != nil {
		return nil, err
	}
	mounted, err := h.forBriefWork().measure(h.process(ctx, h.program("vtdiag"), "dump", t.pid))
	if err != nil {
		return nil, err
	}
	full, err := h.measureFullDumps(ctx, t, want)
	if err != nil {
		return nil, err
	}
	after, err := j.safepoints(ctx, t)
	if err != nil {
		return nil, err
	}

	printed, err := h.measure(h.process(ctx, j.tool("jcmd"), t.pid, "Thread.print"))
	if err != nil {
		return nil, err
	}
	afterPeer, err := j.safepoints(ctx, t)
	if err != nil {
		return nil, err
	}
	if afterPeer <= after {
		return nil, errors.New("the count of safepoints misses those of Thread.print")
	}
	fullRows, err := full.compare(ctx, j, t, load)
	safepoints := row{
		measure: "safepoints during those watches and dumps",
		vtdiag:  strconv.Itoa(after - before),
		peer:    fmt.Sprintf("%d of `Thread.print`: %d", h.runs, afterPeer-after),
		target:  "0",
		met:     after == before,
	}
	mountedRow := faster("`dump`, "+load, mounted.wall, "`jcmd Thread.print`", printed.wall, 10)
	return slices.Concat([]row{mountedRow}, fullRows, shares, []row{safepoints}), err
}

// javaService measures full dumps of a million tasks that have names, and stacks that differ.
func (h *harness) javaService(ctx context.Context, j jdk) ([]row, error) {
	n := h.scaled(1_000_000)
	t, err := j.start(ctx, "Load", "service", strconv.Itoa(n))
	if err != nil {
		return nil, err
	}
	defer t.stop()
	full, err := h.measureFullDumps(ctx, t, javaCensus{parked: n, pinned: 1, named: n})
	if err != nil {
		return nil, err
	}
	return full.compare(ctx, j, t, fmt.Sprintf("%d named tasks in varied stacks", n))
}

// fullDumps is what dump -all costs in each format.
type fullDumps struct{ text, json sample }

// measureFullDumps fails unless both formats are complete, for the time of a wrong answer is of no interest.
func (h *harness) measureFullDumps(ctx context.Context, t *target, want javaCensus) (fullDumps, error) {
	vtdiag := h.program("vtdiag")
	if err := h.checkJavaDump(ctx, t, want, "-all"); err != nil {
		return fullDumps{}, err
	}
	if err := readOutput(ctx, wantInText(want.parked+want.pinned), vtdiag, "dump", "-all", t.pid); err != nil {
		return fullDumps{}, err
	}
	text, errText := h.measure(h.process(ctx, vtdiag, "dump", "-all", t.pid))
	json, errJSON := h.measure(h.process(ctx, vtdiag, "dump", "-all", "-format", "json", t.pid))
	return fullDumps{text, json}, errors.Join(errText, errJSON)
}

// compare sets each format beside the JDK's like one. The JDK takes many seconds, so it runs once.
func (d fullDumps) compare(ctx context.Context, j jdk, t *target, load string) ([]row, error) {
	plain, errPlain := j.dumpToFile(ctx, t, "plain")()
	json, errJSON := j.dumpToFile(ctx, t, "json")()
	return []row{
		faster("`dump -all`, "+load, d.text.wall, "`Thread.dump_to_file`", plain.wall, 10),
		faster("`dump -all -format json`, "+load, d.json.wall, "the same, as JSON", json.wall, 5),
		atMost("peak memory of either, "+load, max(d.text.peakMB, d.json.peakMB), 200, "MB"),
	}, errors.Join(errPlain, errJSON)
}

// dumpToFile is an operation that has the JVM dump its threads to the null device, where vtdiag's go too.
func (j jdk) dumpToFile(ctx context.Context, t *target, format string) operation {
	return timed(func() error {
		cmd := command(ctx, j.tool("jcmd"), t.pid, "Thread.dump_to_file", "-overwrite", "-format="+format, os.DevNull)
		answer, err := cmd.Output()
		// The exit status is 0 even if the JVM could not write.
		if err != nil || !bytes.Contains(answer, []byte("Created")) {
			return errors.Join(fmt.Errorf("%s answered %q", cmd, answer), err)
		}
		return nil
	})
}

// A javaCensus counts the tasks whose stacks show where they wait, and those of them with the service's names.
type javaCensus struct{ parked, pinned, named int }

func (h *harness) checkJavaDump(ctx context.Context, t *target, want javaCensus, flags ...string) error {
	var got javaCensus
	args := dumpArgs(t, append(flags, "-format", "json"))
	if err := readOutput(ctx, got.readJSON, h.program("vtdiag"), args...); err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("vtdiag %s has %+v, want %+v", strings.Join(args, " "), got, want)
	}
	return nil
}

func (c *javaCensus) readJSON(r io.Reader) error {
	d, err := dump.ReadJSON(r)
	if err != nil {
		return err
	}
	return c.count(d)
}

func (c *javaCensus) count(d *dump.Dump) error {
	isPark := func(f events.Frame) bool { return f.Function == "Load.park" }
	ids, names := map[uint64]bool{}, map[string]bool{}
	for task := range d.All() {
		if ids[task.ID] {
			return fmt.Errorf("task %d is listed twice", task.ID)
		}
		ids[task.ID] = true
		if !slices.ContainsFunc(task.Stack, isPark) {
			continue
		}
		if task.Pin == nil {
			c.parked++
		} else {
			c.pinned++
		}
		if strings.HasPrefix(task.Name, "request-") {
			names[task.Name] = true
		}
	}
	c.named = len(names)
	return nil
}

// wantInText returns a reader of a text dump, which fails unless the groups that wait in Load.park have n tasks.
func wantInText(n int) func(io.Reader) error {
	heading := regexp.MustCompile(`^([\d,]+) tasks? (?:not mounted|pinned).* in Load\.park `)
	return func(r io.Reader) error {
		total := 0
		lines := bufio.NewScanner(r)
		for lines.Scan() {
			if match := heading.FindStringSubmatch(lines.Text()); match != nil {
				tasks, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
				total += tasks
			}
		}
		if total != n {
			return errors.Join(fmt.Errorf("the text has %d of %d tasks", total, n), lines.Err())
		}
		return lines.Err()
	}
}
