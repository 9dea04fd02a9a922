package flow

import "github.com/vtdiag/vtdiag/internal/golang/machine"

const (
	closureInput = machine.Closure
	// namelessLock is the number of no register.
	namelessLock = machine.NumRegs + 1
	// maxEvaluation bounds the symbols that are looked at for one value.
	maxEvaluation = 200
	// maxFollowed bounds the calls that are followed anew for one frame of a real stack.
	maxFollowed = 256
)

// A Frame is one call on a stack.
type Frame struct {
	// PC is within the call that the frame is in. If Exact is set it is the next instruction to run.
	PC    uint64
	Exact bool
	// EntrySP is the stack pointer at the function's first instruction.
	EntrySP uint64
}

// A Stack is a goroutine's at one instant.
type Stack struct {
	// Frames runs from the innermost outwards.
	Frames []Frame
	// Data is the memory at SP.
	SP   uint64
	Data []byte
	// Parked says that the goroutine waits, and so has not finished the call that it is in.
	Parked bool
}

// A reading is the state of the work on one stack.
type reading struct {
	*Analyzer
	*Stack
	frames []frameScope
	// fuel is what is left of maxEvaluation, and followed counts towards maxFollowed.
	fuel, followed int
}

func (a *Analyzer) read(s *Stack) *reading {
	r := &reading{Analyzer: a, Stack: s, frames: make([]frameScope, len(s.Frames))}
	for i, frame := range s.Frames {
		r.frames[i] = frameScope{reading: r, index: i, function: a.functionAt(frame.PC)}
	}
	return r
}

// burn takes one unit of fuel, and reports whether there was any.
func (r *reading) burn() bool {
	r.fuel--
	return r.fuel >= 0
}

func (r *reading) mayFollow() bool {
	r.followed++
	return r.followed <= maxFollowed
}

// load returns the word at addr, from the stack's copy if it is there.
func (r *reading) load(addr uint64) (uint64, bool) {
	if offset := addr - r.SP; offset < uint64(len(r.Data)) && uint64(len(r.Data))-offset >= machine.WordSize {
		return order.Uint64(r.Data[offset:]), true
	}
	return r.word(addr)
}

// A scope is one call of a function, in which its symbols have real values.
type scope interface {
	stack() *reading
	// lookUp returns the value of a symbol, if the call has it somewhere.
	lookUp(s symbol) (uint64, bool)
	// callAt returns the call in a step of the function.
	callAt(step uint32) *point
}

// evaluate returns the real value of v.
func (r *reading) evaluate(in scope, v value) (uint64, bool) {
	r.fuel = maxEvaluation
	return r.valueOf(in, v)
}

// callee returns the function that p calls, or nil.
func (r *reading) callee(in scope, p *point) *function {
	r.fuel = maxEvaluation
	return r.targetOf(in, p)
}

func (r *reading) targetOf(in scope, p *point) *function {
	if entry, ok := r.valueOf(in, p.target); ok {
		if f := r.functionAt(entry); f != nil && f.Entry == entry {
			return f
		}
	}
	return nil
}

func (r *reading) valueOf(in scope, v value) (uint64, bool) {
	if v.symbol.kind == constant {
		return uint64(v.offset), true
	}
	if !r.burn() {
		return 0, false
	}
	n, ok := in.lookUp(v.symbol)
	if !ok {
		n, ok = r.recompute(in, v.symbol)
	}
	return n + uint64(v.offset), ok
}

// recompute gets the value of a symbol in the way that the function did, from memory as it is now.
func (r *reading) recompute(in scope, s symbol) (uint64, bool) {
	switch s.kind {
	case load:
		t := r.terms.list[s.at]
		if addr, ok := r.valueOf(in, value{t.base, t.n}); ok {
			return r.load(addr)
		}
	case sum:
		t := r.terms.list[s.at]
		if base, ok := r.valueOf(in, value{symbol: t.base}); ok {
			index, ok := r.valueOf(in, value{symbol: t.index})
			return base + index*uint64(t.n), ok
		}
	case result:
		p := in.callAt(s.at)
		if p == nil {
			break
		}
		if f := r.targetOf(in, p); f != nil && f.role.isSearched() && r.analyse(f) {
			return r.valueOf(&callScope{caller: in, call: p, callee: f}, f.results[s.which])
		}
	default:
	}
	return 0, false
}

