package jfrchunk

import (
	"strconv"

	"github.com/vtdiag/vtdiag/events"
)

// The classes that events are made of.
const (
	StringClass = "java.lang.String"
	ThreadClass = "java.lang.Thread"
	ClassClass  = "java.lang.Class"
	StackClass  = "jdk.types.StackTrace"
	MethodClass = "jdk.types.Method"
	SymbolClass = "jdk.types.Symbol"

	// ContextClass holds all that the JDK's events have no field for.
	ContextClass = "vtdiag.Context"
	// PinBeganClass stands in for a pin until it ends. It has a name of its own so
	// that Java's tools count the pin once.
	PinBeganClass = "vtdiag.PinBegan"
)

// EventClasses names the JDK's event of each kind.
var EventClasses = map[events.Kind]string{
	events.Start:        "jdk.VirtualThreadStart",
	events.End:          "jdk.VirtualThreadEnd",
	events.Pinned:       "jdk.VirtualThreadPinned",
	events.SubmitFailed: "jdk.VirtualThreadSubmitFailed",
}

// varying is the width of the integers, which are compressed.
const varying = -1

var widths = map[string]int{
	"boolean": 1, "byte": 1, "float": 4, "double": 8,
	"char": varying, "short": varying, "int": varying, "long": varying,
}

// A class is a type that a chunk's metadata declares.
type class struct {
	name   string
	width  int // of a primitive, or zero
	fields []field
	kind   events.Kind // if it is one of the four events
}

type field struct {
	name          string
	class         *class
	pooled, array bool
}

// parseMetadata reads the body of a metadata event: a table of strings, and a
// tree of elements that refer to them.
func parseMetadata(c *cursor) map[uint64]*class {
	const maxStrings = 1 << 20
	n := c.count()
	if n > maxStrings {
		c.fail()
		return nil
	}
	m := metadataParser{cursor: c, strings: make([]string, n), classes: map[uint64]*class{}}
	for i := range m.strings {
		m.strings[i], _ = c.string()
	}
	m.element(nil, 0)
	return m.classes
}

type metadataParser struct {
	*cursor
	strings []string
	classes map[uint64]*class
}

func (m *metadataParser) text() string {
	if i := m.uint(); i < uint64(len(m.strings)) {
		return m.strings[i]
	}
	m.fail()
	return ""
}

// class returns the class with an id, which may be declared later.
func (m *metadataParser) class(id string) *class {
	n, _ := strconv.ParseUint(id, 10, 64)
	if m.classes[n] == nil {
		m.classes[n] = new(class)
	}
	return m.classes[n]
}

// element reads an element that is within owner, if that is not nil.
func (m *metadataParser) element(owner *class, depth int) {
	tag := m.text()
	var f field
	var id string
	for n := m.count(); n > 0 && !m.bad; n-- {
		key, value := m.text(), m.text()
		switch key {
		case "name":
			f.name = value
		case "id", "class":
			id = value
		case "constantPool":
			f.pooled = true
		case "dimension":
			f.array = value != "0"
		}
	}
	switch {
	case depth == maxNesting:
		m.fail()
	case tag == "class":
		owner = m.class(id)
		*owner = class{name: f.name, width: widths[f.name]}
		for kind, name := range EventClasses {
			if name == f.name || (kind == events.Pinned && f.name == PinBeganClass) {
				owner.kind = kind
			}
		}
	case tag == "field" && owner != nil:
		f.class = m.class(id)
		owner.fields = append(owner.fields, f)
	}
	for n := m.count(); n > 0 && !m.bad; n-- {
		m.element(owner, depth+1)
	}
}
