//go:build linux

package golang

// This file finds the parent of a mounted goroutine that a library started, for package lineage.
//
// A g has its parent's id, and the runtime has no table from ids to goroutines. So the parent has
// to be searched for, at a cost that must not grow with the number of goroutines:
//
//  1. A search reads only ids, and of a long list only both ends: the goroutines that the program
//     began with, and those that it has needed last. A dump of all tasks has no such bound.
//  2. What it saw is kept, and so is an id that it did not find. One search serves many pins.
//  3. Searches draw on an allowance, which refills with time. Without any, the site is the library's.
//
// The parent's stack is read anew each time, since it is of use only while the parent waits.

import (
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const (
	// searchedAtEachEnd is how many goroutines a search reads at each end of the runtime's list.
	searchedAtEachEnd = 8 << 10
	// searchAllowance is how many goroutines the searches may read in a second, on average.
	searchAllowance = 20_000
	// searchBurst is for how long an allowance that is not used adds up.
	searchBurst = 2 * time.Second
	// maxMissing bounds the ids that are remembered as not found.
	maxMissing = 4 << 10
)

// A goroutineIndex finds goroutines by their ids, for all readers of a process.
type goroutineIndex struct {
	mu sync.Mutex
	// addrs has what the last search saw. A g may have been reused since.
	addrs map[uint64]uint64
	// missing has the parents that a search did not find. They were started
	// before it, so the next search would not find them either.
	missing map[uint64]bool
	// paidAt is when the allowance will have made up for the searches so far.
	paidAt time.Time
}

// find returns the address that the goroutine with an id had when it was last seen, or zero.
func (x *goroutineIndex) find(r *reader, id uint64) uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	now := time.Now()
	if addr := x.addrs[id]; addr != 0 || x.missing[id] || x.paidAt.Sub(now) > searchBurst {
		return addr
	}
	if x.addrs == nil || len(x.missing) >= maxMissing {
		x.addrs, x.missing = map[uint64]uint64{}, map[uint64]bool{}
	}
	clear(x.addrs)
	candidates, offset := r.goroutinesAtEnds(), r.binary.Layout.G.ID
	r.each(candidates, gobinary.Extent{Start: offset, End: offset + wordSize}, func(i int, data []byte) {
		if len(data) > 0 {
			x.addrs[order.Uint64(data)] = candidates[i]
		}
	})
	if x.addrs[id] == 0 {
		x.missing[id] = true
	}
	if x.paidAt.Before(now) {
		x.paidAt = now
	}
	x.paidAt = x.paidAt.Add(time.Duration(len(candidates)) * time.Second / searchAllowance)
	return x.addrs[id]
}

// goroutinesAtEnds returns the addresses at both ends of the runtime's list of goroutines. They may be
// anything if that has just moved or is corrupt, but a wrong one does not lead to a g with the right id.
func (r *reader) goroutinesAtEnds() []uint64 {
	header := r.bytes(r.binary.Globals.AllG, 2*wordSize)
	data, n := order.Uint64(header), order.Uint64(header[wordSize:])
	first := min(n, searchedAtEachEnd)
	last := min(n-first, searchedAtEachEnd)
	addrs := make([]uint64, 0, first+last)
	for _, part := range []struct{ start, count uint64 }{{0, first}, {n - last, last}} {
		for word := range slices.Chunk(r.bytes(data+part.start*wordSize, int(part.count)*wordSize), wordSize) {
			addrs = append(addrs, order.Uint64(word))
		}
	}
	return addrs
}

// withParent returns the trace t of child, with the stack of its parent if it needs that and the parent holds still.
func (r *reader) withParent(t *trace, child *g) *trace {
	if !t.needsParent || child.parent == 0 {
		return t
	}
	addr := r.goroutines.find(r, child.parent)
	if addr == 0 {
		return t
	}
	parent := r.readG(addr)
	if parent.id != child.parent || !parent.alive() || parent.running() {
		return t
	}
	var stacks [1]stack
	r.readStacks([]g{parent}, []gobinary.Origin{parent.saved()}, stacks[:])
	if stacks[0].trace == nil || r.readG(addr) != parent {
		return t
	}
	own := *t
	own.parentStack = stacks[0].trace.stack
	return &own
}
