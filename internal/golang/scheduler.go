//go:build linux

package golang

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

// maxThreads is the kernel's PID_MAX_LIMIT.
const maxThreads = 1 << 22

// listThreads walks allm. It reports false, with the threads up to the break,
// if the list does not end in the first thread on any of a few tries: a thread
// that exits can take the walk along with it. On the first try it does not read
// the threads that known, which may be nil, can supply.
func (r *reader) listThreads(known func(addr uint64) (m, bool)) (ms []m, whole bool) {
	const attempts = 5
	var buf []m
	read := func(addr uint64) m {
		if known != nil {
			if m, ok := known(addr); ok {
				return m
			}
		}
		buf = r.readMs([]uint64{addr}, buf)
		return buf[0]
	}
	for range attempts {
		ms = ms[:0]
		seen := map[uint64]bool{0: true}
		for addr := r.word(r.binary.Globals.AllM); !seen[addr] && len(ms) < maxThreads; {
			m := read(addr)
			if m.addr == 0 {
				break
			}
			ms = append(ms, m)
			seen[addr] = true
			addr = m.next
		}
		if n := len(ms); n > 0 && ms[n-1].id == 0 && ms[n-1].next == 0 && ms[n-1].g0 != 0 {
			return ms, true
		}
		known = nil
	}
	return ms, false
}

// A schedule holds the few words that show whether the set of threads has changed.
type schedule struct {
	head         uint64 // of allm
	exited, idle int
}

func (r *reader) readSchedule() schedule {
	globals := &r.binary.Globals
	r.batch.Reset()
	for _, addr := range []uint64{globals.AllM, globals.ExitedThreads, globals.IdleThreads} {
		r.batch.Add(addr, wordSize)
	}
	if !r.read() || r.batch.Piece(0) == nil || r.batch.Piece(1) == nil || r.batch.Piece(2) == nil {
		return schedule{}
	}
	return schedule{
		head:   order.Uint64(r.batch.Piece(0)),
		exited: int(order.Uint32(r.batch.Piece(1))),
		idle:   int(order.Uint32(r.batch.Piece(2))),
	}
}

// A census is what the processors say about goroutines at one moment.
type census struct {
	processors int
	// tasks is what runtime.NumGoroutine would return, or zero if unknown.
	tasks int
	// started counts the goroutines that the program has ever started, or is zero if unknown.
	started uint64
	// unissued holds the ranges of ids that processors have taken but not used.
	unissued []idRange
}

// An idRange is the goroutine ids from next up to, but not including, end.
type idRange struct{ next, end uint64 }

// takeCensus reads the processors, at a cost that does not depend on the number of goroutines.
func (r *reader) takeCensus() census {
	globals, l := &r.binary.Globals, &r.binary.Layout.P
	ps, ok := r.pointers(globals.AllP, gobinary.MaxProcessors)
	c := census{processors: len(ps)}
	systemGs := r.int32(globals.SystemGs)
	tasks := int(r.word(globals.AllG+wordSize)) - systemGs
	for _, addr := range globals.FreeGs {
		tasks -= r.int32(addr)
	}
	r.each(append(ps, r.retiredProcessors(len(ps))...), l.Extent, func(_ int, data []byte) {
		if len(data) == 0 {
			ok = false
			return
		}
		tasks -= int(int32(order.Uint32(data[l.FreeGs-l.Start:])))
		c.unissued = append(c.unissued, idRange{
			next: order.Uint64(data[l.NextGoID-l.Start:]),
			end:  order.Uint64(data[l.EndGoID-l.Start:]),
		})
	})
	if ok && globals.FreeGs != nil && tasks > 0 && tasks <= gobinary.MaxGoroutines {
		c.tasks = tasks
	}
	if issued := c.issuedIDs(); ok && systemGs >= 0 && issued > uint64(systemGs) {
		c.started = max(issued-uint64(systemGs), uint64(c.tasks))
	}
	return c
}

// retiredProcessors returns those that a lower GOMAXPROCS has put out of use. They stay
// in the array of allp, beyond the n that are in use, and keep their ids for later.
func (r *reader) retiredProcessors(n int) (ps []uint64) {
	header := r.bytes(r.binary.Globals.AllP, 3*wordSize)
	data, capacity := order.Uint64(header), order.Uint64(header[2*wordSize:])
	if capacity <= uint64(n) || capacity > gobinary.MaxProcessors {
		return nil
	}
	for word := range slices.Chunk(r.bytes(data+uint64(n)*wordSize, (int(capacity)-n)*wordSize), wordSize) {
		if p := order.Uint64(word); p != 0 {
			ps = append(ps, p)
		}
	}
	return ps
}

// issuedIDs returns how many ids have been given to goroutines. The runtime's counter of ids,
// sched.goidgen, need not be found for that: the last batch that a processor took ends just after it.
func (c census) issuedIDs() uint64 {
	var taken, unused uint64
	for _, r := range c.unissued {
		taken = max(taken, r.end)
		// A processor that is taking a batch has set only one end, and has used none.
		unused += min(r.end-r.next, gobinary.IDBatch)
	}
	return taken - min(taken, unused+1)
}

// includes reports whether the goroutine with this id had started by the time of the census.
// Processors take ids in batches, so that is an id from a batch that was taken, and not from its unused rest.
func (c census) includes(id uint64) bool {
	return slices.ContainsFunc(c.unissued, func(r idRange) bool { return id < r.end }) &&
		!slices.ContainsFunc(c.unissued, func(r idRange) bool { return r.next <= id && id < r.end })
}
