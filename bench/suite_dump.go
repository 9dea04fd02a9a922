package main

import (
	"context"
	"fmt"
	"time"
)

func init() { suites["dump"] = dumpSuite }

const (
	groupedProfile = "/debug/pprof/goroutine?debug=1"
	fullProfile    = "/debug/pprof/goroutine?debug=2"

	// flatFactor is the most that a time may grow, as noise, and count as flat
	// while the load grows a thousandfold.
	flatFactor = 1.5

	// stallAllowance is how long the kernel may keep a thread waiting for a
	// core that any other busy process is using. That is no pause of the target.
	stallAllowance = 10 * time.Millisecond
)

// dumpSuite measures vtdiag dump beside the goroutine profile of net/http/pprof.
func dumpSuite(ctx context.Context, h *harness) ([]row, error) {
	small := census{parked: 1000, pinned: 8}
	large := census{parked: h.scaled(1_000_000), pinned: small.pinned}
	stuck := census{parked: small.parked, pinned: h.scaled(5000)}

	smallDump, err := measureMountedDump(ctx, h, small)
	if err != nil {
		return nil, err
	}
	stuckDump, err := measureMountedDump(ctx, h, stuck)
	if err != nil {
		return nil, err
	}
	d, err := measureDumps(ctx, h, large)
	if err != nil {
		return nil, err
	}
	return []row{
		faster(fmt.Sprintf("`dump`, %d goroutines", large.parked), d.mounted.wall, "`debug=1`", d.grouped.wall, 100),
		atMost("`dump`, peak memory", d.mounted.peakMB, 30, "MB"),
		within("`dump`, growth with goroutines", d.mounted.wall, fmt.Sprint("at ", small.parked), smallDump.wall, flatFactor),
		faster("`dump -all`", d.text.wall, "`debug=1`", d.grouped.wall, 2),
		faster("`dump -all -format json`", d.json.wall, "`debug=2`", d.full.wall, 5),
		atMost("`dump -all -format json`, peak memory", d.json.peakMB, 300, "MB"),
		{
			measure: "`dump -all -format json`, parked and pinned tasks listed",
			vtdiag:  fmt.Sprint(d.inJSON.parked, " and ", d.inJSON.pinned),
			peer:    fmt.Sprint("`debug=2`: ", d.inFull.parked, " and ", d.inFull.pinned),
			target:  fmt.Sprint(large.parked, " and ", large.pinned),
			met:     d.inJSON == large,
		},
		noStall("`dump`", d.mounted, "`debug=1`", d.grouped),
		noStall("`dump -all`", d.text, "`debug=1`", d.grouped),
		noStall("`dump -all -format json`", d.json, "`debug=2`", d.full),
		within(fmt.Sprintf("`dump`, %d pinned", stuck.pinned), stuckDump.wall,
			fmt.Sprint("for ", small.pinned), smallDump.wall, 30),
	}, nil
}

func noStall(command string, ours dumpCost, peer string, theirs sample) row {
	return row{
		measure: command + ", longest stall of the target",
		vtdiag:  fmt.Sprintf("%s (idle: %s)", millis(ours.stall), millis(ours.idleStall)),
		peer:    peer + ": " + millis(theirs.stall),
		target:  "≤ idle + " + millis(stallAllowance),
		met:     ours.stall <= ours.idleStall+stallAllowance,
	}
}

// dumps has the results of every way to dump one crowd.
type dumps struct {
	mounted, text, json dumpCost
	grouped, full       sample
	inJSON, inFull      census
}

func measureDumps(ctx context.Context, h *harness, crowd census) (d dumps, err error) {
	t, err := startCrowd(ctx, h, crowd)
	if err != nil {
		return d, err
	}
	defer t.stop()

	d.mounted, err = measureDump(ctx, h.forBriefWork(), t)
	if err != nil {
		return d, err
	}
	d.text, err = measureDump(ctx, h, t, "-all")
	if err != nil {
		return d, err
	}
	d.json, err = measureDump(ctx, h, t, "-all", "-format", "json")
	if err != nil {
		return d, err
	}
	d.inJSON, err = countTasks(ctx, h, t, "-all")
	if err != nil {
		return d, err
	}
	// The peer goes last: the garbage that it leaves in the target would be
	// collected while vtdiag is measured.
	d.grouped, err = h.measure(t.watch(ctx, t.fetch(ctx, groupedProfile)))
	if err != nil {
		return d, err
	}
	d.full, err = h.measure(t.watch(ctx, t.fetch(ctx, fullProfile)))
	if err != nil {
		return d, err
	}
	err = t.get(ctx, fullProfile, d.inFull.readTraceback)
	return d, err
}

func measureMountedDump(ctx context.Context, h *harness, crowd census) (dumpCost, error) {
	t, err := startCrowd(ctx, h, crowd)
	if err != nil {
		return dumpCost{}, err
	}
	defer t.stop()
	return measureDump(ctx, h.forBriefWork(), t)
}

// startCrowd starts a crowd and checks that the mounted dump finds its pins,
// for the time of a wrong answer is of no interest.
func startCrowd(ctx context.Context, h *harness, crowd census) (*target, error) {
	t, err := h.startTarget(ctx, "crowd", crowd.parked, crowd.pinned)
	if err != nil {
		return nil, err
	}
	found, err := countTasks(ctx, h, t)
	if err == nil && found.pinned != crowd.pinned {
		err = fmt.Errorf("the dump shows %d of %d pinned tasks", found.pinned, crowd.pinned)
	}
	if err != nil {
		t.stop()
		return nil, err
	}
	return t, nil
}

// A dumpCost is a sample of vtdiag dump, with the baseline for its stall.
type dumpCost struct {
	sample
	idleStall time.Duration
}

func measureDump(ctx context.Context, h *harness, t *target, flags ...string) (dumpCost, error) {
	dump, err := h.measure(t.watch(ctx, h.process(ctx, h.program("vtdiag"), dumpArgs(t, flags)...)))
	if err != nil {
		return dumpCost{}, err
	}
	// A longer watch sees a longer stall, so the baseline lasts as long as the dump.
	idle, err := h.measure(t.watch(ctx, timed(func() error {
		time.Sleep(dump.wall)
		return nil
	})))
	return dumpCost{sample: dump, idleStall: idle.stall}, err
}

func countTasks(ctx context.Context, h *harness, t *target, flags ...string) (census, error) {
	var c census
	err := readOutput(ctx, c.readJSON, h.program("vtdiag"), dumpArgs(t, append(flags, "-format", "json"))...)
	return c, err
}

func dumpArgs(t *target, flags []string) []string {
	return append([]string{"dump", t.pid}, flags...)
}
