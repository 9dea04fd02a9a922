//go:build linux

package golang

import (
	"maps"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// A stillness tells whether any thread of a process has run since some moment. What is read while none
// does is of one instant, as if the process had been stopped.
type stillness struct {
	kernel *proc.Process
	// exempt has the runtime's monitor, which wakes every few milliseconds but moves no pointer,
	// and the thread that only starts others.
	exempt map[int]bool
	clocks map[int]proc.Clock
}

// noteClocks returns the stillness from now on.
func (r *reader) noteClocks() *stillness {
	s := &stillness{kernel: r.kernel, exempt: map[int]bool{}}
	ms, _ := r.listThreads(nil)
	for i := range ms {
		if r.isSystemThread(&ms[i]) {
			s.exempt[r.kernel.Translate(ms[i].tid)] = true
		}
	}
	s.clocks = s.readClocks()
	return s
}

func (s *stillness) readClocks() map[int]proc.Clock {
	clocks := map[int]proc.Clock{}
	for _, tid := range s.kernel.TIDs() {
		if !s.exempt[tid] {
			clocks[tid] = s.kernel.Clock(tid)
		}
	}
	return clocks
}

// holds reports whether no thread has run so far. It is false if the kernel keeps no clocks.
func (s *stillness) holds() bool {
	// The clock of a thread that is on a CPU lags by up to a tick, and catches up when the thread leaves.
	for tid, clock := range s.clocks {
		thread, err := s.kernel.Thread(tid)
		if err != nil || !thread.OffCPU || clock == (proc.Clock{}) {
			return false
		}
	}
	return len(s.clocks) > 0 && maps.Equal(s.clocks, s.readClocks())
}
