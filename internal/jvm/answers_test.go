//go:build linux

package jvm

import (
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

func TestAHolderMustAgreeWithEveryReadAndWithTheDump(t *testing.T) {
	const entering, sleeper, other, unlisted = 1, 2, 3, 4
	for name, c := range map[string]struct {
		owners      []uint64
		isHeld      bool
		isAdvancing bool
	}{
		"one owner":                {owners: []uint64{sleeper, sleeper}, isHeld: true},
		"one read":                 {owners: []uint64{sleeper}},
		"another owner in between": {owners: []uint64{sleeper, other, sleeper}, isAdvancing: true},
		"a waiter that has got it": {owners: []uint64{entering, entering}, isAdvancing: true},
		"a new task":               {owners: []uint64{unlisted, unlisted}},
	} {
		d := &dump.Dump{Unmounted: []dump.Group{
			{IDs: []uint64{entering}, Task: dump.Task{Wait: &dump.Wait{Kind: dump.WaitMutex, Object: "0x8", Unchanged: true}}},
			{IDs: []uint64{sleeper, other}, Task: dump.Task{Wait: &dump.Wait{Kind: dump.WaitSleep}}},
		}}
		questions := questionsOf(d)
		for _, id := range c.owners {
			questions[0].take(answer{holders: []dump.Holder{{Task: id}}, owner: hotspot.Owner{ID: id}})
		}
		addAnswers(d, questions)
		if got := d.Unmounted[0].Task.Wait; (len(got.Holders) > 0) != c.isHeld || got.Advancing != c.isAdvancing {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
