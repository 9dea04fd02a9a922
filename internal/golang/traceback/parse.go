// Package traceback reads the text in which the Go runtime prints goroutines.
//
// An entry is a header, two lines for each call, and the go statement that started it:
//
//	goroutine 7 [chan receive, 2 minutes]:
//	main.wait(0xc000012345)
//		/src/main.go:12 +0x1d
//	created by main.main in goroutine 1
//		/src/main.go:30 +0x5a
//
// A traceback can have millions of entries, nearly all alike, and a log may put other lines among
// them. So a [Parser] takes one line at a time, and allocates nothing for an entry like an earlier one:
//
//  1. A header opens an entry. Its text after the id is parsed only if it is new (header.go).
//  2. A line that looks like a call is held back, and counts once a position follows it. The pair is
//     added to the entry's key, without the arguments and the offset, which vary between equal stacks.
//  3. The go statement, an empty line or the next header closes the entry. Its key is interned, and
//     only a new key is split into frames.
//  4. [Goroutine.Task] decides from the state and the innermost frame whether the task is mounted and
//     pinned (classify.go), and what it waits for (wait.go).
package traceback

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	// maxCachedBytes bounds the text of the stacks that a Parser remembers.
	maxCachedBytes = 64 << 20
	// maxStackText bounds the text of one stack. The runtime prints 100 frames.
	maxStackText = 4 << 20
)

// A Goroutine is one entry of a traceback.
type Goroutine struct {
	Header
	*Trace
	// Parent is the id of the goroutine that started it, or zero.
	Parent uint64
	// Lock is the address of the lock that it waits for, or zero if the arguments of its calls do not tell.
	Lock uint64
	// Digest changes with the text of the stack, arguments included.
	Digest uint64
}

// A Trace is a stack, without the frames that only a crash shows. Goroutines
// with equal ones share it.
type Trace struct {
	Stack     events.Stack
	CreatedBy events.Frame
	// Note says why the stack is missing or incomplete.
	Note string
	// System marks the runtime's own goroutines, which only a crash shows.
	System bool
	// Whole says that the text went on to the goroutine's first frame.
	Whole bool
}

// A Parser takes a traceback a line at a time.
type Parser struct {
	// Found is called with each goroutine, which is valid during the call.
	Found func(*Goroutine)
	// Digests asks for [Goroutine.Digest].
	Digests bool
	// Classifier gives frames their kinds. The zero value suits a traceback of an unknown program.
	Classifier goframe.Classifier
	// Distinct is the size of the text of the stacks that were new.
	Distinct int

	open    bool
	current Goroutine
	// isTitled says that a title of goleak's has opened the entry, and that a header may yet repeat it.
	isTitled bool
	// key holds the frames so far without arguments and offsets, two lines each.
	key      []byte
	function []byte // a line that is a call if a position follows it
	digest   maphash.Hash

	headers snapshot.Stacks[Header] // by their text, without the id
	traces  snapshot.Stacks[*Trace] // by key
}

// Line takes the next line, without its end. It reports whether that is part of a traceback.
func (p *Parser) Line(line []byte) bool {
	if id, rest, ok := cutHeader(line); ok {
		if p.isTitled && len(p.key) == 0 && id == p.current.ID {
			p.open = false
		}
		p.isTitled = false
		p.Flush()
		p.headers.MaxBytes, p.traces.MaxBytes = maxCachedBytes, maxCachedBytes
		p.open, p.current.Header = true, p.headers.Intern(rest[max(bytes.IndexByte(rest, '['), 0):], parseHeader)
		p.current.ID, p.current.Crash, p.current.Parent = id, hasPrefix(rest, crashMark), 0
		p.current.Lock, p.key, p.function = 0, p.key[:0], p.function[:0]
		p.digest.Reset()
		return true
	}
	if !p.open {
		return false
	}
	if p.Digests {
		_, _ = p.digest.Write(line)
	}
	if position, ok := parsePosition(line); ok && len(p.function) > 0 {
		p.addFrame(position)
		return true
	}
	switch function, ok := parseCall(line); {
	case ok:
		p.function = append(p.function[:0], function...)
		if rest := line[len(function):]; hasPrefix(rest, inGoroutine) {
			p.current.Parent, _ = cutID(rest[len(inGoroutine):])
		} else if p.current.semaphore != 0 && p.current.Lock == 0 {
			p.current.Lock = lockIn(function, rest, p.current.semaphore)
		}
	case hasSuffix(line, " frames elided..."):
		p.function = append(p.function[:0], elided...)
		p.addFrame(nil)
	case len(line) == 0:
		p.Flush()
	default:
		return false
	}
	return true
}

