package jfrchunk

import (
	"cmp"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/jvm/javaframe"
	"github.com/vtdiag/vtdiag/internal/store/oldframe"
)

// maxResolved bounds the bytes of the offsets, names and frames that one chunk expands to.
const maxResolved = 256 << 20

// constants are the values that a chunk's events refer to by key. Each is decoded
// when it is first needed, since most belong to events that are not wanted.
type constants struct {
	pools    map[string]*pool // by the name of their class
	texts    map[int]string   // by offset
	methods  map[uint64]method
	stacks   map[uint64]*trace
	contexts map[uint64]*events.Event
	// threads has the latest, by the low bits of their keys.
	threads  *[256]thread
	resolved int
}

// A pool has the offsets of one class's constants. They are kept in pages, since
// a million threads have keys in a row, and a map of each would not fit the CPU's cache.
type pool struct {
	class *class
	pages map[uint64]*offsetPage
}

const pageKeys = 32

type offsetPage [pageKeys]int32

type method struct {
	events.Frame
	hidden bool
}

// A trace is a stack, with what follows from it alone.
type trace struct {
	stack events.Stack
	site  events.Frame
}

// checkpoint notes where the constants of a checkpoint event are.
func (c *chunk) checkpoint(body *cursor) {
	if c.pools == nil {
		c.constants = constants{
			pools: map[string]*pool{}, texts: map[int]string{}, methods: map[uint64]method{},
			stacks: map[uint64]*trace{}, contexts: map[uint64]*events.Event{}, threads: new([256]thread),
		}
	}
	_, _, _, _ = body.uint(), body.uint(), body.uint(), body.byte() // its time, duration, predecessor and kind
	for pools := body.count(); pools > 0 && !body.bad; pools-- {
		t := c.classes[body.uint()]
		if t == nil {
			body.fail()
			return
		}
		p, n := c.pools[t.name], body.count()
		if p == nil {
			p = &pool{t, map[uint64]*offsetPage{}}
			c.pools[t.name] = p
		}
		for ; n > 0 && !body.bad; n-- {
			key := body.uint()
			page := p.pages[key/pageKeys]
			if page == nil {
				page = new(offsetPage)
				p.pages[key/pageKeys] = page
				c.resolved += 5 * pageKeys // four bytes for each offset, and the page's entry in the map
				if c.resolved >= maxResolved {
					body.fail()
				}
			}
			page[key%pageKeys] = int32(body.pos)
			body.skipValue(t, 0)
		}
	}
}

// constant returns the fields of a constant, and a cursor at the first. There are
// none if it is missing.
func (c *chunk) constant(className string, key uint64) ([]field, cursor) {
	if p := c.pools[className]; p != nil && key != 0 {
		if page := p.pages[key/pageKeys]; page != nil && page[key%pageKeys] != 0 {
			return p.class.fields, cursor{data: c.data, pos: int(page[key%pageKeys])}
		}
	}
	return nil, cursor{bad: true}
}

// text reads a field that is a string or a symbol, directly or by key.
func (c *chunk) text(in *cursor, f *field) string {
	var text string
	var key uint64
	switch {
	case f.array || (f.class.name != StringClass && !f.pooled):
		in.skip(f, 0)
		return ""
	case f.pooled:
		key = in.uint()
	default:
		if text, key = in.string(); key == 0 {
			return text
		}
	}
	// A symbol, and each of the JDK's enums, is a struct of one string.
	_, value := c.constant(f.class.name, key)
	text, ok := c.texts[value.pos]
	if !ok && !value.bad {
		pos := value.pos
		text, _ = value.string()
		c.texts[pos] = text
	}
	return text
}

type thread struct {
	events.Task
	key      uint64
	pid, tid int
}

func (c *chunk) thread(key uint64) thread {
	if c.threads != nil && c.threads[uint8(key)].key == key {
		return c.threads[uint8(key)]
	}
	// A JVM's constant often comes only when its chunk closes, but its key is its id.
	t := thread{key: key, ID: key}
	fields, in := c.constant(ThreadClass, key)
	for i := range fields {
		switch f := &fields[i]; f.name {
		case "javaName":
			t.Name = c.text(&in, f)
		case "javaThreadId":
			t.ID = in.number(f)
		case "osThreadId":
			t.tid = int(in.number(f))
		case "pid":
			t.pid = int(in.number(f))
		case "scope":
			t.Scope = in.number(f)
		case "parent":
			t.Parent = in.number(f)
		default:
			in.skip(f, 0)
		}
	}
	if fields != nil {
		c.threads[uint8(key)] = t
	}
	return t
}

func (c *chunk) className(key uint64) string {
	fields, in := c.constant(ClassClass, key)
	for i := range fields {
		if fields[i].name == "name" {
			return c.text(&in, &fields[i])
		}
		in.skip(&fields[i], 0)
	}
	return ""
}

func (c *chunk) method(key uint64) method {
	const nativeModifier = 0x100
	m, ok := c.methods[key]
	if ok {
		return m
	}
	var owner, name string
	verbatim := false
	fields, in := c.constant(MethodClass, key)
	for i := range fields {
		switch f := &fields[i]; f.name {
		case "type":
			owner = c.className(in.number(f))
		case "name":
			name = c.text(&in, f)
		case "modifiers":
			if in.number(f)&nativeModifier != 0 {
				m.File = java.NativeMethod
			}
		case "file": // which only vtdiag writes
			m.File, verbatim = c.text(&in, f), true
		case "hidden":
			m.hidden = in.number(f) != 0
		default:
			in.skip(f, 0)
		}
	}
	c.resolved += len(owner) + len(name)
	if fields != nil && c.resolved < maxResolved {
		m.Function = name
		if owner != "" {
			m.Function = owner + "." + name
		}
		if !verbatim {
			m.Function = strings.ReplaceAll(m.Function, "/", ".")
			m.Kind = javaframe.Kind(m.Function) // A JVM writes no kinds.
			m.hidden = m.hidden || java.IsHidden(m.Function)
		}
		c.methods[key] = m
	}
	return m
}

// trace returns a stack, which is empty if it is missing.
func (c *chunk) trace(key uint64) *trace {
	const frameSize = 64
	if t := c.stacks[key]; t != nil {
		return t
	}
	t := new(trace)
	fields, in := c.constant(StackClass, key)
	for i := range fields {
		if f := &fields[i]; f.name != "frames" || !f.array || f.pooled {
			in.skip(f, 0)
			continue
		}
		for n := in.count(); n > 0 && !in.bad && c.resolved < maxResolved; n-- {
			if m := c.frame(&in, fields[i].class); !m.hidden {
				t.stack = append(t.stack, m.Frame)
			}
			c.resolved += frameSize
		}
	}
	oldframe.SetKinds(t.stack)
	t.site = t.stack.Site(events.Frame{})
	if fields != nil {
		c.stacks[key] = t
	}
	return t
}

func (c *chunk) frame(in *cursor, t *class) (m method) {
	var line, monitors int
	var kind events.FrameKind
	for i := range t.fields {
		switch f := &t.fields[i]; f.name {
		case "method":
			m = c.method(in.number(f))
		case "lineNumber":
			line = max(int(int32(in.number(f))), 0)
		// The rest are vtdiag's own.
		case "kind":
			kind = events.FrameKind(c.text(in, f))
		case "monitors":
			monitors = max(int(int32(in.number(f))), 0)
		default:
			in.skip(f, 0)
		}
	}
	m.Line, m.Kind, m.Monitors = line, cmp.Or(kind, m.Kind), monitors
	return m
}
