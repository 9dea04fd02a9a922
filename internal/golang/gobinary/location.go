package gobinary

import (
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

const (
	maxInlineDepth = 1024
	// maxLocations bounds the cache of one process.
	maxLocations = 1 << 16
)

// A location is what the tables say about one instruction.
type location struct {
	// calls runs from the innermost inlined call to the function that holds the code.
	calls []call
	step
}

type call struct {
	events.Frame
	wrapper bool // made by the compiler
	shown   bool
}

// locate returns the location of pc, or nil if pc is not in Go code.
func (b *Binary) locate(pc uint64) *location {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loc, ok := b.locations[pc]; ok {
		return loc
	}
	m, ok := b.moduleOf(pc)
	if !ok {
		return nil
	}
	f, ok := m.functionAt(pc)
	if !ok {
		return nil
	}

	loc := &location{}
	add := func(nameOffset uint32, id uint8, at uint64) {
		file, line := f.fileLine(at)
		frame := events.Frame{Function: elideTypeArguments(m.name(nameOffset)), File: file, Line: line}
		loc.calls = append(loc.calls, call{frame, id == b.wrapperID, goframe.IsShown(frame.Function)})
	}
	funcdata, at := b.tables.uint64(m.addr+b.Layout.funcdata), pc
	for range maxInlineDepth {
		inlined, ok := f.inlinedAt(at, funcdata)
		if !ok {
			break
		}
		add(inlined.nameOffset, inlined.id, at)
		at = inlined.parentPC
	}
	add(f.nameOffset, f.id, at)
	loc.step = newStep(f, loc.function(), pc)

	if len(b.locations)%maxLocations == 0 {
		b.locations = map[uint64]*location{}
	}
	b.locations[pc] = loc
	return loc
}

func (l *location) function() string { return l.calls[len(l.calls)-1].Function }

// Function returns the name of the function whose code holds pc, or "".
func (b *Binary) Function(pc uint64) string {
	if loc := b.locate(pc); loc != nil {
		return loc.function()
	}
	return ""
}

// Stack returns the frames for the result of [Unwinder.Unwind]. It hides what
// the runtime's own tracebacks hide: its internals and the compiler's wrappers.
// Like them it hides nothing if nothing would be left.
func (b *Binary) Stack(pcs []uint64) events.Stack {
	var hidden events.Stack
	stack := make(events.Stack, 0, len(pcs))
	callee := ""
	for _, pc := range pcs {
		loc := b.locate(pc)
		if loc == nil {
			break
		}
		for _, c := range loc.calls {
			switch {
			case c.wrapper && !startsPanic(callee):
			case c.Function == "runtime.gopanic" && len(stack) > 0:
				stack = append(stack, events.Frame{Function: "panic", File: c.File, Line: c.Line})
			case c.shown:
				stack = append(stack, c.Frame)
			}
			callee = c.Function
			if len(stack) == 0 {
				hidden = append(hidden, c.Frame)
			}
		}
	}
	if len(stack) == 0 {
		stack = hidden
	}
	b.classifier.Classify(stack)
	return stack
}

// Creator returns the go statement that returns to pc, unless it is the
// runtime's. Like the runtime, it names the function that holds the code, and
// the line of whatever was inlined there.
func (b *Binary) Creator(pc uint64) events.Frame {
	loc := b.locate(pc - 1)
	if loc == nil || loc.calls[len(loc.calls)-1].wrapper || !goframe.IsShown(loc.function()) {
		return events.Frame{}
	}
	creator := events.Frame{Function: loc.function(), File: loc.calls[0].File, Line: loc.calls[0].Line}
	creator.Kind = b.classifier.Kind(creator)
	return creator
}

// startsPanic reports whether a wrapper that calls callee is where a panic
// began, which is worth a frame.
func startsPanic(callee string) bool {
	return callee == "runtime.gopanic" || callee == "runtime.sigpanic" || callee == "runtime.panicwrap"
}

// elideTypeArguments turns "slices.Sort[go.shape.[]int]" into "slices.Sort[...]".
func elideTypeArguments(name string) string {
	if !strings.Contains(name, "[") {
		return name
	}
	var short []byte
	depth := 0
	for _, c := range []byte(name) {
		switch {
		case c == '[':
			depth++
			if depth == 1 {
				short = append(short, "[...]"...)
			}
		case c == ']' && depth > 0:
			depth--
		case depth == 0:
			short = append(short, c)
		}
	}
	return string(short)
}
