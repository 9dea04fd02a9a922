package target

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A scriptedProgram gives the dump that its script makes for each look, counting from zero.
type scriptedProgram struct {
	Program
	script func(look int) *dump.Dump
	looks  int
}

func (p *scriptedProgram) Dump(context.Context, bool) (*dump.Dump, error) {
	p.looks++
	return p.script(p.looks - 1), nil
}

// twoCarriers returns a dump with a task on each carrier. A negative id is that of a pinned task.
func twoCarriers(queued int, ids ...int) *dump.Dump {
	d := &dump.Dump{Summary: dump.Summary{MaxCarriers: 2, Queued: &queued}}
	for carrier, id := range ids {
		task := dump.Task{ID: uint64(max(id, -id)), Mounted: true, Carrier: events.Carrier{TID: carrier + 1}}
		if id < 0 {
			task.Pin = new(dump.Pin)
		}
		d.Tasks = append(d.Tasks, task)
	}
	return d
}

func TestHogsKeepEveryCarrierThroughoutWhileOthersAreQueued(t *testing.T) {
	const midway = 10
	hogs := twoCarriers(5, 7, 8)
	for name, c := range map[string]struct {
		usual, once  *dump.Dump
		want         []uint64
		givesUpAfter int
	}{
		"two hogs":           {usual: hogs, want: []uint64{7, 8}},
		"a hog and a pin":    {usual: twoCarriers(5, 7, -8), want: []uint64{7}},
		"a hog that logs":    {usual: hogs, once: twoCarriers(5, 7, -8), want: []uint64{7, 8}},
		"one takes a turn":   {usual: hogs, once: twoCarriers(5, 7, 9), givesUpAfter: midway + 1},
		"they swap carriers": {usual: hogs, once: twoCarriers(5, 8, 7), givesUpAfter: midway + 1},
		"the queue runs dry": {usual: hogs, once: twoCarriers(0, 7, 8), givesUpAfter: midway + 1},
		"nothing is queued":  {usual: twoCarriers(0, 7, 8), givesUpAfter: 1},
		"a carrier is free":  {usual: twoCarriers(5, 7), givesUpAfter: 1},
		"pins hold them all": {usual: twoCarriers(5, -7, -8), givesUpAfter: 1},
		"carriers are added": {usual: &dump.Dump{Tasks: hogs.Tasks}, givesUpAfter: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			program := &scriptedProgram{script: func(look int) *dump.Dump {
				if look == midway && c.once != nil {
					return c.once
				}
				return c.usual
			}}
			first, _ := program.Dump(t.Context(), true)
			got, err := findHogs(t.Context(), program, first, time.Now().Add(time.Second))
			if err != nil || !slices.Equal(got, c.want) || (c.want == nil && program.looks != c.givesUpAfter) {
				t.Errorf("%s: got %v and %v after %d looks, want %v", name, got, err, program.looks, c.want)
			}
		})
	}
}
