// Package threaddump reads what a JVM says of its threads: the output of Thread.print and jstack,
// both formats of Thread.dump_to_file, Spring's Actuator, and the log of -Djdk.tracePinnedThreads.
//
// Each format's parser makes a [Thread] of each entry. [All] groups those, and locks.go finds who waits for whom.
package threaddump

import (
	"bytes"
	"slices"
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

	cause java.Cause
	// hidden has the depths of the frames that Stack leaves out, in order.
	hidden []int
	// initializers has the frames that initialize a class.
	initializers []events.Frame
}

// initializer ends the name of a class's static initializer.
const initializer = ".<clinit>"

// monitorsMark follows a frame that holds monitors in the log of pins, before their number.
const monitorsMark = " <== monitors:"

// frameAt returns the frame at a depth that counts hidden frames too, or zero if Stack lacks it.
func (t *Trace) frameAt(depth int) events.Frame {
	above, isHidden := slices.BinarySearch(t.hidden, depth)
	if isHidden || depth < 0 || depth-above >= len(t.Stack) {
		return events.Frame{}
	}
	return t.Stack[depth-above]
}

// A frameText gathers the frames of one stack, a line for each.
type frameText struct {
	text  []byte
	count int
}

func (f *frameText) add(frame []byte) {
	if len(f.text) < maxStackText {
		f.text = append(append(f.text, frame...), '\n')
	}
	f.count++
}

// depth returns that of the last frame.
func (f *frameText) depth() int { return max(f.count-1, 0) }

func (f *frameText) reset() { f.text, f.count = f.text[:0], 0 }

// isFrame reports whether text has the form "a.B.c(B.java:12)".
func isFrame(text []byte) bool {
	name, _, isCall := bytes.Cut(text, []byte("("))
	return isCall && text[len(text)-1] == ')' && bytes.IndexByte(name, ' ') < 0 && bytes.IndexByte(name, '.') > 0
}

// traces remembers stacks by their text.
type traces struct {
	snapshot.Stacks[*Trace]
	classifier javaframe.Classifier
}

// learn takes a frame, which may show the main class if its thread is not virtual.
func (t *traces) learn(frame []byte, isVirtual bool) {
	if !isVirtual && bytes.Contains(frame, []byte(".main(")) {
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
	for depth, text := range frames {
		frame := t.parseFrame(text)
		if java.IsHidden(frame.Function) {
			trace.hidden = append(trace.hidden, depth)
			trace.Downcall = trace.Downcall || (trace.Stack == nil && strings.Contains(frame.Function, ".DowncallStub/"))
			continue
		}
		trace.Stack = append(trace.Stack, frame)
		if strings.HasSuffix(frame.Function, initializer) {
			trace.initializers = append(trace.initializers, frame)
		}
	}
	trace.cause = java.CauseOf(trace.Stack)
	return trace
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// parseFrame parses "loader/module/a.B.c(B.java:12)", or "a.B.c(module/B.java:12)".
func (t *traces) parseFrame(text string) events.Frame {
	text, count, _ := strings.Cut(text, monitorsMark)
	monitors, _ := strconv.Atoi(count) // Most frames have none.
	function, position, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	// The name of a hidden class has a slash too, before its address.
	name, _, _ := strings.Cut(function, "/0x")
	function = function[strings.LastIndexByte(name, '/')+1:]
	file, number, _ := strings.Cut(position[strings.LastIndexByte(position, '/')+1:], ":")
	line, _ := strconv.Atoi(number) // A native method has none.
	return events.Frame{Function: function, File: file, Line: line, Kind: t.classifier.Kind(function), Monitors: monitors}
}

// Release returns 21 for "21.0.10+7", 8 for "1.8.0", and zero for what is no version.
func Release(version string) int {
	version = strings.TrimPrefix(version, "1.")
	n, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	return n
}
