package events

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Frame is one call in a stack. An inlined call has a frame of its own.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Kind is set by whatever read the stack.
	Kind FrameKind `json:"kind,omitempty"`
	// Monitors counts the monitors that the frame holds, without one that it waits to enter.
	Monitors int `json:"monitors,omitempty"`
}

// A FrameKind says whose code a frame runs.
type FrameKind string

// The kinds of frame.
const (
	AppFrame     FrameKind = "app"     // the program's own code
	LibraryFrame FrameKind = "library" // one of its dependencies
	RuntimeFrame FrameKind = "runtime" // the runtime or its standard library, such as the JDK
)

// String returns the frame without directories, to be read in a sentence:
// "store.Load (config.go:40)".
func (f Frame) String() string {
	name, position := shortName(f.Function), f.Position()
	if position == "" {
		return cmp.Or(name, "an unknown place")
	}
	return name + " (" + position[strings.LastIndexAny(position, `/\`)+1:] + ")"
}

// shortName returns a function without the folders of its package. A version alone names no package, so
// "github.com/jackc/pgx/v5.Connect" gives "pgx.Connect". Modules have such a suffix only from
// v2 on, so "k8s.io/api/core/v1.Resource" has a real folder, and gives "core/v1.Resource".
func shortName(function string) string {
	before, after, ok := strings.CutLast(function, "/")
	if !ok {
		return function
	}
	name := strings.ReplaceAll(after, "%2e", ".") // as an older vtdiag stored it
	pkg, _, _ := strings.Cut(name, ".")
	digits, hasV := strings.CutPrefix(pkg, "v")
	major, err := strconv.Atoi(digits)
	parent := path.Base(before)
	switch {
	case !hasV || err != nil:
		return name
	case major < 2:
		return parent + "/" + name
	default:
		return parent + name[len(pkg):]
	}
}

// Position returns "/src/config.go:40", or as much of it as is known. A JVM's
// recording has no files, and a native method no line.
func (f Frame) Position() string {
	switch {
	case f.Line == 0:
		return f.File
	case f.File == "":
		return "line " + strconv.Itoa(f.Line)
	default:
		return f.File + ":" + strconv.Itoa(f.Line)
	}
}

// A Stack lists a task's frames, innermost first. Tasks with equal stacks may
// share one, so treat it as read-only.
type Stack []Frame

// Site returns the frame that the task's owner would edit, which is the innermost [AppFrame].
//
// A task such as "go cmd.Wait()" has none. Its site is the first of these that exists: creator, the
// go statement, if that is the application's; the innermost [LibraryFrame]; creator, if that is a
// library's; and the outermost frame.
func (s Stack) Site(creator Frame) Frame {
	for _, kind := range [...]FrameKind{AppFrame, LibraryFrame} {
		if i := slices.IndexFunc(s, func(f Frame) bool { return f.Kind == kind }); i >= 0 {
			return s[i]
		}
		if creator.Kind == kind {
			return creator
		}
	}
	if len(s) == 0 {
		return creator
	}
	return s[len(s)-1]
}

// Via returns the function by which the application entered the library that the task is in, or "".
// That is the outermost [LibraryFrame] that is further in than every [AppFrame].
func (s Stack) Via() string {
	via := ""
	for _, f := range s {
		if f.Kind == AppFrame {
			break
		}
		if f.Kind == LibraryFrame {
			via = f.Function
		}
	}
	return via
}

// Callee returns the function that site calls, such as "os.Open", or "".
func (s Stack) Callee(site Frame) string {
	if i := slices.Index(s, site); i >= 0 {
		s = s[:i]
	}
	if len(s) == 0 {
		return ""
	}
	return s[len(s)-1].Function
}
