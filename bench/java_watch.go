package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vtdiag/vtdiag/events"
)

const (
	// longPin is LONG_MS in Pins.java, and threshold is vtdiag's default.
	longPin   = 50 * time.Millisecond
	threshold = 20 * time.Millisecond
	// notPinned is the reason that Pins.java records for a task that is never pinned.
	notPinned events.Reason = "none"
)

// watchShares measures pins and serve. They run at once, since each takes little and has its own clock.
func (h *harness) watchShares(ctx context.Context, t *target, load string) ([]row, error) {
	commands := [][]string{{"pins"}, {"serve", "-listen", "127.0.0.1:0"}}
	rows := make([]row, len(commands))
	var group errgroup.Group
	for i, args := range commands {
		group.Go(func() error {
			pid, stop, err := h.outside(args...)(ctx, t)
			if err != nil {
				return err
			}
			share, err := h.steadyShare(pid)
			rows[i] = atMost(fmt.Sprintf("`%s`, %s", args[0], load), share, 1, "% of a core")
			return errors.Join(err, stop())
		})
	}
	return rows, group.Wait()
}

// javaBusy measures a watch of a JVM that starts short tasks without pause.
func (h *harness) javaBusy(ctx context.Context, j jdk) ([]row, error) {
	const settle = 300 * time.Millisecond
	t, err := j.start(ctx, "Load", "busy", "64")
	if err != nil {
		return nil, err
	}
	defer t.stop()
	// Meanwhile the JVM warms up.
	rows, err := h.watchShares(ctx, t, "busy carriers")
	if err != nil {
		return nil, err
	}
	lost, err := h.throughputLoss(ctx, t, h.outside("serve", "-listen", "127.0.0.1:0"), settle)
	return append(rows, lossRow("`serve`, throughput lost by a busy JVM", lost, "", 2)), err
}

// javaPins measures how many pins a watch catches, and then what brief pins cost it.
func (h *harness) javaPins(ctx context.Context, j jdk) ([]row, error) {
	fifo := filepath.Join(j.classes, "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		return nil, err
	}
	t, err := j.start(ctx, "Pins", fifo)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	record, reported, err := h.watchPins(ctx, t, h.scaled(200))
	if err != nil {
		return nil, err
	}
	if err := t.get(ctx, "/brief", discard); err != nil {
		return nil, err
	}
	shares, err := h.watchShares(ctx, t, "8 carriers in pins of 5 ms")
	return append(record.judge(reported), shares...), err
}

// A pinRecord is the program's own account of its tasks, by id.
type pinRecord map[uint64]recordedTask

// A recordedTask was pinned at most once, and for no longer than it lived.
type recordedTask struct {
	reason         events.Reason
	planned, lived time.Duration
	// measured says that the task ran while the watch was known to be on.
	measured bool
}

// run has t run n tasks of each kind, and adds them to r.
func (r pinRecord) run(ctx context.Context, t *target, n int, measured bool) error {
	return t.get(ctx, "/pins?"+strconv.Itoa(n), func(page io.Reader) error {
		lines := bufio.NewScanner(page)
		for lines.Scan() {
			var id uint64
			task := recordedTask{measured: measured}
			if _, err := fmt.Sscan(lines.Text(), &id, &task.reason, &task.planned, &task.lived); err != nil {
				return err
			}
			r[id] = task
		}
		return lines.Err()
	})
}

// watchPins runs n tasks of each kind under vtdiag pins, and returns both accounts of them.
func (h *harness) watchPins(ctx context.Context, t *target, n int) (pinRecord, []events.Event, error) {
	output, err := os.CreateTemp(h.dir, "pins")
	if err != nil {
		return nil, nil, err
	}
	defer output.Close()
	cmd := command(ctx, h.program("vtdiag"), "pins", "-format", "json", t.pid)
	cmd.Stdout, cmd.Stderr = output, nil // Findings go to stderr.
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	defer kill(cmd)

	record := pinRecord{}
	if _, err := record.awaitReport(ctx, t, output.Name()); err != nil {
		return nil, nil, err
	}
	if err := record.run(ctx, t, n, true); err != nil {
		return nil, nil, err
	}
	reported, err := record.awaitReport(ctx, t, output.Name())
	return record, reported, err
}

// awaitReport runs new tasks until the watch reports one, which shows that it has begun and
// has caught up. It returns all the pins that have ended, from the watch's output in file.
func (r pinRecord) awaitReport(ctx context.Context, t *target, file string) ([]events.Event, error) {
	earlier := maps.Clone(r)
	isNew := func(e events.Event) bool {
		_, old := earlier[e.Task.ID]
		return !old
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if err := r.run(ctx, t, 1, false); err != nil {
			return nil, err
		}
		reported, err := readEndedPins(file)
		if err != nil || slices.ContainsFunc(reported, isNew) {
			return reported, err
		}
	}
	return nil, errors.New("vtdiag pins has reported nothing for a minute")
}

func readEndedPins(file string) ([]events.Event, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	// The last line may be unfinished.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	var pins []events.Event
	for line := range bytes.Lines(text) {
		var e events.Event
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		if e.Kind == events.Pinned && !e.Ongoing {
			pins = append(pins, e)
		}
	}
	return pins, nil
}

// judge returns a row for each reason, and one for the false pins. A pin is false if its task was not
// pinned, was pinned for another reason, lived for less than the threshold or has been reported before.
func (r pinRecord) judge(reported []events.Event) []row {
	seen := map[uint64]bool{}
	falsePins := 0
	for _, e := range reported {
		task := r[e.Task.ID]
		if task.reason != e.Reason || task.lived < threshold || seen[e.Task.ID] {
			falsePins++
		} else {
			seen[e.Task.ID] = true
		}
	}
	made, caught := map[events.Reason]int{}, map[events.Reason]int{}
	for id, task := range r {
		if task.measured && task.reason != notPinned && task.planned == longPin {
			made[task.reason]++
			if seen[id] {
				caught[task.reason]++
			}
		}
	}

	var rows []row
	for _, reason := range slices.Sorted(maps.Keys(made)) {
		rows = append(rows, row{
			measure: fmt.Sprintf("`pins`, `%s` pins of 50 ms caught", reason),
			vtdiag:  fmt.Sprintf("%d of %d", caught[reason], made[reason]),
			target:  "≥ 99%",
			met:     100*caught[reason] >= 99*made[reason],
		})
	}
	return append(rows, row{
		measure: "`pins`, false pins",
		vtdiag:  fmt.Sprintf("%d of %d reported, among %d tasks", falsePins, len(reported), len(r)),
		target:  "0",
		met:     falsePins == 0,
	})
}
