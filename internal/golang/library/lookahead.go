package library

// Looking ahead: what a frame will do to one semaphore once its call returns.
//
// The frame's machine code is run on paper, from that call on, with the real contents of the stack and
// the heap. Only addresses matter, so only moves, loads and stores are followed, and zero stands for
// any value that is unknown. Both ways of each branch are taken, and each branch once.
//
// That finds the very channel of "defer func() { <-s.slots }()", since the frame holds the closure,
// and the closure holds s. Calls are entered if they may lead to a semaphore, and so are go statements.

import (
	"runtime"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxSteps bounds all that one Reader runs, which is about two seconds' worth.
	maxSteps = 100_000_000
	// maxCallDepth bounds the calls that are entered within each other.
	maxCallDepth = 4
	// maxStoresSearched bounds how far back a load looks for a store.
	maxStoresSearched = 256
	// unbornObjects is where the objects lie that the code is yet to allocate. No process has memory there.
	unbornObjects, unbornObjectSize = 1 << 60, 1 << 16
)

var arch = machine.Archs[runtime.GOARCH]

// An outlook sums up the paths through some code.
type outlook struct {
	// acquires and releases say that some path does so, and releasesFirst that one releases before it acquires.
	acquires, releases, releasesFirst bool
	// acquiresFirst says that some path acquires before it releases.
	acquiresFirst bool
	// meetsAny says that some path acquires or releases, if only another semaphore.
	meetsAny bool
}

// keeps reports whether the code takes a slot, and leaves it to its caller.
func (o outlook) keeps() bool { return o.acquires && !o.releases }

// givesBack reports whether the code releases a slot that it has not taken.
func (o outlook) givesBack() bool { return o.releasesFirst && !o.acquiresFirst }

// A path is the state of one way through a function.
type path struct {
	step   int
	regs   [machine.NumRegs]uint64
	stores *store
	// hasActed says that the path has acquired or released.
	hasActed bool
}

// A store is a write to memory, in a list that runs back in time. Paths share the list's tail.
type store struct {
	addr, size, value uint64
	before            *store
}

// A walk looks ahead in one frame.
type walk struct {
	*Reader
	stack     *Stack
	semaphore uint64
	// isInterrupted says that the frame's registers were in use, so an unknown channel may be the semaphore.
	isInterrupted bool
	allocations   uint64
}

// lookAhead returns what one frame of a stack will do to a semaphore.
func (r *Reader) lookAhead(s *Stack, frame int, semaphore uint64) outlook {
	at := s.Frames[frame]
	f := r.codeAt(at.PC)
	start := path{step: f.stepAt(at.PC)} // The pc of a call lies within it, so this is the step after it.
	start.regs[arch.SP] = at.SP
	w := walk{Reader: r, stack: s, semaphore: semaphore, isInterrupted: at.Exact}
	return w.run(f, start, 0)
}

// isExhausted reports whether r has run as much code as it may, and finds no more holders of semaphores.
func (r *Reader) isExhausted() bool { return r.steps > maxSteps }

// run follows every path through f from start.
func (w *walk) run(f *code, start path, depth int) (o outlook) {
	type branch struct {
		step     int
		hasActed bool
	}
	taken := map[branch]bool{}
	pending := []path{start}
	for len(pending) > 0 && !w.isExhausted() {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for goesOn := true; goesOn && p.step < len(f.steps); p.step++ {
			w.steps++
			step := &f.steps[p.step]
			target := p.value(step.Operand)
			switch step.Op {
			case machine.Return, machine.Trap:
				goesOn = false
			case machine.Call:
				goesOn = w.call(&p, &o, target, depth)
			case machine.Jump, machine.Branch:
				key := branch{p.step, p.hasActed}
				isNew := !taken[key]
				taken[key] = true
				if isNew && f.contains(target) {
					other := p
					other.step = f.stepAt(target)
					pending = append(pending, other)
				} else if isNew {
					tail := p
					w.call(&tail, &o, target, depth)
				}
				goesOn = isNew && step.Op == machine.Branch
			default:
				w.move(&p, step, target)
			}
		}
	}
	return o
}

func (p *path) value(o machine.Operand) uint64 {
	switch {
	case o.Index != machine.None:
		return 0
	case o.Base == machine.None:
		return uint64(o.Offset)
	case p.regs[o.Base] == 0:
		return 0
	default:
		return p.regs[o.Base] + uint64(o.Offset)
	}
}

// move applies a step that does not transfer control. operand is the value of its operand.
func (w *walk) move(p *path, step *machine.Step, operand uint64) {
	switch {
	case step.Op == machine.Set:
		p.regs[step.Reg] = operand
	case step.Op == machine.Clobber:
		p.regs[step.Reg] = 0
	case step.Op == machine.Load:
		p.regs[step.Reg] = w.load(p, operand)
	case step.Op == machine.Store && operand != 0:
		p.stores = &store{operand, wordSize, p.regs[step.Reg], p.stores}
	case step.Op == machine.Write && operand != 0:
		p.stores = &store{operand, uint64(step.Size), 0, p.stores}
	}
}

