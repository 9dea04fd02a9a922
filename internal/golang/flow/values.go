package flow

import (
	"cmp"
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxPasses bounds a data flow. Each level of nested loops takes a few.
	maxPasses = 48
	// maxSlots bounds the slots that are followed at one time, and maxSlotOffset their distance from the entry's SP.
	maxSlots      = 256
	maxSlotOffset = 128 << 10
)

// A slot is a word of the frame, at an offset from the entry's SP.
type slot struct {
	offset int64
	value  value
}

// slots is sorted by offset. States share it, so it is never changed in place.
type slots []slot

func (s slots) search(offset int64) (int, bool) {
	return slices.BinarySearchFunc(s, offset, func(s slot, offset int64) int { return cmp.Compare(s.offset, offset) })
}

func (s slots) get(offset int64) (value, bool) {
	if i, ok := s.search(offset); ok {
		return s[i].value, true
	}
	return value{}, false
}

// overwrite returns s without the slots that overlap size bytes at offset, and with the given ones in their place.
func (s slots) overwrite(offset, size int64, with ...slot) slots {
	start, _ := s.search(offset - machine.WordSize + 1)
	end, _ := s.search(offset + size)
	if end <= start && len(with) == 0 {
		return s
	}
	return slices.Concat(s[:start], with, s[max(start, end):])
}

func (s slots) set(offset int64, v value) slots {
	if len(s) >= maxSlots || offset%machine.WordSize != 0 || max(offset, -offset) >= maxSlotOffset {
		return s.overwrite(offset, machine.WordSize)
	}
	return s.overwrite(offset, machine.WordSize, slot{offset, v})
}

// A state says what the registers and slots hold.
type state struct {
	regs  [machine.NumRegs]value
	slots slots
}

func (s *state) equal(other *state) bool {
	return other != nil && s.regs == other.regs && slices.Equal(s.slots, other.slots)
}

// forget drops what is known of size bytes at addr.
func (s *state) forget(addr value, size int64) {
	if addr.symbol.kind == entrySP {
		s.slots = s.slots.overwrite(addr.offset, size)
	}
}

func (a *Analyzer) entryState() *state {
	s := new(state)
	for r := range s.regs {
		s.regs[r] = symbolic(unknown, r, ^uint32(0))
	}
	for i, r := range a.arch.Inputs {
		s.regs[r] = symbolic(argument, i, 0)
	}
	s.regs[a.arch.SP] = symbolic(entrySP, 0, 0)
	return s
}

// findValues returns the state at the start of each block, or nil if the flow does not settle.
func (a *Analyzer) findValues(f *function) []*state {
	ins, outs := make([]*state, len(f.blocks)), make([]*state, len(f.blocks))
	isStale := make([]bool, len(f.blocks))
	isStale[0] = true
	for range maxPasses {
		for i, b := range f.blocks {
			if !isStale[i] {
				continue
			}
			if a.Exhausted() {
				return nil
			}
			isStale[i] = false
			in := a.join(b, ins[i], outs)
			if in.equal(ins[i]) {
				continue
			}
			out := *in
			for step := b.start; step < b.end; step++ {
				a.interpret(f, &out, step)
			}
			ins[i], outs[i] = in, &out
			for _, e := range b.out {
				isStale[e.to.index] = true
			}
			// The block may have been told that a loop leaves a place alone, and has to ask again.
			isStale[i] = isStale[i] || (len(b.in) > 0 && b.in[len(b.in)-1].from.index >= i)
		}
		if !slices.Contains(isStale, true) {
			return ins
		}
	}
	return nil
}

// join returns the state in which b starts. previous is what that was in the last pass, or nil.
func (a *Analyzer) join(b *block, previous *state, outs []*state) *state {
	var s *state
	if b.index == 0 {
		s = a.entryState()
	}
	for _, e := range b.in {
		switch other := outs[e.from.index]; {
		case other == nil:
		case s == nil:
			s = other
		case e.from.index >= b.index:
			s = merge(s, other, previous, e.id)
		default:
			s = merge(s, other, nil, e.id)
		}
		a.work += mergeCost
	}
	return s
}

// mergeCost and readCost are about how many steps could be interpreted in the time of a merge, and of a read.
const mergeCost, readCost = 16, 32

