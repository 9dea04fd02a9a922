package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// These work on made-up tasks, of which every ten have a site and a stack of their own.
var dataCalls = []call{
	{"Diagnosing a snapshot", 10_000, onDump(func(d *dump.Dump) error {
		d.Findings = nil
		diagnose.Snapshot(d)
		return nil
	})},
	{"Diagnosing a snapshot with a stalled limiter", 10_000, onDump(func(d *dump.Dump) error {
		d.Findings, d.LimiterStalled = nil, true
		diagnose.Snapshot(d)
		return nil
	})},
	{"`Dump.WriteText`", 10_000, onDump(func(d *dump.Dump) error {
		return d.WriteText(io.Discard, dump.TextOptions{})
	})},
	{"`Dump.WriteJSON`", 10_000, onDump(func(d *dump.Dump) error { return d.WriteJSON(io.Discard) })},
	{"`dump.ReadJSON`", 10_000, func(_ context.Context, n int) func() error {
		var file bytes.Buffer
		errWrite := madeUpDump(n).WriteJSON(&file)
		return func() error {
			_, err := dump.ReadJSON(bytes.NewReader(file.Bytes()))
			return errors.Join(errWrite, err)
		}
	}},
	{"`Stream.Publish` to four subscribers", 10_000, func(_ context.Context, n int) func() error {
		pins := madeUpPins(n)
		return func() error {
			var stream events.Stream
			for range 4 {
				defer drain(events.Subscribe(events.Filter{}, &stream))()
			}
			for _, e := range pins {
				stream.Publish(e)
			}
			return nil
		}
	}},
	{"`jfr.Writer`, pins", 10_000, func(_ context.Context, n int) func() error {
		pins := madeUpPins(n)
		return func() error { return record(io.Discard, pins) }
	}},
	{"`jfr.Read`, pins", 10_000, func(_ context.Context, n int) func() error {
		var file bytes.Buffer
		errWrite := record(&file, madeUpPins(n))
		return func() error {
			for _, err := range jfr.Read(bytes.NewReader(file.Bytes())) {
				if err != nil {
					return err
				}
			}
			return errWrite
		}
	}},
}

func onDump(use func(*dump.Dump) error) func(context.Context, int) func() error {
	return func(_ context.Context, n int) func() error {
		d := madeUpDump(n)
		return func() error { return use(d) }
	}
}

func madeUpPins(n int) []events.Event {
	const depth, alike = 30, 10
	pins := make([]events.Event, n)
	var stack events.Stack
	for i := range pins {
		if i%alike == 0 {
			stack = make(events.Stack, depth)
			for j := range stack {
				name := (i/alike + 1) % (1 + 20_000/(j*j+1)) // the outer frames vary less
				stack[j] = events.Frame{
					Function: fmt.Sprintf("example.com/shop/layer%d.Step%d", j, name),
					File:     fmt.Sprintf("/src/shop/layer%d/step.go", j), Line: name + 1, Kind: events.AppFrame,
				}
			}
		}
		pins[i] = events.Event{
			Kind: events.Pinned, Time: time.Now(), Duration: time.Second, PID: 1,
			Task: events.Task{ID: uint64(i + 1), Name: taskName}, Carrier: events.Carrier{TID: i%9000 + 1},
			Reason: events.Syscall, BlockedOn: "read /srv/data", Site: stack[0], Stack: stack,
		}
	}
	return pins
}

// madeUpDump has named tasks in groups of ten, of which one is pinned.
func madeUpDump(n int) *dump.Dump {
	d := &dump.Dump{Process: dump.Process{PID: 1, Runtime: dump.Go}}
	var groups snapshot.Groups[int]
	for i, e := range madeUpPins(n) {
		id, group := e.Task.ID, i/10
		scope := dump.Scope{ID: id, Name: taskName, Parent: uint64(group), Spawned: true}
		identity := dump.Identity{Name: taskName, Scopes: []dump.Scope{scope}}
		if i%10 != 0 {
			groups.At(group, func() dump.Task { return dump.Task{State: "select", Stack: e.Stack} }).Add(id, &identity)
			continue
		}
		d.Tasks = append(d.Tasks, dump.Task{
			ID: id, Identity: identity, State: "syscall", Mounted: true, Carrier: e.Carrier, Stack: e.Stack,
			Pin: &dump.Pin{Reason: e.Reason, BlockedOn: e.BlockedOn, Site: e.Site},
		})
	}
	d.Unmounted = groups.AppendTo(nil)
	snapshot.Finish(d)
	diagnose.Snapshot(d)
	return d
}

func record(w io.Writer, pins []events.Event) error {
	writer := jfr.NewWriter(w, pins[0].Began())
	for i := range pins {
		writer.Add(&pins[i])
	}
	return writer.Close(time.Now())
}