func (w *walk) load(p *path, addr uint64) uint64 {
	s := p.stores
	for n := 0; s != nil && n < maxStoresSearched; s, n = s.before, n+1 {
		if addr-s.addr < s.size {
			return s.value
		}
	}
	if word, ok := w.stack.word(addr); ok {
		return word
	}
	return w.view.Word(addr)
}

// call applies a call of the code at target, and reports whether it returns.
func (w *walk) call(p *path, o *outlook, target uint64, depth int) bool {
	const deferredClosure = 24 // the offset of runtime._defer.fn
	callee := w.codeAt(target)
	first := p.regs[arch.Inputs[0]]
	var result uint64
	switch name := callee.name; {
	case neverReturns(name):
		return false
	case strings.Contains(name, "gcWriteBarrier"):
		for _, reg := range arch.BarrierClobbers {
			p.regs[reg] = 0
		}
		return true
	case name == "runtime.newobject" || strings.HasPrefix(name, "runtime.mallocgc"):
		w.allocations++
		result = unbornObjects + w.allocations*unbornObjectSize
	case name == "runtime.newproc" || name == "runtime.deferproc":
		o.add(p, w.enterClosure(*p, first, depth))
	case name == "runtime.deferprocStack":
		o.add(p, w.enterClosure(*p, w.load(p, first+deferredClosure), depth))
	case slices.Contains(operations, name):
		o.add(p, w.operate(p, name))
	case w.mayOperate(callee, operationDepth):
		o.add(p, w.enter(*p, callee, depth))
	}
	sp := p.regs[arch.SP]
	clear(p.regs[:])
	p.regs[arch.SP], p.regs[arch.Inputs[0]] = sp, result
	return true
}

// add adds to o what the callee of a call on path p does.
func (o *outlook) add(p *path, callee outlook) {
	o.meetsAny = o.meetsAny || callee.meetsAny
	switch {
	case callee.keeps():
		o.acquires, o.acquiresFirst = true, o.acquiresFirst || !p.hasActed
		p.hasActed = true
	case callee.givesBack():
		o.releases, o.releasesFirst = true, o.releasesFirst || !p.hasActed
		p.hasActed = true
	}
}

func (w *walk) enterClosure(p path, closure uint64, depth int) outlook {
	p.regs[arch.Inputs[machine.Closure]] = closure
	return w.enter(p, w.codeAt(w.load(&p, closure)), depth)
}

func (w *walk) enter(p path, f *code, depth int) outlook {
	if depth == maxCallDepth {
		return outlook{}
	}
	// A call pushes its return address, unless the caller's frame has room for that below the arguments.
	p.regs[arch.SP] -= wordSize - uint64(arch.StackArguments)
	p.step, p.hasActed = 0, false
	return w.run(f, p, depth+1)
}

// operations are the functions that acquire or release a semaphore.
var operations = []string{
	"runtime.chansend1", "runtime.selectnbsend", "runtime.selectgo", "runtime.chanrecv1", "runtime.selectnbrecv",
	weightedAcquire, weightedPackage + "(*Weighted).TryAcquire", weightedRelease,
}

// operate returns what a call of one of the operations does, with the arguments that p has.
func (w *walk) operate(p *path, name string) outlook {
	arg := func(i int) uint64 { return p.regs[arch.Inputs[i]] }
	var acquires, releases bool
	switch name {
	case "runtime.chanrecv1": // (channel, destination)
		releases = arg(0) == w.semaphore && arg(1) == 0
	case "runtime.selectnbrecv": // (destination, channel)
		releases = arg(1) == w.semaphore && arg(0) == 0
	case weightedRelease:
		releases = arg(0) == w.semaphore
	case "runtime.selectgo": // (cases, _, _, sends); the sends come first, and each is a channel and a pointer
		acquires = w.isInterrupted
		for i := range min(arg(3), maxSudogs) {
			acquires = acquires || w.load(p, arg(0)+2*wordSize*i) == w.semaphore
		}
	default:
		acquires = arg(0) == w.semaphore || (w.isInterrupted && arg(0) == 0)
	}
	return outlook{
		acquires: acquires, acquiresFirst: acquires, releases: releases, releasesFirst: releases, meetsAny: true,
	}
}

func neverReturns(function string) bool {
	return slices.ContainsFunc(
		[]string{"runtime.panic", "runtime.goPanic", "runtime.gopanic", "runtime.morestack", "runtime.Goexit"},
		func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}