// merge returns what holds both in s and in other, which arrives by the given edge. If that edge closes
// a loop, atTop is the state in which the loop began, and what the loop left alone is taken from s.
//
// Places that differ by path, but agree with each other on every path, get one symbol.
// That keeps a register tied to the slot that it was saved in.
func merge(s, other, atTop *state, edge uint32) *state {
	type difference struct{ x, y, merged value }
	differences := make([]difference, 0, 2*machine.NumRegs)
	meet := func(x, y value, place int) value {
		if x == y {
			return x
		}
		for i := range differences {
			if d := &differences[i]; d.x == x && d.y == y {
				return d.merged
			}
		}
		differences = append(differences, difference{x, y, symbolic(merged, place, edge)})
		return symbolic(merged, place, edge)
	}

	out := &state{regs: s.regs, slots: make(slots, 0, min(len(s.slots), len(other.slots)))}
	for r, v := range other.regs {
		if atTop == nil || atTop.regs[r] != v {
			out.regs[r] = meet(s.regs[r], v, r)
		}
	}
	for _, slot := range s.slots {
		v, ok := other.slots.get(slot.offset)
		if !ok {
			continue
		}
		if atTop == nil || !atTop.holds(slot.offset, v) {
			slot.value = meet(slot.value, v, machine.NumRegs+int(slot.offset+maxSlotOffset)/machine.WordSize)
		}
		out.slots = append(out.slots, slot)
	}
	return out
}

func (s *state) holds(offset int64, v value) bool {
	held, ok := s.slots.get(offset)
	return ok && held == v
}

// operand returns the value of the operand of step i.
func (a *Analyzer) operand(s *state, o machine.Operand, i uint32) value {
	v := value{offset: o.Offset}
	if o.Base != machine.None {
		v = s.regs[o.Base].plus(o.Offset)
	}
	if o.Index == machine.None {
		return v
	}
	if v, ok := a.terms.sum(v, s.regs[o.Index], int64(o.Scale)); ok {
		return v
	}
	return symbolic(unknown, machine.NumRegs, i)
}

// interpret applies step i to s. A write through a pointer that is not known to lead into the frame is taken
// to change no slot, which is true of the slots that the compiler saves registers in.
func (a *Analyzer) interpret(f *function, s *state, i uint32) {
	a.work++
	step := &f.steps[i]
	v := a.operand(s, step.Operand, i)
	switch step.Op {
	case machine.Set:
		s.regs[step.Reg] = v
	case machine.Clobber:
		s.regs[step.Reg] = symbolic(unknown, int(step.Reg), i)
	case machine.Load:
		s.regs[step.Reg] = a.load(s, v, symbolic(unknown, int(step.Reg), i))
	case machine.Store:
		if v.symbol.kind == entrySP {
			s.slots = s.slots.set(v.offset, s.regs[step.Reg])
			a.work += len(s.slots) / 8
		}
	case machine.Write:
		s.forget(v, int64(step.Size))
	case machine.Fill:
		size := int64(2 * maxSlotOffset)
		if n := s.regs[step.Reg]; n.symbol.kind == constant {
			size = min(n.offset, size) * machine.WordSize
		}
		s.forget(v, size)
	case machine.Call:
		a.interpretCall(s, i, v)
	default:
	}
}

// load returns the word at addr, or fresh if nothing is known of it.
func (a *Analyzer) load(s *state, addr, fresh value) value {
	if addr.symbol.kind != entrySP {
		if v, ok := a.terms.load(addr); ok {
			return v
		}
		return fresh
	}
	if v, ok := s.slots.get(addr.offset); ok {
		return v
	}
	s.slots = s.slots.set(addr.offset, fresh)
	return fresh
}

func (a *Analyzer) interpretCall(s *state, i uint32, target value) {
	clobber := func(regs []machine.Reg) {
		for _, r := range regs {
			s.regs[r] = symbolic(unknown, int(r), i)
		}
	}
	var callee *function
	if target.symbol.kind == constant {
		callee = a.functionAt(uint64(target.offset))
	}
	sp := s.regs[a.arch.SP]
	arguments := sp.plus(a.arch.StackArguments)
	switch {
	case callee == nil:
		// The size of the arguments is not known, but those on the stack lie side by side.
		for _, ok := s.slots.get(arguments.offset); ok; _, ok = s.slots.get(arguments.offset) {
			s.slots, arguments = s.slots.overwrite(arguments.offset, 1), arguments.plus(machine.WordSize)
		}
	case callee.role == growsStack:
		return // The function restores its arguments, and starts again.
	case callee.role == writeBarrier:
		clobber(a.arch.BarrierClobbers)
		return
	case callee.role == duffZero || callee.role == duffCopy:
		duff := &a.arch.DuffZero
		if callee.role == duffCopy {
			duff = &a.arch.DuffCopy
		}
		s.forget(s.regs[duff.Destination], duff.Size(uint64(target.offset)-callee.Entry))
		clobber(duff.Clobbers)
		return
	case callee.ArgumentsSize > 0:
		s.forget(arguments, callee.ArgumentsSize)
	}
	for r := range s.regs {
		s.regs[r] = symbolic(unknown, r, i)
	}
	for n, r := range a.arch.Inputs {
		s.regs[r] = symbolic(result, n, i)
	}
	s.regs[a.arch.SP] = sp
}
