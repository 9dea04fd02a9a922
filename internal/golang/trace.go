//go:build linux

package golang

import (
	"slices"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// maxCachedBytes bounds the keys of a cache of traces, and so its stacks.
const maxCachedBytes = 8 << 20

// A trace is a stack and its creator. Goroutines that have them in common share one.
type trace struct {
	stack   events.Stack
	creator events.Frame
	note    string
	// pcs has an address within each call that was not inlined, innermost first.
	pcs []uint64
	// innermost is the function that the stack starts in, even if it is hidden.
	innermost string
	// system marks the runtime's own goroutines, which its dumps leave out.
	system bool
	// needsParent says that a library started the goroutine, and it has no frame of the application.
	needsParent bool
	// parentStack is set only in a copy that is made for one goroutine.
	parentStack events.Stack
}

// resident reports whether the goroutine holds its thread as part of the
// runtime. Besides the system goroutines those are the signal loop and the CPU
// profiler's writer, which both sleep in notetsleepg.
func (t *trace) resident() bool { return t.system || t.innermost == "runtime.notetsleepg" }

// isOwn reports whether the goroutine belongs to vtdiag's agent.
func (t *trace) isOwn() bool { return goframe.IsAgent(t.stack, t.creator) }

// fill gives task its stack, and its pin what follows from that.
func (t *trace) fill(task *dump.Task) {
	task.Stack, task.StackNote, task.CreatedBy = t.stack, t.note, t.creator
	if task.Pin != nil {
		task.Pin.Site, task.Pin.Via = task.Site()
	}
	if t.parentStack != nil {
		lineage.Adopt(task, t.parentStack)
	}
}

// A stack is what one goroutine's stack says.
type stack struct {
	trace    *trace
	identity *dump.Identity // or nil
}

// A traceCache holds the traces of a process for all its readers.
type traceCache struct {
	mu     sync.Mutex
	traces snapshot.Stacks[*trace]
	// dumps counts those that are being taken. They keep every stack anyway, so
	// forgetting one meanwhile would only duplicate it.
	dumps int
}

// hold keeps the cache from forgetting until release is called.
func (c *traceCache) hold() (release func()) {
	c.addDumps(1)
	return func() { c.addDumps(-1) }
}

func (c *traceCache) addDumps(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dumps += n
	if c.dumps > 0 {
		c.traces.MaxBytes = 0
	} else {
		c.traces.MaxBytes = maxCachedBytes
		c.traces.Trim()
	}
}

// intern returns the trace for key, which build makes if there is none.
func (c *traceCache) intern(key string, build func() *trace) *trace {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, ok := c.traces.Find([]byte(key))
	if !ok {
		t = build()
		c.traces.Add(key, t)
	}
	return t
}

// unwind makes sense of a copy of a goroutine's stack, and returns zero if that is no stack.
func (r *reader) unwind(g *g, from gobinary.Origin, data []byte) stack {
	t := r.unwindTrace(g, from, data)
	if t == nil {
		return stack{}
	}
	return stack{t, r.identify(data, from.SP)}
}

func (r *reader) unwindTrace(g *g, from gobinary.Origin, data []byte) *trace {
	pcs, outcome := r.unwinder.Unwind(from, data, g.top)
	note := ""
	switch outcome {
	case gobinary.Broken:
		return nil
	case gobinary.Cut:
		note = "the outer frames are left out: the stack is too deep to copy"
	}
	return r.intern(g, pcs, note)
}

// withoutStack stands in for a stack that could not be read, for the given reason.
func (r *reader) withoutStack(g *g, why string) stack {
	note := "no stack: " + why
	if entry := r.binary.Function(g.startPC); entry != "" {
		note += "; the task began in " + entry
	}
	return stack{trace: r.intern(g, nil, note)}
}

// intern returns the one trace for pcs, creating it if need be.
func (r *reader) intern(g *g, pcs []uint64, note string) *trace {
	key := order.AppendUint64(order.AppendUint64(append(r.key[:0], note...), g.startPC), g.goPC)
	for _, pc := range pcs {
		key = order.AppendUint64(key, pc)
	}
	r.key = key
	return r.recent.Intern(key, func(key string) *trace {
		return r.traces.intern(key, func() *trace { return r.newTrace(g, pcs, note) })
	})
}

func (p *Process) newTrace(g *g, pcs []uint64, note string) *trace {
	t := &trace{stack: p.binary.Stack(pcs), note: note, pcs: slices.Clone(pcs)}
	if g.id != 1 { // the main goroutine's gopc is the runtime's start-up code
		t.creator = p.binary.Creator(g.goPC)
		t.creator.Function = goframe.Unescape(t.creator.Function)
	}
	t.needsParent = lineage.NeedsParent(t.stack, t.creator)
	if len(pcs) > 0 {
		t.innermost = p.binary.Function(pcs[0])
	}
	// The goroutines for finalizers and cleanups begin in the runtime too, but
	// are the user's while they run the user's code.
	entry := p.binary.Function(g.startPC)
	t.system = goframe.IsRuntime(entry) && entry != "runtime.main" && entry != "runtime.corostart" &&
		!slices.ContainsFunc(t.stack, func(f events.Frame) bool { return !goframe.IsRuntime(f.Function) })
	return t
}
