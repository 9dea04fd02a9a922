package flow

import (
	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxCodeSize bounds one function.
	maxCodeSize = 256 << 10
	// maxWork bounds the steps that one Analyzer decodes and interprets, which is some seconds' worth.
	maxWork = 60_000_000
	// maxKept bounds the steps, values and counts that one Analyzer keeps, each of about 24 bytes.
	maxKept = 6_000_000
)

// A Program gives the code and the memory of a process.
type Program interface {
	// FuncAt returns the function that holds pc.
	FuncAt(pc uint64) (Func, bool)
	// Read returns n bytes at addr, or nil.
	Read(addr uint64, n int) []byte
}

// A Func is an entry of a program's function table.
type Func struct {
	Name       string
	Entry, End uint64
	// ArgumentsSize is the part of the caller's frame that the function may write to.
	ArgumentsSize int64
}

// An Analyzer remembers what it has learnt of one program's code. It is not safe for concurrent use.
type Analyzer struct {
	program Program
	arch    *machine.Arch
	terms   terms

	functions map[uint64]*function // by any pc that was asked for; nil if that is not Go code
	effects   map[effectKey]*effect
	nesting   int // of the calls that are being followed

	work, kept int
}

// NewAnalyzer returns an Analyzer for a program of the given instruction set.
func NewAnalyzer(program Program, arch *machine.Arch) *Analyzer {
	return &Analyzer{
		program: program, arch: arch, terms: terms{ids: map[term]symbol{}},
		functions: map[uint64]*function{}, effects: map[effectKey]*effect{},
	}
}

// Exhausted reports whether a has reached its bounds. It then finds no more holds.
func (a *Analyzer) Exhausted() bool { return a.work > maxWork || a.kept+len(a.terms.list) > maxKept }

// Renew allows a as much work as a new Analyzer. It reports false if a is exhausted, and has to be replaced.
func (a *Analyzer) Renew() bool {
	if a.Exhausted() {
		return false
	}
	a.work = 0
	return true
}

// A function is a Func, and what is known of its code.
type function struct {
	Func
	role role

	// analysed says that the fields below are set. If the code could not be understood there are no blocks.
	analysed bool
	steps    []machine.Step
	// blocks is in reverse postorder: the entry is first, and an edge that does not go forward closes a loop.
	blocks []*block
	calls  map[uint32]*point // by step
	// results has what the function returns in each register of [machine.Arch.Inputs].
	results   [machine.NumInputs]value
	positions map[framePC]*position
}

// functionAt returns the function that holds pc, or nil.
func (a *Analyzer) functionAt(pc uint64) *function {
	f, ok := a.functions[pc]
	if ok {
		return f
	}
	if entry, ok := a.program.FuncAt(pc); ok {
		if f = a.functions[entry.Entry]; f == nil {
			f = &function{Func: entry, role: roleOf(entry.Name)}
			a.functions[entry.Entry] = f
		}
	}
	a.functions[pc] = f
	a.kept++
	return f
}

// calleeOf returns the function that a step calls by its address, or nil.
func (a *Analyzer) calleeOf(step *machine.Step) *function {
	if target, ok := step.Constant(); ok && step.Op == machine.Call {
		return a.functionAt(target)
	}
	return nil
}

// analyse finds the blocks and values of f, once, and reports whether its code was understood.
func (a *Analyzer) analyse(f *function) bool {
	if !f.analysed && !a.Exhausted() && f.End-f.Entry <= maxCodeSize {
		f.analysed = true
		f.steps, _ = a.arch.Decode(a.program.Read(f.Entry, int(f.End-f.Entry)), f.Entry)
		a.work += int(f.End - f.Entry)
		a.kept += len(f.steps)
		if len(f.steps) == 0 || !a.findBlocks(f) || !a.findEvents(f) {
			f.steps, f.blocks = nil, nil
		}
	}
	return f.blocks != nil
}

// word returns the word at addr.
func (a *Analyzer) word(addr uint64) (uint64, bool) {
	data := a.program.Read(addr, machine.WordSize)
	if len(data) < machine.WordSize {
		return 0, false
	}
	return order.Uint64(data), true
}
