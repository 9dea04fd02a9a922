//go:build linux

package golang

// Marks: telling a goroutine that has stayed in one wait from one that has come back to it.
//
// The runtime counts how often a goroutine has left its thread, but in eight bits. A loop that turns
// hundreds of times between two looks has the same count once in 256. So a mark also has the
// sudog, which comes from a cache and often differs, and the contents of the goroutine's frames,
// which hold its counters and, for a Mutex, the time at which the wait began.
//
// The collector may move the stack of a goroutine that waits, and then rewrites the pointers into it.
// But a stack's end is aligned to the smallest size of a stack, so the low bits of each word stay.

import (
	"hash/maphash"

	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// minStackSize is the runtime's fixedStack on Linux.
const minStackSize = 2048

var markSeed = maphash.MakeSeed()

// hashOfWait returns the mark of a goroutine that waits. data is a copy of its stack.
func hashOfWait(g *g, t *trace, data []byte) uint64 {
	// This is FNV-1a, with a word for a byte.
	const prime = 1099511628211
	var frames uint64
	for _, pc := range t.pcs {
		frames = (frames ^ pc) * prime
	}
	for ; len(data) >= wordSize; data = data[wordSize:] {
		frames = (frames ^ order.Uint64(data)%minStackSize) * prime
	}
	return maphash.Comparable(markSeed, [...]uint64{uint64(g.seq), g.sudog, frames})
}

// markOfCall returns the mark of a task that is pinned in a system call or in C.
func markOfCall(c *carrier) snapshot.Mark {
	return snapshot.Mark{Task: c.g.id, Wait: maphash.Comparable(markSeed, holdOf(&c.m, &c.g))}
}
