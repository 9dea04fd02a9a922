//go:build linux

package golang

import (
	"cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A Capture is a copy of a thread and its task, made by the kernel at one instant.
type Capture struct {
	// Thread has the tid in the process's own namespace, and the registers even if it runs.
	Thread proc.Thread
	// M is the address of the thread's m. MBytes and GBytes begin with the
	// extents of that and of its g, or with zeros.
	M                  uint64
	MBytes, GBytes     []byte
	LR, VDSOPC, VDSOSP uint64
	// Stack is the memory at StackStart, which is where the task's innermost frame is.
	StackStart uint64
	Stack      []byte
	// LabelsUnread says that the labels have to be read from the process.
	Labels       map[string]string
	LabelsUnread bool
}

// A Decoder makes sense of the captures of one process, on one goroutine.
type Decoder struct {
	*reader
	sched     schedule
	announced map[uint64]int // the tid of each m
	addrs     []uint64       // of those whose tid may yet change
	ms        []m
}

// NewDecoder returns a decoder for p.
func (p *Process) NewDecoder() *Decoder {
	return &Decoder{reader: p.newReader(), announced: map[uint64]int{}}
}

// Layout returns the offsets that captures are to be made with.
func (p *Process) Layout() *gobinary.Layout { return &p.binary.Layout }

// NewThreads calls found for each m that has got a thread since the last call.
func (d *Decoder) NewThreads(found func(tid int, m uint64)) error {
	if sched := d.readSchedule(); sched.head != d.sched.head || sched.exited != d.sched.exited {
		ms, whole := d.listThreads(nil)
		before := d.announced
		d.announced, d.addrs = make(map[uint64]int, len(ms)), d.addrs[:0]
		for _, m := range ms {
			// An m is listed before it has a thread, and an extra one serves many.
			d.announced[m.addr] = before[m.addr]
			if m.extra || m.tid == 0 || m.tid != before[m.addr] {
				d.addrs = append(d.addrs, m.addr)
			}
		}
		if whole {
			d.sched = sched
		}
	}
	d.ms = d.readMs(d.addrs, d.ms)
	d.addrs = d.addrs[:0]
	for _, m := range d.ms {
		if m.tid != 0 && m.tid != d.announced[m.addr] {
			found(m.tid, m.addr)
		}
		d.announced[m.addr] = m.tid
		if m.extra || m.tid == 0 {
			d.addrs = append(d.addrs, m.addr)
		}
	}
	return d.Check()
}

// Check fails once the program has ended.
func (d *Decoder) Check() error {
	if d.err != nil || !d.kernel.Alive() {
		return cmp.Or(d.kernel.Check(), d.err)
	}
	return nil
}

// Decode returns what the thread was used for, and its task. call is the
// function or system call that the thread was in, if the stack does not show it.
func (d *Decoder) Decode(captured *Capture) (state events.CarrierState, task dump.Task, call string) {
	l := &d.binary.Layout
	c := &carrier{thread: captured.Thread, m: parseM(&l.M, captured.M, captured.MBytes)}
	if c.m.tid != c.thread.TID {
		return events.Foreign, task, d.kernel.CallOf(c.thread, true)
	}
	if c.m.g != 0 {
		c.g = parseG(&l.G, captured.GBytes)
	}
	if c.g.alive() {
		c.trace = d.withParent(d.traceOf(c, captured), &c.g)
		c.labels = captured.Labels
		if captured.LabelsUnread {
			c.labels = d.stableLabels(c.m.g, &c.g)
		}
		if reason := d.pinReason(c); reason != "" {
			c.pin = &dump.Pin{Reason: reason}
		}
		task = dump.Task{State: d.state(&c.g), Pin: c.pin, Labels: c.labels}
		c.trace.fill(&task)
	}
	state, task.Mounted = d.classify(c)
	inC := state == events.Foreign || (c.trace != nil && c.isInC())
	if call = d.kernel.CallOf(c.thread, inC); call == "" {
		call = d.binary.Function(c.thread.PC)
	}
	if state == events.CarrierState(events.Locked) {
		call = task.State
	}
	if c.trace != nil && c.trace.showsInnermost(call) {
		call = ""
	}
	return state, task, call
}

// showsInnermost reports whether function is the one that t starts in, and would add nothing to its
// frames. A function of the runtime adds something if the stack hides it.
func (t *trace) showsInnermost(function string) bool {
	return function == t.innermost &&
		(len(t.stack) == 0 || !goframe.IsRuntime(function) || function == t.stack[0].Function)
}

// traceOf unwinds the captured stack of c's task.
func (d *Decoder) traceOf(c *carrier, captured *Capture) *trace {
	var origin gobinary.Origin
	switch {
	case c.g.running() && c.g.owns(c.thread.SP):
		origin = gobinary.Origin{PC: c.thread.PC, SP: c.thread.SP, LR: captured.LR, Exact: true}
	case c.g.running() && c.g.owns(captured.VDSOSP):
		origin = gobinary.Origin{PC: captured.VDSOPC, SP: captured.VDSOSP}
	case !c.g.running() || d.onSystemStack(c):
		origin = c.g.saved()
	}
	if origin.SP == captured.StackStart && len(captured.Stack) > 0 {
		if t := d.unwindTrace(&c.g, origin, captured.Stack); t != nil {
			return t
		}
	}
	return d.withoutStack(&c.g, "it was between two stacks").trace
}
