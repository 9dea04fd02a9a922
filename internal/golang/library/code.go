package library

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxCodeSize bounds a function that is decoded.
	maxCodeSize = 64 << 10
	// operationDepth is how many calls deep a function is searched for an operation on a semaphore.
	operationDepth = 2
	// decodeCost is how many steps can be run in the time that it takes to decode a byte.
	decodeCost = 10
)

// A code is a function of the program. It has no steps if it cannot be decoded, or if it
// is the standard library's or a semaphore's own.
type code struct {
	name       string
	entry, end uint64
	steps      []machine.Step
	// operates has the result of mayOperate for each depth.
	operates map[int]bool
}

func (f *code) contains(pc uint64) bool { return f.entry <= pc && pc < f.end }

// stepAt returns the first step at or after pc.
func (f *code) stepAt(pc uint64) int {
	i, _ := slices.BinarySearchFunc(f.steps, pc, func(s machine.Step, pc uint64) int { return cmp.Compare(s.PC, pc) })
	return i
}

// codeAt returns the function that holds pc. It has no name if there is none.
func (r *Reader) codeAt(pc uint64) *code {
	if f := r.codes[pc]; f != nil {
		return f
	}
	function, _ := r.binary.FuncAt(pc)
	name, entry, end := function.Name, function.Entry, function.End
	f := r.codes[entry]
	if f == nil {
		f = &code{name: name, entry: entry, end: end, operates: map[int]bool{}}
		isOpaque := name == "" || goframe.IsStandard(name) || strings.HasPrefix(name, weightedPackage)
		if !isOpaque && end-entry <= maxCodeSize && !r.isExhausted() {
			f.steps, _ = arch.Decode(r.view.Bytes(entry, int(end-entry)), entry)
			r.steps += decodeCost * int(end-entry)
		}
	}
	if name != "" {
		r.codes[pc] = f
	}
	r.codes[entry] = f
	return f
}

// mayOperate reports whether f is worth entering: it, or a function that it calls, has one of the operations,
// or a go or defer statement.
func (r *Reader) mayOperate(f *code, depth int) bool {
	may, ok := f.operates[depth]
	if ok || depth == 0 {
		return may
	}
	may = slices.ContainsFunc(f.steps, func(step machine.Step) bool {
		target, isDirect := step.Constant()
		if !isDirect || (step.Op != machine.Call && step.Op != machine.Jump) || f.contains(target) {
			return false
		}
		name := r.binary.Function(target)
		return slices.Contains(operations, name) || name == "runtime.deferreturn" || name == "runtime.newproc" ||
			(depth > 1 && r.mayOperate(r.codeAt(target), depth-1))
	})
	f.operates[depth] = may
	return may
}
