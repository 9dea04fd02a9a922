package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

func init() { suites["census"] = censusSuite }

const (
	// censusShare is the budget of the censuses, in percent of a core.
	censusShare = 1
	// leastCensusWindow is the least time over which whole rounds of a census and its rest are measured.
	leastCensusWindow = 20 * time.Second
	// maxCensusWait is how long one census may keep the suite waiting.
	maxCensusWait = 5 * time.Minute
)

// A censusLoad is a crowd of tasks that serve must count at least once in each interval.
type censusLoad struct {
	name     string
	interval time.Duration
	start    func() (*target, error)
}

// censusSuite measures how often serve counts every task, and what that takes.
//
// The loads start one after another, and are then measured at once. Each is idle, and each server has its own clock.
func censusSuite(ctx context.Context, h *harness) ([]row, error) {
	loads, err := h.censusLoads(ctx)
	if err != nil {
		return nil, err
	}
	targets := make([]*target, len(loads))
	for i, load := range loads {
		targets[i], err = load.start()
		if err != nil {
			return nil, err
		}
		defer targets[i].stop()
	}
	servers := make([]*target, len(loads))
	for i, t := range targets {
		servers[i], err = startServer(ctx, 1, h.program("vtdiag"), "serve", t.pid)
		if err != nil {
			return nil, err
		}
		defer servers[i].stop()
		// The first census reads everything, and must not compete with another.
		if _, err := awaitCensus(ctx, servers[i], time.Time{}); err != nil {
			return nil, err
		}
	}
	rows := make([][]row, len(loads))
	group, ctx := errgroup.WithContext(ctx)
	for i, load := range loads {
		group.Go(func() (err error) {
			rows[i], err = h.censusRows(ctx, load, targets[i], servers[i])
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(rows...), err
}

// censusLoads returns two sizes of crowd for Go, and for the newest JDK.
func (h *harness) censusLoads(ctx context.Context) ([]censusLoad, error) {
	jdks, err := listJDKs()
	if err != nil {
		return nil, err
	}
	j := slices.MaxFunc(jdks, func(a, b jdk) int { return a.release - b.release })
	if err := j.compile(ctx, h.dir); err != nil {
		return nil, err
	}
	pair := func(n int, interval time.Duration) []censusLoad {
		return []censusLoad{
			{fmt.Sprintf("%d goroutines", n), interval, func() (*target, error) {
				return h.startTarget(ctx, "crowd", n, 0)
			}},
			{fmt.Sprintf("JDK %d, %d tasks", j.release, n), interval, func() (*target, error) {
				return j.start(ctx, "Load", "crowd", strconv.Itoa(n))
			}},
		}
	}
	return slices.Concat(pair(h.scaled(1_000_000), 30*time.Second), pair(h.scaled(100_000), 5*time.Second)), nil
}

// censusRows measures from the end of one census to the end of a later one. Beside the server runs
// vtdiag pins, which polls the same threads but takes no census, so the difference is what the censuses cost.
func (h *harness) censusRows(ctx context.Context, load censusLoad, t, server *target) ([]row, error) {
	serverPID, _ := strconv.Atoi(server.pid)
	pinsPID, stopPins, err := h.outside("pins")(ctx, t)
	if err != nil {
		return nil, err
	}
	defer stopPins() //nolint:errcheck // had it ended early, its clock could not have been read
	first, err := awaitCensus(ctx, server, time.Now())
	if err != nil {
		return nil, err
	}
	stopServerClock, stopPinsClock := startCPUClock(serverPID), startCPUClock(pinsPID)
	last, rounds := first, 0
	for ; last.time.Sub(first.time) < leastCensusWindow; rounds++ {
		last, err = awaitCensus(ctx, server, last.time)
		if err != nil {
			return nil, err
		}
	}
	share, errShare := stopServerClock()
	polling, errPolling := stopPinsClock()
	peak, errPeak := peakMB(serverPID)
	interval := last.time.Sub(first.time) / time.Duration(rounds)
	return []row{
		atMost(load.name+", a census every", interval.Seconds(), load.interval.Seconds(), "s"),
		{
			measure: load.name + ", CPU of `serve`",
			vtdiag:  fmt.Sprintf("%.2f%% of a core, %.0f MB; %d tasks counted", share, peak, last.waiting),
			peer:    fmt.Sprintf("`pins`: %.2f%%", polling),
			target:  fmt.Sprintf("≤ %d%% more", censusShare),
			met:     share-polling <= censusShare,
		},
	}, errors.Join(errShare, errPolling, errPeak)
}

// A scrapedCensus is what the metrics say of the latest census of one process.
type scrapedCensus struct {
	// time is zero if there has been none.
	time     time.Time
	interval time.Duration
	waiting  int
}

// awaitCensus returns the first census later than after. It scrapes only when one is due, since
// a scrape costs the server something too.
func awaitCensus(ctx context.Context, server *target, after time.Time) (scrapedCensus, error) {
	// A time that is worked out from an age differs a little from scrape to scrape.
	const leastRest, blur = 200 * time.Millisecond, 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	for {
		c, err := scrapeCensus(ctx, server)
		if err != nil {
			return c, fmt.Errorf("wait for a census: %w", err)
		}
		if c.time.Sub(after) > blur {
			return c, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(time.Until(c.time.Add(c.interval)), 0) + leastRest):
		}
	}
}

func scrapeCensus(ctx context.Context, server *target) (c scrapedCensus, err error) {
	page, err := server.metrics(ctx)
	ages, intervals := page.values("vtdiag_census_age_seconds"), page.values("vtdiag_census_interval_seconds")
	if len(ages) == 0 || len(intervals) == 0 {
		return c, err
	}
	c.time = time.Now().Add(-time.Duration(ages[0] * float64(time.Second)))
	c.interval = time.Duration(intervals[0] * float64(time.Second))
	for _, tasks := range page.values("vtdiag_waiting_tasks") {
		c.waiting += int(tasks)
	}
	return c, err
}
