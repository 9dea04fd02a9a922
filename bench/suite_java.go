package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

func init() { suites["java"] = javaSuite }

// A jdk is the home of a Java with virtual threads.
type jdk struct {
	home    string
	release int
}

func (j jdk) tool(name string) string { return filepath.Join(j.home, "bin", name) }

// listJDKs returns those of VTDIAG_JDKS, the newest first.
func listJDKs() (jdks []jdk, err error) {
	for _, home := range filepath.SplitList(os.Getenv("VTDIAG_JDKS")) {
		text, _ := os.ReadFile(filepath.Join(home, "release"))
		if release := numberIn(text, `JAVA_VERSION="(\d+)`); release >= 21 {
			jdks = append(jdks, jdk{home, int(release)})
		}
	}
	if jdks == nil {
		return nil, errors.New(`VTDIAG_JDKS lists no JDK 21 or later; eval "$(.ci/install)" sets it`)
	}
	slices.SortFunc(jdks, func(a, b jdk) int { return b.release - a.release })
	return jdks, nil
}

func numberIn(text []byte, pattern string) (n float64) {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		n, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return n
}

func (j jdk) start(ctx context.Context, scenario string, n int) (*target, error) {
	return startCommand(command(ctx, j.tool("java"), "-Dsun.net.httpserver.nodelay=true", "java/Load.java", scenario, strconv.Itoa(n)))
}

// javaSuite measures dumps beside jcmd, and what serve costs a busy JVM.
func javaSuite(ctx context.Context, h *harness) ([]row, error) {
	jdks, err := listJDKs()
	var rows []row
	for _, j := range jdks {
		dumps, errDumps := h.javaDumps(ctx, j)
		watch, errWatch := h.javaWatch(ctx, j)
		if err := errors.Join(errDumps, errWatch); err != nil {
			return nil, err
		}
		for _, r := range append(dumps, watch...) {
			if r.measure = fmt.Sprintf("JDK %d, %s", j.release, r.measure); j.release < 25 {
				r.target = "" // it has a mounted task's stack only in a full dump
			}
			rows = append(rows, r)
		}
	}
	return rows, err
}

func (h *harness) javaDumps(ctx context.Context, j jdk) ([]row, error) {
	want := census{parked: h.scaled(1_000_000), pinned: 1}
	t, err := j.start(ctx, "crowd", want.parked)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	var got census
	if err := readOutput(ctx, got.readJSON, h.program("vtdiag"), "dump", "-all", "-format=json", t.pid); err != nil || got != want {
		return nil, errors.Join(fmt.Errorf("the dump has %+v, want %+v", got, want), err)
	}

	// A full dump takes many seconds, and varies little.
	once, file := &harness{dir: h.dir, runs: 1}, filepath.Join(h.dir, "threads.json")
	defer os.Remove(file)
	runner := h
	if j.release < 25 {
		runner = once
	}
	mounted, errMounted := runner.measure(h.process(ctx, h.program("vtdiag"), "dump", t.pid))
	printed, errPrint := h.measure(h.process(ctx, j.tool("jcmd"), t.pid, "Thread.print"))
	all, errAll := once.measure(h.process(ctx, h.program("vtdiag"), "dump", "-all", t.pid))
	full, errFull := once.measure(h.process(ctx, j.tool("jcmd"), t.pid, "Thread.dump_to_file", "-format=json", file))
	measure := fmt.Sprintf("%d tasks", want.parked)
	whole := faster("`dump -all`, "+measure, all.wall, "`Thread.dump_to_file`", full.wall, 0)
	whole.target = ""
	return []row{
		faster("`dump`, "+measure, mounted.wall, "`jcmd Thread.print`", printed.wall, 10),
		faster("`dump`, "+measure, mounted.wall, "`Thread.dump_to_file`", full.wall, 500),
		whole, atMost("`dump -all`, peak memory", all.peakMB, 300, "MB"),
	}, errors.Join(errMounted, errPrint, errAll, errFull)
}

func (h *harness) javaWatch(ctx context.Context, j jdk) ([]row, error) {
	const warmUp, settle, window = 5 * time.Second, 1500 * time.Millisecond, 16 * time.Second
	t, err := j.start(ctx, "busy", 64)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	serve := h.outside("serve", "-listen", "127.0.0.1:0")
	safepoints := func() (time.Duration, error) {
		counters, err := command(ctx, j.tool("jcmd"), t.pid, "PerfCounter.print").Output()
		return time.Duration(numberIn(counters, `sun.rt.safepointTime=(\d+)`)), err
	}

	share := func() (float64, error) {
		time.Sleep(warmUp)
		before, errBefore := safepoints()
		time.Sleep(window) // which has a renewal of the recording in it
		after, errAfter := safepoints()
		return 100 * (after - before).Seconds() / window.Seconds(), errors.Join(errBefore, errAfter)
	}

	alone, err := share()
	if err != nil {
		return nil, err
	}
	_, stop, err := serve(ctx, t)
	if err != nil {
		return nil, err
	}
	watched, err := share()
	if err := errors.Join(err, stop()); err != nil {
		return nil, err
	}
	pauses := atMost("`serve`, safepoints added", max(watched-alone, 0), 0.5, "% of the time")
	pauses.peer = fmt.Sprintf("the JVM's own: %.1f%%", alone)
	ours, err := h.throughputLoss(ctx, t, serve, settle)
	return []row{
		lossRow("`serve`, throughput lost by a busy JVM", ours, "", 2),
		pauses,
	}, err
}
