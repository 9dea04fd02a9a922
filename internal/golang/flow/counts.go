package flow

import "slices"

const (
	// callDepth is how many calls deep a frame's callees are followed.
	callDepth = 3
	// maxNesting bounds that depth where calls are followed for free.
	maxNesting = 16
)

// An effect is the tally of a call, or of a part of a function.
type effect struct {
	tally
	// isOpen says that there are calls whose targets only a real stack can tell.
	isOpen bool
	// isUnknown says that the code was not understood.
	isUnknown bool
}

var (
	noEffect      = &effect{}
	unknownEffect = &effect{exposure: calledOut, isUnknown: true}
	openEffect    = &effect{exposure: calledOut, isOpen: true}
)

type effectKey struct {
	function *function
	depth    int
}

// A counter runs the data flow of counts over one function.
type counter struct {
	*Analyzer
	function *function
	// depth is how many calls deep callees are followed.
	depth int
	// scope evaluates the function's values on a real stack, and is nil without one.
	scope scope
	// callEffects has the effect of each call, in the function's own names.
	callEffects map[*point]*effect
	isOpen      bool
}

func (a *Analyzer) newCounter(f *function, depth int, s scope) *counter {
	return &counter{Analyzer: a, function: f, depth: depth, scope: s, callEffects: map[*point]*effect{}}
}

// effectOf returns what a whole call of f does, as far as its code alone tells.
func (a *Analyzer) effectOf(f *function, depth int) *effect {
	key := effectKey{f, depth}
	if e := a.effects[key]; e != nil {
		return e
	}
	a.effects[key] = unknownEffect // for a function that calls itself
	if a.analyse(f) {
		a.effects[key] = a.newCounter(f, depth, nil).whole()
		a.kept += 4 + 2*len(a.effects[key].counts)
	}
	return a.effects[key]
}

// whole returns the effect from the function's entry to its returns.
func (c *counter) whole() *effect {
	_, outs, ok := c.solve(c.function.blocks[0], 0, tally{})
	return c.effect(c.atReturns(outs), ok)
}

// behind returns the effect from the function's entry to p.
func (c *counter) behind(p *position) *effect {
	ins, _, ok := c.solve(c.function.blocks[0], 0, tally{})
	if !ok {
		return unknownEffect
	}
	var t tally
	if in := ins[p.block.index]; in != nil {
		t = *in
	}
	if p.block.index == 0 {
		t = *(&tally{}).or(&t)
	}
	c.apply(&t, p.block.events[:p.done])
	if p.releasing != nil {
		t.add(*p.releasing)
	}
	if callee := c.staticCallee(p.point); callee != nil && callee.role == runsDeferred && p.next > p.done {
		t.add(t.deferred.or(nil)...) // Any of them may have run.
	}
	return c.effect(&t, true)
}

// ahead returns the effect from p to the function's returns. deferred is from the effect behind p.
func (c *counter) ahead(p *position, deferred counts) *effect {
	_, outs, ok := c.solve(p.block, p.next, tally{deferred: deferred})
	if t := c.atReturns(outs); t != nil || !ok {
		return c.effect(t, ok)
	}
	// The function never returns. What counts then is the releases that it gets to.
	var anywhere *tally
	for _, t := range outs {
		if t != nil {
			anywhere = anywhere.or(t)
		}
	}
	releases := &tally{exposure: anywhere.exposure}
	for _, count := range anywhere.counts.plusAll(deferred) {
		if count.least < 0 {
			count.most = count.least
			releases.add(count)
		}
	}
	return c.effect(releases, true)
}

func (cs counts) plusAll(changes counts) counts {
	for _, change := range changes {
		cs = cs.plus(change)
	}
	return cs
}

func (c *counter) effect(t *tally, ok bool) *effect {
	switch {
	case !ok:
		return unknownEffect
	case t == nil:
		return noEffect
	default:
		return &effect{tally: *t, isOpen: c.isOpen}
	}
}

func (c *counter) atReturns(outs []*tally) (t *tally) {
	for i, b := range c.function.blocks {
		if b.returns && outs[i] != nil {
			t = t.or(outs[i])
		}
	}
	return t
}

// solve follows every path from the given event of the block first on. It returns the tallies with which
// edges arrive at each block and with which each block ends, or nil where no path leads.
func (c *counter) solve(first *block, event int, start tally) (ins, outs []*tally, ok bool) {
	blocks := c.function.blocks
	ins, outs = make([]*tally, len(blocks)), make([]*tally, len(blocks))
	isStale := make([]bool, len(blocks))
	run := func(b *block, event int, t tally) bool {
		c.apply(&t, b.events[event:])
		outs[b.index] = outs[b.index].or(&t)
		for _, e := range b.out {
			arriving := t
			if e.fastPath != nil {
				arriving.add(*e.fastPath)
			}
			before := ins[e.to.index]
			if after := before.or(&arriving); before == nil || !after.equal(before) {
				ins[e.to.index], isStale[e.to.index] = after, true
			}
		}
		c.work += (1 + len(b.out) + len(b.events)) * (2 + len(t.counts))
		return len(t.counts)+len(t.deferred) <= maxCounts && !c.Exhausted()
	}
	ok = run(first, event, start)
	for pass := 0; ok && slices.Contains(isStale, true); pass++ {
		ok = pass < maxPasses
		for i := 0; ok && i < len(blocks); i++ {
			if isStale[i] {
				isStale[i] = false
				ok = run(blocks[i], 0, *ins[i])
			}
		}
	}
	return ins, outs, ok
}

