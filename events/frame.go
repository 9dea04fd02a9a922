package events

import (
	"fmt"
	"slices"
	"strings"
)

// A Frame is one call in a stack. An inlined call has a frame of its own.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// String returns the frame without directories, to be read in a sentence:
// "store.Load (config.go:40)".
func (f Frame) String() string {
	base := func(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
	if f.File == "" {
		return base(f.Function)
	}
	return fmt.Sprintf("%s (%s:%d)", base(f.Function), base(f.File), f.Line)
}

// A Stack lists a task's frames, innermost first. Tasks with equal stacks may
// share one, so treat it as read-only.
type Stack []Frame

// Site returns the frame that the task's owner would edit: the innermost one
// outside the runtime, the standard library and generated glue.
//
// A task such as "go cmd.Wait()" has no such frame. Its site is then creator,
// the go statement, if that is the owner's code, and else its outermost frame.
func (s Stack) Site(creator Frame) Frame {
	for i, f := range s {
		if !f.inLibrary() && !s.isCgoClosure(i) {
			return f
		}
	}
	if len(s) == 0 || (creator.Function != "" && !creator.inLibrary()) {
		return creator
	}
	return s[len(s)-1]
}

// CFunction returns the C function that a cgo stub stands for.
func (f Frame) CFunction() (name string, ok bool) {
	if _, name, ok = strings.Cut(f.Function, "._Cfunc_"); ok {
		return name, true
	}
	// The stub of a call that also takes errno.
	_, name, ok = strings.Cut(f.Function, "._C2func_")
	return name, ok
}

// isCgoClosure reports whether frame i is the closure in which cgo wraps a
// call that passes pointers.
func (s Stack) isCgoClosure(i int) bool {
	if i == 0 || i+1 == len(s) {
		return false
	}
	_, callsC := s[i-1].CFunction()
	return callsC && s[i].Line == s[i+1].Line && strings.HasPrefix(s[i].Function, s[i+1].Function+".")
}

func (f Frame) inLibrary() bool {
	if _, ok := f.CFunction(); ok || strings.HasPrefix(f.Function, "_cgoexp_") {
		return true
	}
	if strings.HasPrefix(f.Function, "golang.org/x/sys/") || strings.HasPrefix(f.Function, "github.com/vtdiag/vtdiag/agent/task.") {
		return true
	}
	root, _, _ := strings.Cut(f.Function, "/")
	if len(root) == len(f.Function) {
		root, _, _ = strings.Cut(root, ".")
	}
	_, found := slices.BinarySearch(standardRoots, root)
	return found
}

// standardRoots holds, in order, the first path elements of the standard
// library. A missing dot does not identify them: "myapp/db" has none either.
// Tracebacks call runtime.gopanic "panic".
var standardRoots = strings.Fields(`
	archive arena bufio bytes cmp compress container context crypto database
	debug embed encoding errors expvar flag fmt go hash html image index
	internal io iter log maps math mime net os panic path plugin reflect regexp
	runtime simd slices sort strconv strings structs sync syscall testing text
	time unicode unique unsafe uuid vendor weak`)
