package flow

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

// A point is what is known of a frame just before one step, which is mostly a call.
type point struct {
	pc uint64
	// target is the address of the code that is called.
	target value
	// isJump says that the callee returns in the function's stead.
	isJump bool
	inputs [machine.NumInputs]value
	slots  slots
}

// An event is a step that may change a lock: a call, or a part of an inlined method.
type event struct {
	step uint32
	// call is nil if change says all that the step does.
	call   *point
	change count
}

func (a *Analyzer) pointAt(f *function, s *state, i uint32) *point {
	step := &f.steps[i]
	p := &point{pc: step.PC, target: a.operand(s, step.Operand, i), isJump: step.Op == machine.Jump, slots: s.slots}
	for n, r := range a.arch.Inputs {
		p.inputs[n] = s.regs[r]
	}
	a.kept += machine.NumInputs + len(s.slots)
	return p
}

// findEvents reduces each block of f to its events, and reports whether the values could be found.
func (a *Analyzer) findEvents(f *function) bool {
	ins := a.findValues(f)
	if ins == nil {
		return false
	}
	f.calls, f.positions = map[uint32]*point{}, map[framePC]*position{}
	var atReturn *state
	for _, b := range f.blocks {
		s := *ins[b.index]
		for i := b.start; i < b.end; i++ {
			a.addEvent(f, b, &s, i)
			a.interpret(f, &s, i)
		}
		if !b.returns {
			continue
		}
		if last := f.calls[b.end-1]; last != nil {
			a.interpretCall(&s, b.end-1, last.target)
		}
		if atReturn == nil {
			atReturn = &s
		}
		atReturn = merge(atReturn, &s, nil, maxEdges+b.start)
	}
	for n, r := range a.arch.Inputs {
		f.results[n] = symbolic(unknown, int(r), 0)
		if atReturn != nil {
			f.results[n] = atReturn.regs[r]
		}
	}
	for _, b := range f.blocks {
		a.findFastPath(f, b)
	}
	return !a.Exhausted()
}

func (a *Analyzer) addEvent(f *function, b *block, s *state, i uint32) {
	switch step := &f.steps[i]; {
	case step.Op == machine.Call, step.Op == machine.Jump && b.returns:
		f.calls[i] = a.pointAt(f, s, i)
		if change, ok := a.slowPathAt(f, i); ok {
			b.events = append(b.events, event{step: i, change: change})
		} else {
			b.events = append(b.events, event{step: i, call: f.calls[i]})
		}
	case step.Op == machine.Swap:
		// A swap without a slow path may be an inlined TryLock or TryRLock. If it is not, no lock has its address.
		if _, ok := a.slowPathNear(f, i+1, true); !ok {
			word := a.operand(s, step.Operand, i)
			b.events = append(b.events,
				event{step: i, change: tried(lock{word, Exclusive}, step.PC)},
				event{step: i, change: tried(lock{word.plus(-readerCountOffset), Shared}, step.PC)})
		}
	}
}

// slowPathAt returns the change that step i completes, if it is a call of a slow path.
func (a *Analyzer) slowPathAt(f *function, i uint32) (count, bool) {
	callee, p := a.calleeOf(&f.steps[i]), f.calls[i]
	if callee == nil || p == nil {
		return count{}, false
	}
	change, ok := slowPathCount(callee.role, p.inputs[0])
	change.site = p.pc
	return change, ok
}

// findFastPath looks whether b ends in the choice between a slow path and going on without it.
func (a *Analyzer) findFastPath(f *function, b *block) {
	if len(b.out) != 2 {
		return
	}
	for i, e := range b.out {
		if call, ok := a.slowPathNear(f, e.to.start, false); ok {
			if change, ok := a.slowPathAt(f, call); ok {
				b.out[1-i].fastPath = &change
			}
		}
	}
}

// A framePC is the part of a frame that says where it is.
type framePC struct {
	pc    uint64
	exact bool
}

// A position is a place at which a frame can be.
type position struct {
	*point
	block *block
	// The block's events before done are behind the frame, and those from next on are ahead of it.
	// A call that is under way is neither: the frames inside it tell how far it has got.
	done, next int
	// releasing is set if an inlined method has released a lock, and has yet to get to its event.
	releasing *count
	// behind and ahead are the counts without the calls that only a stack can tell, or nil until they are needed.
	behind, ahead *effect
}

// positionAt returns nil if f is not understood, or cannot get to at.
func (a *Analyzer) positionAt(f *function, at framePC) *position {
	if !a.analyse(f) {
		return nil
	}
	p, ok := f.positions[at]
	if !ok {
		p = a.findPosition(f, at)
		f.positions[at] = p
	}
	return p
}

func (a *Analyzer) findPosition(f *function, at framePC) *position {
	i := f.stepAt(at.pc)
	if !at.exact {
		i = f.stepAt(at.pc+1) - 1
	}
	index := slices.IndexFunc(f.blocks, func(b *block) bool { return b.start <= i && i < b.end })
	a.work += len(f.blocks)
	if index < 0 {
		return nil
	}
	p := &position{block: f.blocks[index]}
	for p.done < len(p.block.events) && p.block.events[p.done].step < i {
		p.done++
	}
	p.next = p.done

	if at.exact {
		p.point, p.releasing = a.pointBefore(f, p.block, i), a.releaseNear(f, i)
	} else if f.calls[i] != nil {
		p.point = f.calls[i]
		// A slow path has not acquired its lock until it returns, but has released it before it is called.
		switch e := p.block.events[p.done]; {
		case e.call != nil:
			p.next++
		case e.change.most < 0:
			p.done, p.next = p.done+1, p.next+1
		}
		if callee := a.calleeOf(&f.steps[i]); callee != nil && callee.role == atomicCall {
			p.releasing = a.releaseNear(f, i+1)
		}
	}
	if p.point == nil {
		return nil
	}
	return p
}

// pointBefore returns the point before any step of b. The states are too large to keep, so it finds them anew.
func (a *Analyzer) pointBefore(f *function, b *block, i uint32) *point {
	ins := a.findValues(f)
	if ins == nil {
		return nil
	}
	s := *ins[b.index]
	for step := b.start; step < i; step++ {
		a.interpret(f, &s, step)
	}
	return a.pointAt(f, &s, i)
}

// releaseNear returns the release whose atomic instruction lies just before step i, or nil.
func (a *Analyzer) releaseNear(f *function, i uint32) *count {
	if call, ok := a.slowPathNear(f, i, true); ok {
		if change, ok := a.slowPathAt(f, call); ok && change.most < 0 {
			return &change
		}
	}
	return nil
}