// A callScope is a call that has returned, or is yet to be made. It has no frame, only its caller's values.
type callScope struct {
	caller scope
	call   *point
	callee *function
}

func (c *callScope) stack() *reading           { return c.caller.stack() }
func (c *callScope) callAt(step uint32) *point { return c.callee.calls[step] }

func (c *callScope) lookUp(s symbol) (uint64, bool) {
	r := c.stack()
	v, ok := r.terms.translate(value{symbol: s}, c.call)
	// What the caller's frame holds now is not what it holds at the time of the call.
	if !ok || v.symbol.kind == entrySP {
		return 0, false
	}
	return r.valueOf(c.caller, v)
}

// A frameScope is a call that is under way.
type frameScope struct {
	*reading
	index    int
	function *function // or nil
}

func (f *frameScope) stack() *reading           { return f.reading }
func (f *frameScope) callAt(step uint32) *point { return f.function.calls[step] }

// position returns nil if the frame's code is not understood.
func (f *frameScope) position() *position {
	if f.function == nil {
		return nil
	}
	frame := &f.Frames[f.index]
	return f.positionAt(f.function, framePC{frame.PC, frame.Exact})
}

func (f *frameScope) lookUp(s symbol) (uint64, bool) {
	if s.kind == entrySP {
		return f.Frames[f.index].EntrySP, true
	}
	if n, ok := f.lookInwards(s); ok {
		return n, true
	}
	if s.kind != argument || f.index+1 == len(f.frames) {
		return 0, false
	}
	caller := &f.frames[f.index+1]
	if p := caller.position(); p != nil && caller.passes(p, int(s.which)) {
		return f.valueOf(caller, p.inputs[s.which])
	}
	return 0, false
}

// lookInwards looks for a symbol in the frame's slots, and in those of the callees that it was passed to.
func (f *frameScope) lookInwards(s symbol) (n uint64, ok bool) {
	p := f.position()
	if p == nil || !f.burn() {
		return 0, false
	}
	for _, slot := range p.slots {
		if slot.value.symbol != s {
			continue
		}
		word, isRead := f.load(f.Frames[f.index].EntrySP + uint64(slot.offset))
		word -= uint64(slot.value.offset)
		if !isRead || (ok && word != n) {
			f.fuel = 0 // Memory changed between two loads, and the symbol has no one value.
			return 0, false
		}
		n, ok = word, true
	}
	for i := 0; !ok && i < len(p.inputs); i++ {
		if input := p.inputs[i]; input.symbol == s && f.passes(p, i) {
			n, ok = f.frames[f.index-1].lookInwards(symbol{kind: argument, which: uint16(i)})
			n -= uint64(input.offset)
		}
	}
	return n, ok
}

// passes reports whether the next frame inwards got the given input as it was at p.
// A method's wrapper may have changed the receiver, and jumped to the method without leaving a frame.
func (f *frameScope) passes(p *position, input int) bool {
	if f.index == 0 || f.Frames[f.index].Exact || f.frames[f.index-1].function == nil {
		return false
	}
	if input != 0 {
		return true
	}
	closure := p.inputs[closureInput]
	if p.target.symbol.kind == load {
		if t := f.terms.list[p.target.symbol.at]; t.base == closure.symbol && t.n == closure.offset && t.n == 0 {
			return true // a function value
		}
	}
	// The search for the target must leave fuel for the value that is wanted.
	reserve := f.fuel - f.fuel/4
	f.fuel -= reserve
	callee := f.targetOf(f, p.point)
	f.fuel += reserve
	return callee == f.frames[f.index-1].function
}
