//go:build linux

package jvm

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestACensusOnTwoGoroutinesListsEachTaskOnce(t *testing.T) {
	// A hash set has more bins than members, so these make a long queue.
	const parked = longQueue
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	jdks := testtarget.JDKs(t)
	p := open(t, jdks[len(jdks)-1].Start(t, nil, "crowd", strconv.Itoa(parked)))
	d, err := p.Dump(t.Context(), true)
	check(t, err)

	listed, ids := 0, map[uint64]bool{}
	for task := range d.All() {
		if task.Kind == "" {
			listed++
			ids[task.ID] = true
		}
	}
	if want := parked + 1; listed != want || len(ids) != want || countWithout(d) != 0 {
		t.Errorf("got %d tasks with %d ids, %d without a stack; want %d whole ones", listed, len(ids), countWithout(d), want)
	}
}
