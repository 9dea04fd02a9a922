//go:build linux

package hotspot

import (
	"slices"

	"github.com/vtdiag/vtdiag/events"
)

// This file reads what the calls of a stack refer to, during a walk (unwind.go).
//
// A compiled frame is described by the scopes at its return address, which say where each live reference is.
// An interpreted frame keeps all its variables, but does not say which are references, and the collector
// does not update those that the method will not use again. So a variable may lead to any object at all,
// and a caller must check what it finds against something else.

// maxVariables bounds those that are read of one call.
const maxVariables = 256

// A Call is one activation of a method, with its variables. It holds only within one attempt.
type Call struct {
	Frame events.Frame

	reader *Reader
	call   call
	// The monitors are in the order in which they were entered.
	variables, monitors []slot
}

// A slot is a word of a frame. It is zero if the frame does not have the value.
type slot struct {
	word   uint64
	format slotFormat
}

// Int returns an argument or local variable of the type int, by its index in the bytecode, or zero.
func (c Call) Int(index int) int {
	if index >= len(c.variables) {
		return 0
	}
	return int(int32(c.variables[index].word))
}

// Objects returns those that its arguments and local variables may refer to.
func (c Call) Objects() (objects []Object) {
	for _, s := range c.variables {
		objects = append(objects, c.reader.objectsInSlot(s.word, s.format)...)
	}
	return objects
}

// An inspection gathers the calls that a walk passes.
type inspection struct {
	isWanted func(function string) bool
	calls    []Call
}

// UnmountedCalls returns an unmounted task's calls of the functions that are wanted, innermost first.
func (r *Reader) UnmountedCalls(task Task, isWanted func(function string) bool) []Call {
	return r.inspect(isWanted, func() { r.UnmountedTrace(task, false) })
}

// AnchoredCalls is like [Reader.UnmountedCalls], for the stack that [Reader.AnchoredTrace] gives.
func (r *Reader) AnchoredCalls(t Thread, task Task, isWanted func(function string) bool) []Call {
	return r.inspect(isWanted, func() { r.AnchoredTrace(t, task) })
}

func (r *Reader) inspect(isWanted func(string) bool, walk func()) []Call {
	in := &inspection{isWanted: isWanted}
	r.inspection = in
	walk()
	r.inspection = nil
	if !r.OK() {
		return nil
	}
	return in.calls
}

// inspectInterpreted adds the call of the current frame, whose monitors lie between two addresses.
func (w *walker) inspectInterpreted(f physicalFrame, top, bottom uint64) {
	calls := w.interpretedCall(f)
	if !w.OK() || !w.inspection.isWanted(calls[0].method.function) {
		return
	}
	found := Call{Frame: w.frameOf(calls[0]), reader: w.Reader, call: calls[0]}
	first := w.pointerSlot(interpreterSlots.locals)
	for i := range min(calls[0].method.variables, maxVariables) {
		found.variables = append(found.variables, slot{w.data.word(first - i*wordSize - w.start), w.format})
	}
	for monitor := top; monitor < bottom; monitor += 2 * wordSize {
		if word := w.wordAt(monitor + wordSize); w.isObject(word) {
			found.monitors = slices.Insert(found.monitors, 0, slot{word, w.format})
		}
	}
	w.inspection.calls = append(w.inspection.calls, found)
}

// inspectCompiled adds the calls that are inlined in the current frame.
func (w *walker) inspectCompiled(at *code) {
	for _, c := range at.calls {
		if !w.inspection.isWanted(c.method.function) {
			continue
		}
		found := Call{Frame: w.frameOf(c), reader: w.Reader, call: c}
		if s := (stream{&w.memory, c.variableList}); s.addr != 0 {
			for range min(s.number(), maxVariables) {
				found.variables = append(found.variables, w.readValue(&s, at))
			}
		}
		if s := (stream{&w.memory, c.monitorList}); s.addr != 0 {
			for range min(s.number(), maxMonitors) {
				s.number()
				found.monitors = append(found.monitors, w.readValue(&s, at))
				s.byte()
			}
		}
		w.inspection.calls = append(w.inspection.calls, found)
	}
}

// readValue reads one value of a scope.
func (w *walker) readValue(s *stream, at *code) slot {
	switch code := s.number(); code {
	case locationValue:
		return w.slotAt(s.number())
	case constantRefValue:
		if index := s.number(); index > 0 { // Zero is null.
			return slot{w.word(at.constants + (index-1)*wordSize), plainSlots}
		}
	case intValue, eliminatedObjectValue:
		s.number()
	case longValue, doubleValue:
		s.number()
		s.number()
	case markerValue:
	default:
		w.Failf("a scope has a value with the code %d", code)
	}
	return slot{}
}

// slotAt decodes a location: a type, and a register or an offset in the frame.
func (w *walker) slotAt(location uint64) slot {
	const offsetUnit = 4
	l, format := &w.variables, numberSlots
	switch location & l.typeMask {
	case l.deadType:
		return slot{}
	case l.wideRefType:
		format = w.format
	case l.narrowRefType:
		format = narrowSlots
	}
	switch place := location >> l.offsetShift; {
	case location&l.whereMask == l.whereOnStack:
		return slot{w.data.word(w.SP + place*offsetUnit - w.start), format}
	case place == framePointerRegister:
		return slot{w.savedFP, format}
	default:
		return slot{}
	}
}

// A slotFormat says how a word of a stack holds a reference.
type slotFormat int

const (
	plainSlots   slotFormat = iota // an address
	narrowSlots                    // compressed, in the lower half
	coloredSlots                   // as in an object of ZGC's heap
	numberSlots                    // not at all
)

func (r *Reader) slotFormatOf(chunk Object) slotFormat {
	switch flags := chunk.data.uint8(uint64(r.chunks.flags)); {
	case r.heap.refSize < wordSize && flags&compressedChunkFlag != 0:
		return narrowSlots
	case r.heap.z != nil && flags&collectedChunkFlag != 0:
		return coloredSlots
	default:
		return plainSlots
	}
}

// objectsInSlot returns the object that a word of a stack refers to, if any. Generational ZGC mends a plain
// address only when its thread next runs, and nothing tells whether it has, so there may be more than one.
func (r *Reader) objectsInSlot(word uint64, format slotFormat) (objects []Object) {
	if word == 0 || format == numberSlots || !r.OK() {
		return nil
	}
	var refs []Ref
	switch z := r.heap.z; {
	case format == narrowSlots:
		refs = []Ref{r.narrowRef(uint32(word))}
	case format == plainSlots && z != nil && z.generational:
		refs = []Ref{Ref(r.forward(young, word)), Ref(r.forward(old, word)), Ref(word)}
	default:
		refs = []Ref{r.wideRef(word)}
	}
	mark := r.Mark()
	for i, ref := range refs {
		r.fault = r.fatal // A word that is no reference is no fault.
		if ref%wordSize != 0 || slices.Contains(refs[:i], ref) {
			continue
		}
		if o := r.Object(ref); !o.IsNull() {
			objects = append(objects, o)
		}
	}
	// These objects are no part of the stack, which must not count as changed when they do.
	r.fault, r.loads = r.fatal, r.loads[:mark]
	return objects
}
