//go:build linux

package jvm

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
)

func TestAMarkStaysOnlyWhileItsTaskHasNotRun(t *testing.T) {
	collected := signs{isCollected: true}
	retried := func(sleeps uint64) signs {
		return signs{retries: true, sleeps: sleeps, clock: proc.Clock{Turns: int64(sleeps)}}
	}
	withOwner := retried(11)
	withOwner.owner = hotspot.Owner{ID: 9}
	for name, c := range map[string]struct {
		looks   []signs
		isEqual bool
	}{
		"frames that stay":          {[]signs{{frames: 1}, {frames: 1}}, true},
		"frames that are collected": {[]signs{{frames: 1}, collected, collected}, true},
		"other frames":              {[]signs{{frames: 1}, {frames: 2}}, false},
		"new frames after old ones": {[]signs{collected, {frames: 1}}, false},
		"another stack":             {[]signs{collected, {stack: 1, isCollected: true}}, false},
		"a thread that has run":     {[]signs{{clock: proc.Clock{Turns: 1}}, {clock: proc.Clock{Turns: 2}}}, false},
		"retries of a monitor":      {[]signs{retried(10), retried(14), retried(15), retried(16)}, true},
		"more sleeps than those":    {[]signs{retried(10), retried(1000)}, false},
		"another owner":             {[]signs{retried(10), withOwner}, false},
	} {
		var last *trail
		var marks []uint64
		for _, s := range c.looks {
			m := newMarker(last)
			m.add(1, s)
			last, marks = m.next, append(marks, m.marks[0].Wait)
		}
		if isEqual := marks[0] == marks[len(marks)-1]; isEqual != c.isEqual {
			t.Errorf("%s: the marks are %x", name, marks)
		}
	}
}
