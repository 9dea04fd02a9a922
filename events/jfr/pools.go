package jfr

import (
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
)

// An encoder appends values in the encoding of a chunk's events.
type encoder []byte

func (e encoder) uint(n uint64) encoder {
	for i := 0; i < 8 && n >= 0x80; i++ {
		e, n = append(e, byte(n)|0x80), n>>7
	}
	return append(e, byte(n))
}

func (e encoder) uints(numbers ...uint64) encoder {
	for _, n := range numbers {
		e = e.uint(n)
	}
	return e
}

func (e encoder) ints(numbers ...int) encoder {
	for _, n := range numbers {
		e = e.uint(uint64(n))
	}
	return e
}

func (e encoder) bool(b bool) encoder {
	if b {
		return append(e, 1)
	}
	return append(e, 0)
}

func (e encoder) string(s string) encoder {
	if s == "" { // The JDK can take an empty one in UTF-8 for null, on which jfr print fails.
		return append(e, jfrchunk.StringEmpty)
	}
	return append(append(e, jfrchunk.StringUTF8).ints(len(s)), s...)
}

// event appends an event's size, which counts itself, and its body.
func (e encoder) event(body encoder) encoder {
	width := 1
	for (len(body)+width)>>(7*width) > 0 {
		width++
	}
	return append(e.ints(len(body)+width), body...)
}

// A keyTable numbers the constants of one class. The JDK takes a key that the
// chunk before had for the very same object, and groups events by that. So a value
// keeps its key, and when the keys start over they change their parity.
type keyTable struct {
	keys   map[string]*constantKey
	parity uint64
	// entries has count values for the chunk that is being written.
	entries encoder
	count   int
}

type constantKey struct {
	key   uint64
	chunk int // the last that has it
}

// pools hold the constants of the chunk that is being written.
type pools struct {
	chunk   int
	byClass [idContext + 1]keyTable
	// These spare the encoding of what most events have.
	strings map[string]uint64
	stacks  map[*events.Frame]knownStack
	groups  map[group]uint64
}

type knownStack struct {
	depth int
	key   uint64
}

// A group is the thread that stands for all tasks with one name. A thread for
// each task would double the size of its start and end.
type group struct {
	pid    int
	name   string
	scoped bool
}

func (p *pools) reset() {
	const maxKeys = 8000 // which take two bytes each
	p.chunk++
	p.strings, p.stacks, p.groups = map[string]uint64{}, map[*events.Frame]knownStack{}, map[group]uint64{}
	for i := range p.byClass {
		table := &p.byClass[i]
		table.entries, table.count = nil, 0
		if table.keys == nil || len(table.keys) > maxKeys {
			table.keys, table.parity = map[string]*constantKey{}, 1-table.parity
		}
	}
}

func (p *pools) size() (n int) {
	for i := range p.byClass {
		n += len(p.byClass[i].entries)
	}
	return n
}

// key returns the key of an encoded value, which is never zero.
func (p *pools) key(class int, value encoder) uint64 {
	table := &p.byClass[class]
	k := table.keys[string(value)]
	if k == nil {
		k = &constantKey{key: 2*uint64(len(table.keys)) + 1 + table.parity}
		table.keys[string(value)] = k
	}
	if k.chunk != p.chunk {
		k.chunk, table.entries, table.count = p.chunk, append(table.entries.uint(k.key), value...), table.count+1
	}
	return k.key
}

// checkpoint returns the body of the event that holds the constants.
func (p *pools) checkpoint() encoder {
	var all encoder
	count := 0
	for class, table := range p.byClass {
		if table.count > 0 {
			all, count = append(all.ints(class, table.count), table.entries...), count+1
		}
	}
	return append(encoder(nil).ints(jfrchunk.CheckpointEvent, 0, 0, 0, 1, count), all...)
}

func (p *pools) string(s string) uint64 {
	key, ok := p.strings[s]
	if !ok {
		key = p.key(idSymbol, encoder(nil).string(s))
		p.strings[s] = key
	}
	return key
}

func (p *pools) thread(pid, tid int, task events.Task) uint64 {
	name := p.string(task.Name)
	value := encoder(nil).uints(name, uint64(tid), name, task.ID, 0).bool(tid == 0)
	return p.key(idThread, value.uints(uint64(pid), task.Scope, task.Parent))
}

func (p *pools) group(pid int, task *events.Task) uint64 {
	g := group{pid, task.Name, task.Scope != 0}
	key, ok := p.groups[g]
	if !ok {
		key = p.thread(pid, 0, events.Task{Name: task.Name, Scope: min(task.Scope, 1)})
		p.groups[g] = key
	}
	return key
}

// frame appends a StackFrame. Java's tools take the first frame with a class
// loader for the application's, so the runtime's get none.
func (p *pools) frame(e encoder, f events.Frame) encoder {
	owner, name := "", f.Function
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		owner, name = name[:dot], name[dot+1:]
	}
	var loader uint64
	if f.Kind != events.RuntimeFrame {
		loader = p.key(idLoader, encoder(nil).uints(0, p.string("app")))
	}
	class := p.key(idClass, encoder(nil).uints(loader, p.string(owner), 0, 0))
	method := p.key(idMethod, encoder(nil).uints(class, p.string(name), p.string("()V"), 0, 0, p.string(f.File)))
	return e.uints(method, uint64(f.Line), 0, p.string("JIT compiled"), p.string(string(f.Kind)), uint64(f.Monitors))
}

func (p *pools) stack(stack events.Stack) uint64 {
	if len(stack) == 0 {
		return 0
	}
	known := p.stacks[&stack[0]]
	if known.depth != len(stack) {
		e := encoder(nil).bool(false).ints(len(stack))
		for _, f := range stack {
			e = p.frame(e, f)
		}
		known = knownStack{len(stack), p.key(idStack, e)}
		p.stacks[&stack[0]] = known
	}
	return known.key
}

// context returns the key of all that the JDK's events have no field for.
func (p *pools) context(e *events.Event) uint64 {
	value := make(encoder, 0, 64).bool(e.Ongoing).bool(e.AtLeast).uints(p.string(string(e.Reason)), p.string(e.Detail))
	value = p.frame(p.frame(value, e.Site), e.CreatedBy).string(jfrchunk.LabelText(e.Labels))
	value = p.frame(value, e.Holder).uint(p.string(e.Remedy)).bool(e.Carrier.Custom)
	value = value.uints(p.string(string(e.Outcome)), p.string(e.Via))
	return p.key(idContext, value)
}
