package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/agent/task"
)

func init() { suites["files"] = filesSuite }

// filesSuite measures the writing and reading of recordings, and the reading of tracebacks.
func filesSuite(ctx context.Context, h *harness) ([]row, error) {
	jdks, err := listJDKs()
	if err != nil {
		return nil, err
	}
	tasks := h.scaled(1_000_000)
	ours, theirs := filepath.Join(h.dir, "go.jfr"), filepath.Join(h.dir, "java.jfr")
	if err := errors.Join(recordTasks(ctx, ours, tasks), recordThreads(ctx, jdks[0], theirs, tasks)); err != nil {
		return nil, err
	}
	info, err := os.Stat(ours)
	if err != nil {
		return nil, err
	}
	bytesEach := float64(info.Size()) / float64(2*tasks)
	rows := []row{atMost(fmt.Sprintf("recording of %d events", 2*tasks), bytesEach, 20, "bytes an event")}

	for _, file := range [][2]string{{"the agent's", ours}, {"a JVM's", theirs}} {
		more, err := h.printRows(ctx, jdks[0], file[0], file[1], 2*tasks)
		rows = append(rows, more...)
		if err != nil {
			return nil, err
		}
	}
	more, err := h.tracebackRows(ctx, h.scaled(500e6))
	return append(rows, more...), err
}

// recordTasks records the start and end of n tasks, in groups of ten.
func recordTasks(ctx context.Context, file string, n int) error {
	a := agent.Agent{Recording: agent.Recording{File: file}}
	watching, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- a.Run(watching) }()
	for a.Stats().Watch == nil {
		time.Sleep(time.Millisecond)
	}
	for i := range n / 10 {
		_ = task.Run(ctx, "request", func(_ context.Context, g *task.Group) error {
			for j := range 9 {
				g.Go("step-"+strconv.Itoa(j), func(context.Context) error { return nil })
			}
			return nil
		})
		if i%100 == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	stop()
	return <-ended
}

func recordThreads(ctx context.Context, j jdk, file string, n int) error {
	const events = ",+jdk.VirtualThreadStart#enabled=true,+jdk.VirtualThreadStart#stackTrace=false" +
		",+jdk.VirtualThreadEnd#enabled=true"
	recording := "-XX:StartFlightRecording:settings=none,filename=" + file + events
	return command(ctx, j.tool("java"), recording, "java/Load.java", "spawn", strconv.Itoa(n)).Run()
}

func (h *harness) printRows(ctx context.Context, j jdk, whose, file string, events int) ([]row, error) {
	lines := 0
	err := readOutput(ctx, eachLine(func() { lines++ }), h.program("vtdiag"), "print", file)
	if err != nil || lines != events {
		return nil, errors.Join(fmt.Errorf("print gave %d of %d events", lines, events), err)
	}
	text, errText := h.measure(h.process(ctx, h.program("vtdiag"), "print", file))
	json, errJSON := h.measure(h.process(ctx, h.program("vtdiag"), "print", "-format=json", file))
	peer, errPeer := h.process(ctx, j.tool("jfr"), "print", file)()
	measure := fmt.Sprintf("`print`, %s %d events", whose, events)
	return []row{
		faster(measure, text.wall, "`jfr print`", peer.wall, 10),
		faster(measure+", JSON", json.wall, "`jfr print`", peer.wall, 10),
		atMost(measure+", peak memory", max(text.peakMB, json.peakMB), 200, "MB"),
	}, errors.Join(errText, errJSON, errPeer)
}

// tracebackRows reads a real dump, repeated with new ids until it has the size.
func (h *harness) tracebackRows(ctx context.Context, size int) ([]row, error) {
	t, err := startCrowd(ctx, h, census{parked: 1000, pinned: 1})
	if err != nil {
		return nil, err
	}
	defer t.stop()
	file, err := os.Create(filepath.Join(h.dir, "goroutines.txt"))
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	out := bufio.NewWriter(file)
	if err := errors.Join(t.get(ctx, fullProfile, multiply(out, size)), out.Flush(), file.Close()); err != nil {
		return nil, err
	}
	s, err := h.measure(h.process(ctx, h.program("vtdiag"), "dump", "-all", file.Name()))
	measure, speed := fmt.Sprintf("`dump`, %d MB of tracebacks", size/1e6), float64(size)/1e6/s.wall.Seconds()
	return []row{
		{measure: measure, vtdiag: fmt.Sprintf("%.0f MB/s", speed), target: "≥ 200 MB/s", met: speed >= 200},
		atMost(measure+", peak memory", s.peakMB, 200, "MB"),
	}, err
}
