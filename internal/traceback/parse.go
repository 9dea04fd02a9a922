// Package traceback reads the text in which the Go runtime prints goroutines.
package traceback

import (
	"bytes"
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// maxCachedBytes bounds the text of the stacks that a Parser remembers.
const maxCachedBytes = 64 << 20

// A Goroutine is one entry of a traceback.
type Goroutine struct {
	dump.Task
	// Digest changes with the text of the stack, arguments included.
	Digest uint64
}

// A Parser takes a traceback a line at a time. Equal stacks are parsed once and shared.
type Parser struct {
	// Found is called with each goroutine.
	Found func(Goroutine)

	open   bool
	id     uint64
	header []byte // what stands between the brackets
	// key holds the frames so far without arguments and offsets, two lines each.
	key      []byte
	function []byte // a line that is a call if a position follows it
	digest   maphash.Hash

	tasks  map[string]*dump.Task // by key and header
	cached int
}

// Line takes the next line, without its end.
func (p *Parser) Line(line []byte) {
	if id, header, ok := parseHeader(line); ok {
		p.Flush()
		p.open, p.id, p.header = true, id, append(p.header[:0], header...)
		p.key, p.function = p.key[:0], p.function[:0]
		p.digest.Reset()
		return
	}
	if !p.open {
		return
	}
	_, _ = p.digest.Write(line)
	if position, ok := parsePosition(line); ok && len(p.function) > 0 {
		p.key = append(append(append(append(p.key, p.function...), '\n'), position...), '\n')
		p.function = p.function[:0]
	} else if function, ok := parseCall(line); ok {
		p.function = append(p.function[:0], function...)
	} else if len(line) == 0 {
		p.Flush()
	}
}

// Flush ends the current goroutine, as the end of the text does.
func (p *Parser) Flush() {
	if !p.open {
		return
	}
	p.open = false
	frames := len(p.key)
	p.key = append(p.key, p.header...)
	task, ok := p.tasks[string(p.key)]
	if !ok {
		if p.cached += len(p.key); p.tasks == nil || p.cached > maxCachedBytes {
			p.tasks, p.cached = map[string]*dump.Task{}, len(p.key)
		}
		key := string(p.key)
		task = newTask(key[frames:], key[:frames])
		p.tasks[key] = task
	}
	g := Goroutine{*task, p.digest.Sum64()}
	g.ID = p.id
	p.Found(g)
}

// parseHeader parses "goroutine 7 [chan receive, 2 minutes]:". A crash has more
// between the id and the bracket.
func parseHeader(line []byte) (id uint64, header []byte, ok bool) {
	rest, isStart := bytes.CutPrefix(line, []byte("goroutine "))
	rest, isEnd := bytes.CutSuffix(rest, []byte("]:"))
	if !isStart || !isEnd {
		return 0, nil, false
	}
	number, rest, _ := bytes.Cut(rest, []byte(" "))
	_, header, ok = bytes.Cut(rest, []byte("["))
	id, err := strconv.ParseUint(string(number), 10, 64)
	return id, header, ok && err == nil
}

const createdBy = "created by "

// parseCall returns the function of "main.f(0x1, {0x2, 0x3})", or "created by
// main.g" of "created by main.g in goroutine 1".
func parseCall(line []byte) ([]byte, bool) {
	if bytes.HasPrefix(line, []byte(createdBy)) {
		creator, _, _ := bytes.Cut(line, []byte(" in goroutine "))
		return creator, true
	}
	open := bytes.LastIndexByte(line, '(')
	if open <= 0 || line[len(line)-1] != ')' {
		return nil, false
	}
	return line[:open], true
}

// parsePosition returns "/src/a.go:12" of "\t/src/a.go:12 +0x1d".
func parsePosition(line []byte) ([]byte, bool) {
	position, ok := bytes.CutPrefix(line, []byte("\t"))
	colon := bytes.LastIndexByte(position, ':')
	if !ok || colon < 0 {
		return nil, false
	}
	digits, _, _ := bytes.Cut(position[colon:], []byte(" "))
	return position[:colon+len(digits)], true
}

func newTask(header, frames string) *dump.Task {
	state, _, _ := strings.Cut(header, ",")
	task := &dump.Task{State: strings.TrimSuffix(state, " (scan)")}
	for frames != "" {
		var function, position string
		function, frames, _ = strings.Cut(frames, "\n")
		position, frames, _ = strings.Cut(frames, "\n")
		colon := strings.LastIndexByte(position, ':')
		line, _ := strconv.Atoi(position[colon+1:])
		frame := events.Frame{File: position[:max(colon, 0)], Line: line}
		var isCreator bool
		if frame.Function, isCreator = strings.CutPrefix(function, createdBy); isCreator {
			task.CreatedBy = frame
			break // what follows are the stacks of its ancestors
		}
		task.Stack = append(task.Stack, frame)
	}
	classify(task, strings.Contains(header, ", locked to thread"))
	return task
}
