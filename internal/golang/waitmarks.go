//go:build linux

package golang

// Marks: telling a goroutine that has stayed in one wait from one that has come back to it.
//
// The runtime counts how often a goroutine has left its thread, but in eight bits. That settles it for a
// loop of under 256 turns between two looks. A faster one has the same count once in 256, so:
//
//  1. A mark also has the sudog, which comes from a cache and often differs, and the contents of the
//     goroutine's frames. Those hold its counters and, for a Mutex, the time at which the wait began.
//  2. A loop may leave no such trace, but if it is fast, then its waits are brief. So a look reads the
//     counts again some milliseconds later, and gives a goroutine that has moved a random mark.
//
// A goroutine that does not run keeps its mark, even if the collector moves its stack.

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// recheckPause is longer than a turn of a loop that makes 256 in a second.
	recheckPause  = 10 * time.Millisecond
	recheckRounds = 2
	// recheckedInGroup bounds the work for a crowd, in which the marks cannot all be equal by chance.
	recheckedInGroup = 64
)

var markSeed = maphash.MakeSeed()

// hashOfWait returns the mark of the goroutine g at addr, which waits. data is a copy of its stack,
// whose return addresses say where it waits.
func hashOfWait(addr uint64, g *g, data []byte) uint64 {
	// When the runtime moves a stack, it rewrites the pointers into it. Their low bits stay, since
	// a stack is aligned to its least size. Any word that is near the g may be such a pointer,
	// because the stacks are in the heap too.
	const stackAlignment, heapReach = 2048, 128 << 30
	// This is FNV-1a, with a word for a byte.
	const prime = 1099511628211
	var frames uint64
	for ; len(data) >= wordSize; data = data[wordSize:] {
		word := order.Uint64(data)
		if word-addr+heapReach < 2*heapReach {
			word %= stackAlignment
		}
		frames = (frames ^ word) * prime
	}
	return maphash.Comparable(markSeed, [...]uint64{uint64(g.seq), g.sudog, frames})
}

// markOfCall returns the mark of a task that is pinned in a system call or in C.
func markOfCall(c *carrier) snapshot.Mark {
	return snapshot.Mark{Task: c.g.id, Wait: maphash.Comparable(markSeed, holdOf(&c.m, &c.g))}
}

// A recheck is a mark whose goroutine is to be read again, with its address and its count at the time.
type recheck struct {
	mark *snapshot.Mark
	addr uint64
	seq  uint8
}

// recheckMarks changes the marks of the goroutines that leave their waits in the next milliseconds.
func (r *reader) recheckMarks(ctx context.Context, list []recheck) {
	var addrs []uint64
	var gs []g
	for round := 0; round < recheckRounds && len(list) > 0; round++ {
		pace.Sleep(ctx, recheckPause)
		for chunk := range slices.Chunk(list, goroutineChunk) {
			addrs = addrs[:0]
			for _, c := range chunk {
				addrs = append(addrs, c.addr)
			}
			gs = r.readGs(addrs, gs)
			for i, c := range chunk {
				if g := &gs[i]; g.id != c.mark.Task || g.seq != c.seq || !g.waiting() {
					c.mark.Wait = rand.Uint64()
				}
			}
		}
	}
}