func (c *counter) apply(t *tally, events []event) {
	for _, e := range events {
		if len(t.counts) > maxCounts {
			return
		}
		if e.call == nil {
			t.add(e.change)
			continue
		}
		effect := c.callEffects[e.call]
		if effect == nil {
			effect = c.callEffect(e.step, e.call)
			c.callEffects[e.call], c.isOpen = effect, c.isOpen || effect.isOpen
		}
		t.expose(effect.exposure)
		t.add(effect.counts...)
		t.deferred = t.deferred.plusAll(effect.deferred)
		if effect == runsDeferredEffect {
			t.counts, t.deferred = t.counts.plusAll(t.deferred), nil
		}
	}
}

var (
	signalEffect       = &effect{exposure: signalled}
	runsDeferredEffect = &effect{}
)

// staticCallee returns the function that p calls, if the code alone tells, or nil.
func (a *Analyzer) staticCallee(p *point) *function {
	if p.target.symbol.kind != constant {
		return nil
	}
	return a.functionAt(uint64(p.target.offset))
}

// callEffect returns the effect of the call p, in the caller's names.
func (c *counter) callEffect(step uint32, p *point) *effect {
	callee := c.staticCallee(p)
	switch {
	case callee == nil:
		return c.dynamicEffect(step, p)
	case callee.role == signals:
		return signalEffect
	case callee.role == triesLock:
		return &effect{counts: counts{tried(lock{p.inputs[0], Exclusive}, p.pc)}}
	case callee.role == triesRLock:
		return &effect{counts: counts{tried(lock{p.inputs[0], Shared}, p.pc)}}
	case callee.role == runsDeferred:
		return runsDeferredEffect
	case callee.role == defersClosure || callee.role == defersRecord:
		return c.deferEffect(step, p, callee.role)
	case p.isJump || p.inputs[closureInput].symbol.kind == entrySP:
		// A wrapper or a deferred closure costs no depth. An Unlock would otherwise be lost sooner than its Lock.
		return c.follow(step, p, callee, c.depth)
	default:
		return c.follow(step, p, callee, c.depth-1)
	}
}

// dynamicEffect returns the effect of a call through an interface or a function value.
func (c *counter) dynamicEffect(step uint32, p *point) *effect {
	if callee := c.constantClosure(p); callee != nil {
		return c.follow(step, p, callee, c.depth)
	}
	if c.scope == nil {
		return openEffect
	}
	callee := c.scope.stack().callee(c.scope, p)
	if callee == nil {
		return openEffect
	}
	// The target was read now, and may have been another at the time of the call.
	e := *c.follow(step, p, callee, callDepth-1)
	e.expose(calledOut)
	return &e
}

// constantClosure returns the function of a closure that captures nothing, if p calls one, or nil.
func (c *counter) constantClosure(p *point) *function {
	closure := p.inputs[closureInput]
	if closure.symbol.kind != constant {
		return nil
	}
	if target, _ := c.terms.load(closure); target != p.target {
		return nil
	}
	entry, _ := c.word(uint64(closure.offset))
	return c.functionAt(entry)
}

// deferEffect returns the effect of a defer statement whose call the runtime will make.
func (c *counter) deferEffect(step uint32, p *point, r role) *effect {
	closure, ok := p.inputs[0], true
	if r == defersRecord {
		closure, ok = p.slots.get(closure.offset + deferredClosureOffset)
	}
	call := &point{pc: p.pc, slots: p.slots}
	for i := range call.inputs {
		call.inputs[i] = symbolic(unknown, i, step)
	}
	call.inputs[closureInput] = closure
	if ok {
		call.target, ok = c.terms.translate(c.closureCode(), call)
	}
	if !ok {
		return openEffect
	}
	if callee := c.staticCallee(call); callee != nil && !callee.role.isSearched() {
		return noEffect
	}
	e := c.callEffect(step, call)
	return &effect{deferred: e.counts, exposure: e.exposure, isOpen: e.isOpen}
}

// closureCode returns the value that a closure has for the address of its own code.
func (a *Analyzer) closureCode() value {
	code, _ := a.terms.load(symbolic(argument, closureInput, 0))
	return code
}

// follow returns the effect of the call p of callee, in the caller's names.
func (c *counter) follow(step uint32, p *point, callee *function, depth int) *effect {
	if callee.role == lockMethod {
		depth = callDepth
	}
	switch {
	case !callee.role.isSearched():
		return noEffect
	case depth < 0 || c.nesting >= maxNesting:
		return unknownEffect
	}
	c.nesting++
	defer func() { c.nesting-- }()

	e := c.effectOf(callee, depth)
	var inner scope
	if c.scope != nil {
		inner = &callScope{caller: c.scope, call: p, callee: callee}
		if e.isOpen && c.scope.stack().mayFollow() {
			e = c.newCounter(callee, depth, inner).whole()
		}
	}

	out := &effect{exposure: min(e.exposure, calledOut), isOpen: e.isOpen}
	for _, count := range e.counts {
		addr, ok := c.terms.translate(count.addr, p)
		if !ok && inner != nil {
			var n uint64
			n, ok = inner.stack().evaluate(inner, count.addr)
			addr = value{offset: int64(n)}
		}
		if !ok && count.isGuess {
			continue
		}
		if !ok {
			// All such locks get one name, so that an acquisition cancels a release under another name.
			addr = symbolic(unknown, namelessLock, step)
		}
		count.addr, count.site = addr, p.pc
		out.add(count)
	}
	return out
}
