package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

func init() { suites["serve"] = serveSuite }

// serveSuite measures a scrape, and the cost of watching a whole machine.
func serveSuite(ctx context.Context, h *harness) ([]row, error) {
	large := h.scaled(1_000_000)
	small, errSmall := h.scrapeTime(ctx, 1000)
	big, errBig := h.scrapeTime(ctx, large)
	if err := errors.Join(errSmall, errBig); err != nil {
		return nil, err
	}
	rows, err := h.serveAll(ctx, h.scaled(100))
	return append(rows, within(fmt.Sprintf("scrape, %d goroutines", large), big, "at 1000", small, 1.5)), err
}

func (h *harness) scrapeTime(ctx context.Context, parked int) (time.Duration, error) {
	const scrapes = 100
	t, err := startCrowd(ctx, h, census{parked: parked, pinned: 8})
	if err != nil {
		return 0, err
	}
	defer t.stop()
	server, err := startServer(ctx, 1, h.program("vtdiag"), "serve", t.pid)
	if err != nil {
		return 0, err
	}
	defer server.stop()
	s, err := h.measure(timed(func() (err error) {
		for i := 0; i < scrapes && err == nil; i++ {
			err = server.get(ctx, "/metrics", discard)
		}
		return err
	}))
	return s.wall / scrapes, err
}

// serveAll runs serve -all in a pid namespace that has only n idle processes besides.
func (h *harness) serveAll(ctx context.Context, n int) ([]row, error) {
	line := h.populated(n, h.program("vtdiag"), "serve", "-all")
	server, err := startServer(ctx, n, line[0], line[1:]...)
	if err != nil {
		return nil, err
	}
	defer server.stop()
	vtdiag, err := childOf(server.pid)
	if err != nil {
		return nil, err
	}
	if err := awaitAllCounted(ctx, server, n); err != nil {
		return nil, err
	}
	// This is a mean, since the median of short windows could miss the censuses.
	share, errShare := cpuShare(vtdiag.PID, leastCensusWindow)
	page, errPage := server.metrics(ctx)
	oldest := slices.Max(append(page.values("vtdiag_census_age_seconds"), 0))
	scrape, errScrape := h.measure(server.fetch(ctx, "/metrics"))
	peak, errPeak := peakMB(vtdiag.PID)
	measure := fmt.Sprintf("`serve -all`, %d idle processes", n)
	return []row{
		atMost(measure, share, 5, "% of a core"),
		atMost(measure+", peak memory", peak, 200, "MB"),
		atMost(measure+", scrape", scrape.wall.Seconds()*1e3, 100, "ms"),
		{measure: measure + ", the oldest census", vtdiag: fmt.Sprintf("%.1f s", oldest)},
	}, errors.Join(errShare, errPage, errScrape, errPeak)
}

// awaitAllCounted returns once the server has taken a census of each of n processes.
func awaitAllCounted(ctx context.Context, server *target, n int) error {
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	for ; ; time.Sleep(time.Second) {
		page, err := server.metrics(ctx)
		if err != nil {
			return fmt.Errorf("wait for a census of %d processes: %w", n, err)
		}
		if len(page.values("vtdiag_census_age_seconds")) >= n {
			return nil
		}
	}
}

// A metricsPage is one scrape.
type metricsPage []byte

func (t *target) metrics(ctx context.Context) (page metricsPage, err error) {
	err = t.get(ctx, "/metrics", func(r io.Reader) error {
		page, err = io.ReadAll(r)
		return err
	})
	return page, err
}

// values returns that of each series of one metric.
func (page metricsPage) values(name string) (values []float64) {
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, name+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			values = append(values, value)
		}
	}
	return values
}

func childOf(parent string) (procfs.Proc, error) {
	procs, err := procfs.AllProcs()
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && strconv.Itoa(stat.PPID) == parent {
			return proc, nil
		}
	}
	return procfs.Proc{}, errors.Join(fmt.Errorf("process %s has no child", parent), err)
}

// startServer runs a command that ends in vtdiag serve, and returns once that
// has the given number of targets up.
func startServer(ctx context.Context, targets int, program string, args ...string) (*target, error) {
	cmd := command(ctx, program, append(args, "-listen", "127.0.0.1:0")...)
	cmd.Stderr = nil
	pipe, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	t := &target{pid: strconv.Itoa(cmd.Process.Pid), stop: func() { kill(cmd) }}
	stderr := bufio.NewReader(pipe)
	line, _ := stderr.ReadString('\n')
	go io.Copy(os.Stderr, stderr) //nolint:errcheck // it ends with the server
	_, t.address, _ = strings.Cut(strings.TrimSpace(line), "http://")

	for up, deadline := 0, time.Now().Add(time.Minute); up < targets; time.Sleep(100 * time.Millisecond) {
		page, err := t.metrics(ctx)
		up = len(page.values("vtdiag_threads"))
		if err != nil || time.Now().After(deadline) {
			t.stop()
			return nil, errors.Join(fmt.Errorf("%s has %d of %d targets, and said %q", cmd, up, targets, line), err)
		}
	}
	return t, nil
}
