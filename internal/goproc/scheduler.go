//go:build linux

package goproc

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/gobinary"
)

// maxThreads is the kernel's PID_MAX_LIMIT.
const maxThreads = 1 << 22

// listThreads walks allm. It reports false, with the threads up to the break,
// if the list does not end in the first thread on any of a few tries: a thread
// that exits can take the walk along with it.
func (r *reader) listThreads() (ms []m, whole bool) {
	const attempts = 5
	var buf []m
	for range attempts {
		ms = ms[:0]
		seen := map[uint64]bool{0: true}
		for addr := r.word(r.binary.Globals.AllM); !seen[addr] && len(ms) < maxThreads; addr = buf[0].next {
			seen[addr] = true
			if buf = r.readMs([]uint64{addr}, buf); buf[0].addr == 0 {
				break
			}
			ms = append(ms, buf[0])
		}
		if n := len(ms); n > 0 && ms[n-1].id == 0 && ms[n-1].next == 0 && ms[n-1].g0 != 0 {
			return ms, true
		}
	}
	return ms, false
}

// A census is what the processors say about goroutines at one moment.
type census struct {
	processors int
	// tasks is what runtime.NumGoroutine would return, or zero if unknown.
	tasks int
	// unissued holds the ranges of ids that processors have taken but not used.
	unissued [][2]uint64
}

// takeCensus reads the processors, at a cost that does not depend on the number of goroutines.
func (r *reader) takeCensus() census {
	globals, l := &r.binary.Globals, &r.binary.Layout.P
	ps, ok := r.pointers(globals.AllP, gobinary.MaxProcessors)
	c := census{processors: len(ps)}
	tasks := int(r.word(globals.AllG+wordSize)) - r.int32(globals.SystemGs)
	for _, addr := range globals.FreeGs {
		tasks -= r.int32(addr)
	}
	r.each(ps, l.Extent, func(_ int, data []byte) {
		if len(data) == 0 {
			ok = false
			return
		}
		tasks -= int(int32(order.Uint32(data[l.FreeGs-l.Start:])))
		c.unissued = append(c.unissued, [2]uint64{order.Uint64(data[l.NextGoID-l.Start:]), order.Uint64(data[l.EndGoID-l.Start:])})
	})
	if ok && tasks > 0 && tasks <= gobinary.MaxGoroutines {
		c.tasks = tasks
	}
	return c
}

// includes reports whether the goroutine with this id had started by the time of the census.
func (c census) includes(id uint64) bool {
	return slices.ContainsFunc(c.unissued, func(r [2]uint64) bool { return id < r[1] }) &&
		!slices.ContainsFunc(c.unissued, func(r [2]uint64) bool { return r[0] <= id && id < r[1] })
}
