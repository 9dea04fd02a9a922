package events

import (
	"cmp"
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
	base := func(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
	if position := base(f.Position()); position != "" {
		return base(f.Function) + " (" + position + ")"
	}
	return cmp.Or(base(f.Function), "an unknown place")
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
