//go:build linux

package jvm

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// pause describes a JVM that has been collecting garbage for some time, by what the kernel shows.
func (p *Process) pause(age time.Duration) *dump.Pause {
	type kind struct{ name, state string }
	counts := map[kind]int{}
	pause := &dump.Pause{Age: age}
	for _, tid := range p.kernel.TIDs() {
		// The threads of a pool differ in a number at the end.
		k := kind{strings.TrimRight(p.kernel.ThreadName(tid), "0123456789#- "), p.kernel.ThreadState(tid)}
		counts[k]++
		pause.Stopped = pause.Stopped || k.state == proc.Stopped
	}
	for k, count := range counts {
		pause.Threads = append(pause.Threads, dump.ThreadCount{Name: k.name, State: k.state, Count: count})
	}
	slices.SortFunc(pause.Threads, func(a, b dump.ThreadCount) int {
		return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return pause
}
