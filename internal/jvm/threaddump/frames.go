// Package threaddump reads what a JVM says of its threads: the output of
// Thread.print, and both formats of Thread.dump_to_file.
package threaddump

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/jvm/javaframe"
	"github.com/vtdiag/vtdiag/internal/snapshot"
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
	snapshot.Stacks[*Trace]
	classifier javaframe.Classifier
}

// learn takes a frame of a platform thread, which may show the main class.
func (t *traces) learn(frame []byte) {
	if bytes.Contains(frame, []byte(".main(")) {
		t.classifier.Learn(t.parseFrame(string(frame)).Function)
	}
}

// get returns the stack for text. If that is new, split cuts it into frames.
func (t *traces) get(text []byte, split func(string) []string) *Trace {
	t.MaxBytes = maxCachedBytes
	return t.Intern(text, func(text string) *Trace { return t.newTrace(split(text)) })
}

func (t *traces) newTrace(frames []string) *Trace {
	trace := new(Trace)
	for _, text := range frames {
		frame := t.parseFrame(text)
		if !java.IsHidden(frame.Function) {
			trace.Stack = append(trace.Stack, frame)
		} else if trace.Stack == nil && strings.Contains(frame.Function, ".DowncallStub/") {
			trace.Downcall = true
		}
	}
	return trace
}

// isWaitLine reports whether a line among the frames, without its indent, names what the thread waits for.
func isWaitLine(text []byte) bool {
	return bytes.HasPrefix(text, []byte("- waiting ")) || bytes.HasPrefix(text, []byte("- parking "))
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// parseFrame parses "loader/module/a.B.c(B.java:12)", or "a.B.c(module/B.java:12)".
func (t *traces) parseFrame(text string) events.Frame {
	function, position, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	// The name of a hidden class has a slash too, before its address.
	name, _, _ := strings.Cut(function, "/0x")
	function = function[strings.LastIndexByte(name, '/')+1:]
	file, number, _ := strings.Cut(position[strings.LastIndexByte(position, '/')+1:], ":")
	line, _ := strconv.Atoi(number) // A native method has none.
	return events.Frame{Function: function, File: file, Line: line, Kind: t.classifier.Kind(function)}
}

// Release returns 21 for "21.0.10+7", 8 for "1.8.0", and zero for what is no version.
func Release(version string) int {
	version = strings.TrimPrefix(version, "1.")
	n, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	return n
}