// addFrame adds the call that was held back to the key.
func (p *Parser) addFrame(position []byte) {
	if len(p.key) < maxStackText {
		p.key = append(append(p.key, p.function...), '\n')
		p.key = append(append(p.key, position...), '\n')
	}
	if hasPrefix(p.function, createdBy) {
		p.Flush() // what may follow are the stacks of its ancestors
	}
	p.function = p.function[:0]
}

// Flush ends the current goroutine, as the end of the text does.
func (p *Parser) Flush() {
	if !p.open {
		return
	}
	p.open = false
	p.current.Trace = p.traces.Intern(p.key, p.newTrace)
	p.Distinct = p.headers.TotalBytes() + p.traces.TotalBytes()
	if p.Digests {
		p.current.Digest = p.digest.Sum64()
	}
	p.Found(&p.current)
}

const createdBy, inGoroutine, elided = "created by ", " in goroutine ", "..."

// parseCall returns the function of "main.f(0x1, {0x2, 0x3})", or "created by
// main.g" of "created by main.g in goroutine 1".
func parseCall(line []byte) ([]byte, bool) {
	if hasPrefix(line, createdBy) {
		if end := bytes.IndexByte(line[len(createdBy):], ' '); end >= 0 {
			line = line[:len(createdBy)+end]
		}
		return line, true
	}
	if len(line) == 0 || line[len(line)-1] != ')' {
		return nil, false
	}
	open := bytes.LastIndexByte(line, '(')
	return line[:max(open, 0)], open > 0 && bytes.IndexByte(line[:open], ' ') < 0
}

// parsePosition returns "/src/a.go:12" of "\t/src/a.go:12 +0x1d". A log may have
// turned the tab into spaces or syslog's escape, or dropped it.
func parsePosition(line []byte) ([]byte, bool) {
	if len(line) == 0 || line[len(line)-1] == ')' || hasPrefix(line, createdBy) {
		return nil, false
	}
	position := line
	for len(position) > 0 && position[0] <= ' ' {
		position = position[1:]
	}
	if hasPrefix(position, "#011") {
		position = position[len("#011"):]
	}
	colon := bytes.LastIndexByte(position, ':')
	end := colon + 1
	for end < len(position) && '0' <= position[end] && position[end] <= '9' {
		end++
	}
	if colon < 0 || end == colon+1 || (end < len(position) && position[end] != ' ') {
		return nil, false
	}
	file := position[:colon]
	isIndented := len(position) < len(line)
	return position[:end], isIndented ||
		((hasSuffix(file, ".go") || hasSuffix(file, ".s")) && !bytes.Contains(file, []byte(": ")))
}

// newTrace decodes the key of an entry.
func (p *Parser) newTrace(frames string) *Trace {
	t := new(Trace)
	if len(frames) >= maxStackText {
		t.Note = "the outer frames are left out: the stack is too deep"
	}
	var all events.Stack
	for frames != "" {
		var function, position string
		function, frames, _ = strings.Cut(frames, "\n")
		position, frames, _ = strings.Cut(frames, "\n")
		colon := strings.LastIndexByte(position, ':')
		line, _ := strconv.Atoi(position[colon+1:])
		frame := events.Frame{Function: function, File: position[:max(colon, 0)], Line: line}
		switch creator, isCreator := strings.CutPrefix(function, createdBy); {
		case function == elided:
			t.Note = "the runtime left out frames of this deep stack"
		case isCreator:
			t.Whole = true
			if goframe.IsShown(creator) {
				frame.Function = creator
				frame.Kind = p.Classifier.Kind(frame)
				frame.Function = goframe.Unescape(creator)
				t.CreatedBy = frame
			}
		default:
			all = append(all, frame)
			t.Whole = function == "main.main" || function == "runtime.goexit"
		}
	}
	isOutsideRuntime := func(f events.Frame) bool { return !goframe.IsRuntime(f.Function) }
	t.System = len(all) > 0 && t.Whole && !slices.ContainsFunc(all, isOutsideRuntime)
	t.Stack = slices.DeleteFunc(slices.Clone(all), isHidden)
	if len(t.Stack) == 0 {
		t.Stack = all
	}
	p.Classifier.Classify(t.Stack)
	if all == nil {
		t.Note = "no stack: the runtime printed none, as for a task that runs during a crash"
	}
	return t
}

// isHidden reports whether the runtime prints a frame only in a crash.
func isHidden(f events.Frame) bool {
	name := strings.TrimRight(f.Function, "0123456789")
	isWrapper := f.File == "<autogenerated>" || strings.HasSuffix(name, ".gowrap") || strings.HasSuffix(name, ".deferwrap")
	return isWrapper || (f.Function != "panic" && !goframe.IsShown(f.Function))
}

// These spare the conversion that package bytes would need, for each of millions of lines.

func hasPrefix(b []byte, s string) bool { return len(b) >= len(s) && string(b[:len(s)]) == s }
func hasSuffix(b []byte, s string) bool { return len(b) >= len(s) && string(b[len(b)-len(s):]) == s }
