//go:build linux

package flow

import (
	"debug/elf"
	"debug/gosym"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// An executable is the Program of a file, which need not be for this machine.
type executable struct {
	*gosym.Table
	file *elf.File
}

// crossCompile builds the test target for an instruction set.
func crossCompile(t *testing.T, toolchain testtarget.Toolchain, arch string) executable {
	t.Helper()
	path := filepath.Join(t.TempDir(), "target")
	build := testtarget.GoCommand(t, testtarget.Options{Toolchain: toolchain, NoCgo: true}, "build", "-o", path)
	build.Env = append(build.Env, "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	functions, err := file.Section(".gopclntab").Data()
	if err != nil {
		t.Fatal(err)
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(functions, file.Section(".text").Addr))
	if err != nil {
		t.Fatal(err)
	}
	return executable{table, file}
}

func (e executable) FuncAt(pc uint64) (Func, bool) {
	f := e.PCToFunc(pc)
	if f == nil {
		return Func{}, false
	}
	return Func{Name: f.Name, Entry: f.Entry, End: f.End}, true
}

func (e executable) Read(addr uint64, n int) []byte {
	data := make([]byte, n)
	for _, segment := range e.file.Progs {
		if _, err := segment.ReadAt(data, int64(addr-segment.Vaddr)); err == nil && segment.Type == elf.PT_LOAD {
			return data
		}
	}
	return nil
}

// stackInStay returns a stack on which the named function calls stay, or nil if it has no such call.
// Each slot holds what it would if the function had been given the address vault.
func stackInStay(a *Analyzer, f *function, vault uint64) *Stack {
	const frameSize = 16 << 10
	s := &Stack{SP: 1 << 40, Data: make([]byte, 2*frameSize), Parked: true}
	for _, call := range f.calls {
		if callee := a.staticCallee(call); callee == nil || callee.Name != "main.stay" {
			continue
		}
		s.Frames = []Frame{{PC: call.pc, EntrySP: s.SP + frameSize}}
		for _, slot := range call.slots {
			if slot.value.symbol == (symbol{kind: argument}) {
				order.PutUint64(s.Data[frameSize+slot.offset:], vault+uint64(slot.value.offset))
			}
		}
		return s
	}
	return nil
}

// The live tests of package golang cover only this machine's instruction set. These need no process.
func TestTheCodeOfEachInstructionSetIsUnderstood(t *testing.T) {
	for arch := range machine.Archs {
		toolchains := testtarget.Toolchains(t)
		// The oldest release and the host's differ most. Each further one costs a build of the standard library.
		toolchains = toolchains[:min(len(toolchains), 2)]
		for _, toolchain := range toolchains {
			t.Run(arch+" "+toolchain.Version, func(t *testing.T) {
				t.Parallel()
				program := crossCompile(t, toolchain, arch)
				a := NewAnalyzer(program, machine.Archs[arch])
				checkCases(t, a, program)
				checkEveryFunction(t, a, program)
			})
		}
	}
}

// checkCases checks those cases of the scenario "holders" that need no more than their own frame.
func checkCases(t *testing.T, a *Analyzer, program executable) {
	const vault = 0xc000100000
	mutex := []Lock{{vault + 8, Exclusive}}
	for name, want := range map[string][]Lock{
		"holdPlainly": mutex, "holdWithDefer": mutex, "holdWithClosure": mutex, "holdWithDeferInLoop": mutex,
		"holdByWrapper": mutex, "holdInSwitch": mutex, "holdByTrying": mutex, "holdAgain": mutex,
		"holdForGood": mutex, "holdWithLargeFrame": mutex,
		"holdNeighbour": {{vault + 16, Exclusive}},
		"holdAsWriter":  {{vault + 24, Exclusive}},
		"holdAsReader":  {{vault + 24, Shared}},

		"pretendReleased": nil, "pretendByWrapper": nil, "pretendByDeferredUnlock": nil, "pretendByGo": nil,
		"pretendByChannel": nil, "pretendHandedOn": nil, "pretendUntaken": nil, "pretendByFailedTry": nil,
		"pretendByAlias": nil, "pretendAsUnlocker": nil,
	} {
		f := a.functionAt(program.LookupFunc("main." + name).Entry)
		a.analyse(f)
		s := stackInStay(a, f, vault)
		if s == nil {
			t.Errorf("%s is not seen to call stay", name)
			continue
		}
		var got []Lock
		for _, hold := range a.Holds(s) {
			got = append(got, hold.Lock)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s holds %x, want %x", name, got, want)
		}
	}
}

// checkEveryFunction checks what is true of all that the compiler makes: the flow settles, each slow path
// has a way around it, and a function returns with the stack pointer that it was called with.
func checkEveryFunction(t *testing.T, a *Analyzer, program executable) {
	allSlowPaths := 0
	for _, entry := range program.Funcs {
		f := a.functionAt(entry.Entry)
		if file, _, _ := program.PCToLine(entry.Entry); !f.role.isSearched() || !strings.HasSuffix(file, ".go") {
			continue
		}
		if !a.analyse(f) {
			t.Errorf("%s is not understood", f.Name)
			continue
		}
		slowPaths, fastPaths := 0, 0
		ins := a.findValues(f)
		for _, b := range f.blocks {
			s := *ins[b.index]
			for i := b.start; i < b.end; i++ {
				a.interpret(f, &s, i)
				if _, ok := a.slowPathAt(f, i); ok {
					slowPaths++
				}
			}
			if slices.ContainsFunc(b.out, func(e *edge) bool { return e.fastPath != nil }) {
				fastPaths++
			}
			if sp := s.regs[a.arch.SP]; b.returns && sp != symbolic(entrySP, 0, 0) {
				t.Errorf("%s returns with the stack pointer %v", f.Name, sp)
			}
		}
		if slowPaths != fastPaths {
			t.Errorf("%s has %d slow paths, and %d fast ones", f.Name, slowPaths, fastPaths)
		}
		allSlowPaths += slowPaths
	}
	if allSlowPaths < 100 {
		t.Errorf("only %d slow paths were found", allSlowPaths)
	}
}
