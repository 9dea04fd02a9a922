//go:build linux

package hotspot

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/java"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/threaddump"
)

// A carrier is what the JVM and the kernel say of one thread.
type carrier struct {
	threaddump.Carrier
	thread kernel.Thread
	// still says that it is blocked, and has been since the JVM described it.
	still bool
	// late says that the stack and the name are from a later dump.
	late bool
	name string
}

func (p *Process) newCarrier(printed threaddump.Carrier) *carrier {
	c := &carrier{Carrier: printed}
	c.thread, _ = p.kernel.Thread(p.kernel.Translate(c.TID)) // if it has ended, it is not blocked
	c.still = c.thread.Blocked && p.heldStill(c)
	return c
}

func (c *carrier) lacksStack() bool { return c.Task != 0 && c.Trace == nil }

// heldStill reports whether c has not run since it was printed.
func (p *Process) heldStill(c *carrier) bool {
	const rounding = 10 * time.Microsecond
	ran, _ := p.kernel.Clock(c.thread.TID)
	return p.isSameWait(c, ran-c.CPU, rounding)
}

// isSameWait reports whether c, which has since run for some time, is still in
// the wait that it was. One of the threads that wait for a monitor wakes now
// and then to try it.
func (p *Process) isSameWait(c *carrier, ran, rounding time.Duration) bool {
	const retry = 2 * time.Millisecond
	if ran.Abs() <= rounding {
		return true
	}
	now, _ := p.kernel.Thread(c.thread.TID)
	return ran.Abs() < retry && now.Blocked && now.SP == c.thread.SP && p.waitOf(c) == onMonitor
}

// A wait is where within the JVM a thread is blocked.
type wait int

const (
	elsewhere wait = iota
	parked
	onMonitor
)

// waitOf tells the JVM's own waits from native code's by the futex. To park, a
// thread waits on one in its JavaThread; for a monitor, on one in an object of
// 256 bytes that its JavaThread points to.
func (p *Process) waitOf(c *carrier) wait {
	const threadSize, eventSize, wordSize = 2048, 256, 8
	futex := c.thread.Args[0]
	if c.thread.Syscall != unix.SYS_FUTEX {
		return elsewhere
	}
	var thread [threadSize]byte
	n, _ := p.kernel.ReadAt(thread[:], int64(c.Address))
	for word := range slices.Chunk(thread[:n-n%wordSize], wordSize) {
		if binary.NativeEndian.Uint64(word) == futex&^(eventSize-1) {
			return onMonitor
		}
	}
	if futex-c.Address < threadSize {
		return parked
	}
	return elsewhere
}

func (p *Process) task(c *carrier, blockers *kernel.Blockers) dump.Task {
	var stack events.Stack
	if c.Trace != nil {
		stack = c.Stack
	}
	task := threaddump.MountedTask(c.Task, stack, p.findPin(c, stack, blockers))
	task.Name, task.Carrier.TID = c.name, c.thread.TID
	switch {
	case c.late && c.Trace == nil:
		task.StackNote = "no stack: it ended before the JVM got to it"
	case c.late && !c.still:
		task.StackNote = "the stack is of a later moment, when the task may have left this carrier"
	}
	return task
}

func (p *Process) findPin(c *carrier, stack events.Stack, blockers *kernel.Blockers) *dump.Pin {
	switch {
	case threaddump.Waits(stack):
		return threaddump.WaitPin(stack, c.Waits, p.release())
	case !c.still:
		return nil
	case stack == nil && c.thread.Syscall == unix.SYS_FUTEX:
		return &dump.Pin{Reason: events.Unknown}
	case stack != nil && p.waitOf(c) != elsewhere:
		return threaddump.WaitPin(stack, c.Waits, p.release())
	}

	pin := &dump.Pin{Reason: events.Syscall, Site: stack.Site(events.Frame{}), BlockedOn: blockers.Syscall(c.thread)}
	switch {
	case stack == nil:
	case c.Downcall:
		pin.Reason = events.Native
	case java.InNativeMethod(stack):
		pin.Reason = java.NativePin(stack, false).Reason
	case c.late: // a full dump hides the frames of a downcall
		pin.Reason = events.Native
	default:
		return nil // it waits for the JVM's own work, such as a collection
	}
	if pin.Call = p.kernel.CallOf(c.thread, pin.Reason == events.Native); pin.Reason == events.Native {
		pin.BlockedOn = "native code" + p.kernel.DescribeNative(c.thread, pin.BlockedOn)
	}
	return pin
}
