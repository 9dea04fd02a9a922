//go:build linux

package golang

import (
	"encoding/binary"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

var order = binary.LittleEndian

const wordSize = 8

// The values of g.atomicstatus, which the runtime never renumbers.
const (
	statusIdle      = 0
	statusRunnable  = 1
	statusRunning   = 2
	statusSyscall   = 3
	statusWaiting   = 4
	statusDead      = 6
	statusCopyStack = 8
	statusPreempted = 9
	statusLeaked    = 10
	statusDeadExtra = 11
	// statusScan is added while the collector scans the stack.
	statusScan = 0x1000
)

// A g is a copy of a runtime.g. Two copies are equal unless the goroutine moved.
type g struct {
	id     uint64
	status uint32
	reason uint8
	// seq counts the times that the goroutine left its thread.
	seq uint8
	// lo and hi bound the stack, and top is the stack pointer of its first frame.
	lo, hi, top uint64
	// pc, sp and lr are the saved registers. They are stale while the goroutine runs.
	pc, sp, lr            uint64
	startPC, goPC, labels uint64
	m                     uint64
	// parent is the id of the goroutine that started it, or zero.
	parent uint64
	// sudog is its place in the queue of the channel that it waits for, or of the first in a select.
	// Since Go 1.26 the runtime sets it for a semaphore and a sync.Cond too.
	sudog uint64
	// waitSince is a time on the process's monotonic clock, or zero. See [waitAge].
	waitSince uint64
}

// parseG parses the extent of a g. Data that could not be read give a g that is not alive.
func parseG(l *gobinary.GLayout, data []byte) g {
	if len(data) == 0 {
		return g{}
	}
	word := func(offset uint64) uint64 { return order.Uint64(data[offset-l.Start:]) }
	out := g{
		id: word(l.ID), status: order.Uint32(data[l.Status-l.Start:]) &^ statusScan,
		reason: data[l.WaitReason-l.Start], seq: data[l.TrackingSeq-l.Start],
		lo: word(l.StackLo), hi: word(l.StackHi), top: word(l.StackTop),
		pc: word(l.SyscallPC), sp: word(l.SyscallSP),
		startPC: word(l.StartPC), goPC: word(l.GoPC), labels: word(l.Labels), m: word(l.M), parent: word(l.ParentID),
	}
	if l.Sudog != 0 {
		out.sudog = word(l.Sudog)
	}
	if l.WaitSince != 0 {
		out.waitSince = word(l.WaitSince)
	}
	if out.sp == 0 {
		out.pc, out.sp, out.lr = word(l.SchedPC), word(l.SchedSP), word(l.SchedLR)
	}
	return out
}

func (g *g) alive() bool {
	return g.status != statusIdle && g.status != statusDead && g.status != statusDeadExtra
}

func (g *g) running() bool { return g.status == statusRunning || g.status == statusCopyStack }
func (g *g) waiting() bool { return g.status == statusWaiting || g.status == statusLeaked }

// owns reports whether sp points into the goroutine's stack.
func (g *g) owns(sp uint64) bool { return g.lo <= sp && sp <= g.top && g.top <= g.hi }

// saved returns where the goroutine will go on. One that has not run yet starts at its entry.
func (g *g) saved() gobinary.Origin {
	return gobinary.Origin{PC: g.pc, SP: g.sp, LR: g.lr, Exact: g.pc == g.startPC}
}

// An m is a copy of a runtime.m.
type m struct {
	addr, next uint64
	id         int64
	tid        int // in the process's own pid namespace
	startFunc  uint64
	g0         uint64
	// extra marks a thread that C started, which the runtime lent an m.
	extra bool
	// asleep says that it waits to be handed work.
	asleep bool
	// g is the goroutine that holds the thread, or zero.
	g      uint64
	locked bool
	call   callKey
}

// A callKey changes with each system call or call of C that a thread makes. The
// runtime counts system calls for each processor, so the count alone could repeat.
type callKey struct {
	processor, cgoCalls uint64
	syscalls            uint32
}

// parseM parses the extent of the m at addr. Data that could not be read give the zero m.
func parseM(l *gobinary.MLayout, addr uint64, data []byte) m {
	if len(data) == 0 {
		return m{}
	}
	word := func(offset uint64) uint64 { return order.Uint64(data[offset-l.Start:]) }
	out := m{
		addr: addr, next: word(l.Next), id: int64(word(l.ID)), tid: int(int32(word(l.TID))),
		startFunc: word(l.StartFunc), g0: word(l.G0), extra: data[l.IsExtra-l.Start] != 0,
		asleep: data[l.Blocked-l.Start] != 0, g: word(l.CurG), locked: word(l.LockedG) != 0,
		call: callKey{word(l.OldP), word(l.CgoCalls), order.Uint32(data[l.SyscallTick-l.Start:])},
	}
	switch {
	case out.extra && data[l.IsExtraInC-l.Start] != 0:
		out.g = 0 // the placeholder that waits for the next callback
	case out.g == 0:
		out.g = word(l.LockedG) // parked, yet it keeps the thread
	}
	return out
}
