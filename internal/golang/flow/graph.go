package flow

import (
	"cmp"
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxBlocks and maxEdges bound one function.
	maxBlocks = 8192
	maxEdges  = 4 * maxBlocks
	// maxTableSize bounds the entries of one jump table.
	maxTableSize = 2048
	// tableSetup is how many steps before its jump the address of a table is looked for.
	tableSetup = 6
	// maxNearby bounds the steps between the atomic instruction of an inlined method and its slow path.
	maxNearby = 32
)

// A block is a run of steps that is entered only at its start, and left only at its end.
type block struct {
	index      int // in function.blocks
	start, end uint32
	in, out    []*edge
	// returns says that the block leaves the function, with a return or a jump to another.
	returns bool
	events  []event
}

// An edge is a way from one block to the next.
type edge struct {
	id       uint32
	from, to *block
	// fastPath is what an inlined method has done if it takes this edge and so avoids its slow path, or nil.
	fastPath *count
}

// stepAt returns the first step at or after pc.
func (f *function) stepAt(pc uint64) uint32 {
	i, _ := slices.BinarySearchFunc(f.steps, pc, func(s machine.Step, pc uint64) int { return cmp.Compare(s.PC, pc) })
	return uint32(i)
}

func (f *function) contains(pc uint64) bool { return f.Entry <= pc && pc < f.End }

// An exit says where control goes after a step that ends a block.
type exit struct {
	to      []uint32
	returns bool
}

// findBlocks sets f.blocks to those that can be reached, and reports whether they are within the bounds.
func (a *Analyzer) findBlocks(f *function) bool {
	exits, isStart := a.findExits(f), make([]bool, len(f.steps)+1)
	for i, exit := range exits {
		isStart[i+1] = true
		for _, to := range exit.to {
			isStart[to] = true
		}
	}

	byStart, edges := map[uint32]*block{}, uint32(0)
	var visit func(start uint32) *block
	visit = func(start uint32) *block {
		b := &block{start: start, end: start + 1}
		byStart[start] = b
		for int(b.end) < len(f.steps) && !isStart[b.end] {
			b.end++
		}
		next, ok := exits[b.end-1]
		if !ok {
			next.to = []uint32{b.end}
		}
		b.returns = next.returns
		for _, to := range next.to {
			if int(to) == len(f.steps) || len(byStart) > maxBlocks || edges > maxEdges {
				continue
			}
			e := &edge{id: edges, from: b, to: byStart[to]}
			edges++
			if e.to == nil {
				e.to = visit(to)
			}
			b.out, e.to.in = append(b.out, e), append(e.to.in, e)
		}
		f.blocks = append(f.blocks, b)
		return b
	}
	visit(0)
	slices.Reverse(f.blocks)
	for i, b := range f.blocks {
		b.index = i
	}
	for _, b := range f.blocks {
		slices.SortStableFunc(b.in, func(x, y *edge) int { return cmp.Compare(x.from.index, y.from.index) })
	}
	a.kept += 4*len(f.blocks) + 2*int(edges)
	return len(byStart) <= maxBlocks && edges <= maxEdges && !a.Exhausted()
}

func (a *Analyzer) findExits(f *function) map[uint32]exit {
	exits, tables := map[uint32]exit{}, map[uint64][]uint32{}
	for n := range f.steps {
		i, step := uint32(n), &f.steps[n]
		target, isDirect := step.Constant()
		switch step.Op {
		case machine.Return:
			exits[i] = exit{returns: true}
		case machine.Trap:
			exits[i] = exit{}
		case machine.Call:
			if callee := a.calleeOf(step); callee != nil && (callee.role == neverReturns || callee.role == unwinds) {
				exits[i] = exit{}
			}
		case machine.Branch:
			if f.contains(target) {
				exits[i] = exit{to: []uint32{i + 1, f.stepAt(target)}}
			}
		case machine.Jump:
			if isDirect && f.contains(target) {
				exits[i] = exit{to: []uint32{f.stepAt(target)}}
			} else if table, ok := a.jumpTable(f, i); ok {
				tables[table] = append(tables[table], i)
			} else {
				exits[i] = exit{returns: true}
			}
		default:
		}
	}
	for table, jumps := range tables {
		targets := a.readTable(f, table, tables)
		for _, i := range jumps {
			exits[i] = exit{to: targets}
			a.work += len(targets)
		}
	}
	return exits
}

// jumpTable returns the address of the table of a switch statement that a jump goes through.
// The compiler loads that address just before.
func (a *Analyzer) jumpTable(f *function, jump uint32) (uint64, bool) {
	s := a.entryState()
	for i := jump - min(jump, tableSetup); i < jump; i++ {
		a.interpret(f, s, i)
	}
	target := a.operand(s, f.steps[jump].Operand, jump).symbol
	if target.kind != load {
		return 0, false
	}
	entry := a.terms.list[target.at]
	isIndexed := entry.base.kind == sum && a.terms.list[entry.base.at].base.kind == constant
	return uint64(entry.n), isIndexed
}

// readTable returns the targets of a jump table. Its length is not recorded,
// so it is taken to end where the next one starts, or at a word that points elsewhere.
func (a *Analyzer) readTable(f *function, table uint64, all map[uint64][]uint32) (targets []uint32) {
	for i := uint64(0); i < maxTableSize && !a.Exhausted(); i++ {
		addr := table + i*machine.WordSize
		target, _ := a.word(addr)
		a.work += readCost
		if !f.contains(target) || (i > 0 && all[addr] != nil) {
			break
		}
		targets = append(targets, f.stepAt(target))
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// slowPathNear returns the call of a slow path that comes soon after step i, with no other call or atomic step
// before it. Only if branches is set may the way there be one of several.
func (a *Analyzer) slowPathNear(f *function, i uint32, branches bool) (call uint32, ok bool) {
	pending := []uint32{i}
	for n := 0; n < 2*maxNearby && len(pending) > 0; n++ {
		i, pending = pending[0], pending[1:]
		if int(i) >= len(f.steps) {
			continue
		}
		step := &f.steps[i]
		target, isDirect := step.Constant()
		isLocal := isDirect && f.contains(target)
		switch step.Op {
		case machine.Call:
			if callee := a.calleeOf(step); callee != nil && callee.role >= slowLock {
				return i, true
			}
		case machine.Jump:
			if isLocal {
				pending = append(pending, f.stepAt(target))
			}
		case machine.Branch:
			if isLocal && branches {
				pending = append(pending, i+1, f.stepAt(target))
			}
		case machine.Atomic, machine.Swap, machine.Return, machine.Trap:
		default:
			pending = append(pending, i+1)
		}
	}
	return 0, false
}
