package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vtdiag/vtdiag/dump"
)

func init() { suites["calm"] = calmSuite }

var (
	// printedAlarm matches a finding in the text of a watch, with its indented lines.
	printedAlarm = regexp.MustCompile(`(?m)^(vtdiag: )?(warning|critical) .*(\n .*)*`)
	servedAlarm  = regexp.MustCompile(`(?m)^vtdiag_findings\{.*severity="(warning|critical)".*`)
)

// calmSuite watches loaded etcd and rclone for five minutes, in which nothing is wrong with them.
func calmSuite(ctx context.Context, h *harness) ([]row, error) {
	period := time.Duration(h.scaled(300)) * time.Second
	var services []*service
	for _, start := range []serviceStarter{h.startEtcd, h.startRclone} {
		s, err := start(ctx, stock)
		if err != nil {
			return nil, err
		}
		defer s.stop()
		services = append(services, s)
	}

	rows := make([][]row, len(services))
	var group errgroup.Group
	for i, s := range services {
		group.Go(func() error {
			return s.underLoad(ctx, func(l *traffic) error {
				w, err := h.watchFor(ctx, s.target, period)
				extent := fmt.Sprintf("%v and %d requests", period, l.answered.Load())
				rows[i] = []row{
					silence("`pins`, loaded "+s.name, extent, w.pins),
					silence("`serve`, loaded "+s.name, extent, w.serve),
					silence("`dump` and `dump -all`, loaded "+s.name, fmt.Sprint(w.dumpsTaken, " dumps"), w.dumps),
				}
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	controls, err := h.calmControls(ctx)
	return append(slices.Concat(rows...), controls...), err
}

func (h *harness) calmControls(ctx context.Context) ([]row, error) {
	t, err := startCrowd(ctx, h, census{pinned: 200})
	if err != nil {
		return nil, err
	}
	defer t.stop()
	w, err := h.watchFor(ctx, t, 5*time.Second)
	return []row{
		control("`pins`, 200 pinned tasks", dump.PinHotspot, w.pins),
		control("`serve`, the same", dump.PinHotspot, w.serve),
		control("`dump`, the same", dump.PinHotspot, w.dumps),
	}, err
}

// watched has the findings above info of each command that watched a process.
type watched struct {
	pins, serve, dumps []string
	dumpsTaken         int
}

// watchFor runs pins and serve on t for a period. It scrapes serve more often than that reviews
// its findings, and takes a dump now and then.
func (h *harness) watchFor(ctx context.Context, t *target, period time.Duration) (w watched, err error) {
	const scrapeEvery, scrapesPerDump = 500 * time.Millisecond, 4

	var printed bytes.Buffer
	pins := command(ctx, h.program("vtdiag"), "pins", t.pid)
	pins.Stdout, pins.Stderr = &printed, &printed
	if err := pins.Start(); err != nil {
		return w, err
	}
	defer kill(pins)
	server, err := startServer(ctx, 1, h.program("vtdiag"), "serve", t.pid)
	if err != nil {
		return w, err
	}
	defer server.stop()

	served := map[string]bool{}
	for i, end := 0, time.Now().Add(period); time.Now().Before(end); i++ {
		time.Sleep(scrapeEvery)
		if err := server.get(ctx, "/metrics", addServedAlarms(served)); err != nil {
			return w, err
		}
		if i%scrapesPerDump != 0 {
			continue
		}
		d, err := h.look(ctx, t, "dump", fmt.Sprint("-all=", w.dumpsTaken%2 == 1))
		if err != nil {
			return w, err
		}
		w.dumps = append(w.dumps, alarmsOf(d)...)
		w.dumpsTaken++
	}
	if err := errors.Join(pins.Process.Signal(syscall.SIGTERM), pins.Wait()); err != nil {
		return w, fmt.Errorf("%s: %w\n%s", pins, err, &printed)
	}
	w.pins, w.serve = printedAlarm.FindAllString(printed.String(), -1), slices.Sorted(maps.Keys(served))
	return w, nil
}

// addServedAlarms returns a reader of the metrics of one process, which adds its findings above info to alarms.
func addServedAlarms(alarms map[string]bool) func(io.Reader) error {
	isUp := regexp.MustCompile(`(?m)^vtdiag_target_up\{.*\} 1$`)
	return func(r io.Reader) error {
		page, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		if !isUp.Match(page) {
			return errors.New("serve no longer watches its target")
		}
		for _, series := range servedAlarm.FindAll(page, -1) {
			alarms[string(series)] = true
		}
		return nil
	}
}
