// Package threaddump reads what a JVM says of its threads: the output of
// Thread.print, and both formats of Thread.dump_to_file.
package threaddump

import (
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// maxCachedBytes bounds the text of the stacks that are remembered.
const maxCachedBytes = 64 << 20

// maxStackText bounds the text of one stack. The JVM prints 1,024 frames by default.
const maxStackText = 4 << 20

// A Trace is a stack. Threads with equal ones share it.
type Trace struct {
	Stack events.Stack
	// Downcall says that hidden frames at its top call a foreign function.
	Downcall bool
}

// traces remembers stacks by their text.
type traces struct {
	byText map[string]*Trace
	size   int
	total  int // of all that were ever new
}

// get returns the stack for text. frames splits that up, if it is new.
func (t *traces) get(text []byte, frames func(string) []string) *Trace {
	if trace := t.byText[string(text)]; trace != nil {
		return trace
	}
	if t.size += len(text); t.byText == nil || t.size > maxCachedBytes {
		t.byText, t.size = map[string]*Trace{}, len(text)
	}
	t.total += len(text)
	key, trace := string(text), new(Trace)
	for _, line := range frames(key) {
		frame := parseFrame(line)
		if !java.IsHidden(frame.Function) {
			trace.Stack = append(trace.Stack, frame)
		} else if trace.Stack == nil && strings.Contains(frame.Function, ".DowncallStub/") {
			trace.Downcall = true
		}
	}
	t.byText[key] = trace
	return trace
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// parseFrame parses "loader/module/a.B.c(B.java:12)", or "a.B.c(module/B.java:12)".
func parseFrame(text string) events.Frame {
	function, position, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	// The name of a hidden class has a slash too, before its address.
	name, _, _ := strings.Cut(function, "/0x")
	frame := events.Frame{Function: function[strings.LastIndexByte(name, '/')+1:], File: position[strings.LastIndexByte(position, '/')+1:]}
	if file, number, ok := strings.Cut(frame.File, ":"); ok {
		frame.File = file
		frame.Line, _ = strconv.Atoi(number)
	}
	return frame
}

// Release returns 21 for "21.0.10+7", 8 for "1.8.0", and zero for what is no version.
func Release(version string) int {
	version = strings.TrimPrefix(version, "1.")
	n, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	return n
}
