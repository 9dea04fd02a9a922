//go:build linux

package golang

import (
	"runtime"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A carrier is a thread, and what is known of the task that holds it.
type carrier struct {
	m      m
	g      g
	thread proc.Thread
	stack
	labels map[string]string
	pin    *dump.Pin
	// settled says that all of the above belong to one instant.
	settled bool

	// These carry over from one attempt to the next, for a task that runs.
	sampling
	wasRunning taskRef
}

// isInC reports whether c's task, whose trace must be known, has called into C.
func (c *carrier) isInC() bool {
	return c.g.status == statusSyscall && c.trace.innermost == "runtime.cgocall"
}

// computesInC reports whether c's task is in C, on a thread that runs or waits for a CPU.
func (c *carrier) computesInC() bool { return c.isInC() && !c.thread.OffCPU }

// A taskRef identifies a task by its g and its id. The runtime reuses a g, but never an id.
type taskRef struct{ addr, id uint64 }

// observe makes one attempt to settle each carrier, from registers that the
// runtime or the kernel has saved.
func (r *reader) observe(carriers []*carrier, blockers *proc.Blockers) {
	mAddrs, gAddrs := make([]uint64, len(carriers)), make([]uint64, len(carriers))
	for i, c := range carriers {
		mAddrs[i] = c.m.addr
	}
	ms := r.readMs(mAddrs, nil)
	for i := range ms {
		gAddrs[i] = ms[i].g
	}
	gs := r.readGs(gAddrs, nil)

	origins := make([]gobinary.Origin, len(carriers))
	for i, c := range carriers {
		ms[i].addr = mAddrs[i]
		*c = carrier{m: ms[i], g: gs[i], sampling: c.sampling, wasRunning: c.wasRunning}
		if c.g.alive() {
			origins[i] = r.locate(c)
		}
	}
	stacks := make([]stack, len(carriers))
	r.readStacks(gs, origins, stacks)
	labels := r.readLabelsOf(gs)
	for i, c := range carriers {
		c.stack = stacks[i]
		if c.trace != nil {
			c.trace = r.withParent(c.trace, &c.g)
			c.labels = labels[c.g.labels]
			c.pin = r.findPin(c, blockers)
		}
	}

	gs, ms = r.readGs(gAddrs, gs), r.readMs(mAddrs, ms)
	for i, c := range carriers {
		// Without a task it is settled if the goroutine has ended, or there never was one.
		c.settled = !c.g.alive() || (c.trace != nil && gs[i] == c.g && ms[i].g == c.m.g && ms[i].call == c.m.call)
		if c.settled && c.g.running() {
			// The runtime records nothing while a goroutine runs, but the kernel does.
			again, err := r.kernel.Thread(c.thread.TID)
			c.settled = err == nil && again == c.thread
		}
	}
}

// unknownThread returns m's thread, before the kernel was asked about it.
func (p *Process) unknownThread(m m) proc.Thread {
	return proc.Thread{TID: p.kernel.Translate(m.tid), Syscall: -1}
}

// locate asks the kernel about c's thread, and returns the innermost frame of
// its task. The origin is zero if the task is on a CPU.
func (r *reader) locate(c *carrier) gobinary.Origin {
	c.thread = r.unknownThread(c.m)
	if c.g.running() || c.g.status == statusSyscall {
		c.thread, _ = r.kernel.Thread(c.thread.TID) // If it has exited, so has the task. A failure is tracked.
	}
	switch {
	case !c.g.running():
		return c.g.saved()
	case c.thread.SP == 0:
		return gobinary.Origin{}
	case c.g.owns(c.thread.SP) && c.thread.Blocked && runtime.GOARCH == "arm64":
		// The kernel does not give the link register, but a frame has the last frame pointer below it.
		outerSP := r.word(c.thread.SP-wordSize) + wordSize
		return gobinary.Origin{PC: c.thread.PC, SP: c.thread.SP, Exact: true, OuterSP: outerSP}
	case c.g.owns(c.thread.SP):
		return gobinary.Origin{PC: c.thread.PC, SP: c.thread.SP, Exact: true}
	}

	// The thread is stopped or asleep on another stack: in the vDSO, or in the runtime.
	l := &r.binary.Layout.M
	if sp := r.word(c.m.addr + l.VDSOSP); c.g.owns(sp) {
		return gobinary.Origin{PC: r.word(c.m.addr + l.VDSOPC), SP: sp}
	}
	if r.onSystemStack(c) && r.binary.Function(c.g.pc) == "runtime.systemstack_switch" {
		return c.g.saved()
	}
	return gobinary.Origin{}
}

// onSystemStack reports whether c's thread runs the runtime's code on its own
// stack, to which it switches only after saving the task's registers.
func (r *reader) onSystemStack(c *carrier) bool {
	g0 := r.readG(c.m.g0)
	return g0.lo <= c.thread.SP && c.thread.SP < g0.hi && r.binary.Function(c.thread.PC) != ""
}

// pinReason returns why c's task is pinned, or "" if it is not.
func (r *reader) pinReason(c *carrier) events.Reason {
	switch {
	case c.trace.resident():
		return ""
	case c.g.waiting() && c.m.locked && traceback.IsOwnWait(r.state(&c.g)) && !r.isOverdue(c):
		return events.Locked
	case !c.thread.Blocked:
		return ""
	case c.isInC():
		return events.Cgo
	case c.g.status == statusSyscall:
		return events.Syscall
	case c.g.owns(c.thread.SP) && !goframe.IsRuntime(c.trace.innermost):
		// The runtime's own raw calls, as for its locks, are brief and not the user's to change.
		return events.RawSyscall
	default:
		return ""
	}
}

// isOverdue reports whether c's task has slept its time. Like a runnable task it
// then waits only for a processor, which is what runs timers.
func (r *reader) isOverdue(c *carrier) bool {
	// A larger lag means that the target has a clock of its own, in a time namespace.
	const maxLag = 10 * time.Second
	if r.state(&c.g) != "sleep" {
		return false
	}
	l := &r.binary.Layout.G
	lag := proc.Monotonic() - time.Duration(r.word(r.word(c.m.g+l.Timer)+l.TimerWhen))
	return lag > 0 && lag < maxLag
}

func (r *reader) findPin(c *carrier, blockers *proc.Blockers) *dump.Pin {
	reason := r.pinReason(c)
	if reason == "" {
		return nil
	}
	pin := &dump.Pin{
		Reason:    reason,
		BlockedOn: blockers.Syscall(c.thread), Call: r.kernel.CallOf(c.thread, reason == events.Cgo),
	}
	switch reason {
	case events.Locked:
		pin.BlockedOn, pin.Call = r.state(&c.g), r.state(&c.g)
	case events.Cgo:
		pin.BlockedOn = r.describeC(c, pin.BlockedOn)
	}
	return pin
}

// describeC returns, for example, "C.query in recv (libc.so.6): recvfrom tcp …".
func (r *reader) describeC(c *carrier, syscall string) string {
	text := "C"
	if len(c.trace.stack) > 0 {
		if name, ok := goframe.CFunction(c.trace.stack[0].Function); ok {
			text += "." + name
		}
	}
	return text + r.kernel.DescribeNative(c.thread, syscall)
}

func (p *Process) state(g *g) string { return p.binary.State(g.status, g.reason, g.waiting()) }

// classify says what c's thread is used for, and whether its task is to be listed.
func (r *reader) classify(c *carrier) (state events.CarrierState, mounted bool) {
	switch {
	case !c.g.alive() && c.m.extra:
		return events.Foreign, false
	case !c.g.alive() && r.isSystemThread(&c.m):
		return events.Runtime, false
	case !c.g.alive():
		return events.Idle, false
	case c.trace.resident(), r.self && c.trace.isOwn():
		return events.Runtime, false
	case c.pin != nil:
		return events.CarrierState(c.pin.Reason), true
	default:
		return events.Running, true
	}
}

// isSystemThread reports whether m is one of the two that never carry a task.
func (r *reader) isSystemThread(m *m) bool {
	if m.startFunc == 0 {
		return false
	}
	name := r.binary.Function(r.word(m.startFunc))
	return name == "runtime.sysmon" || name == "runtime.templateThread"
}

func (p *Process) task(c *carrier) dump.Task {
	task := dump.Task{
		ID: c.g.id, State: p.state(&c.g), Mounted: true,
		Carrier: events.Carrier{TID: c.thread.TID}, Pin: c.pin, Labels: c.labels,
	}
	if c.computesInC() {
		task.State = dump.RunningInC
	}
	c.trace.fill(&task)
	if c.identity != nil {
		task.Identity = *c.identity
	}
	return task
}
