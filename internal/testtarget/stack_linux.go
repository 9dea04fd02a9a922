package testtarget

import (
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A Goroutine is the runtime's own account of a task. It is parsed here, apart
// from the product's code, so that it is an independent truth.
type Goroutine struct {
	ID        uint64
	State     string  // without the duration and "locked to thread"
	Stack     []Frame // innermost first; a frame that the runtime elided is zero
	CreatedBy Frame
}

// A Frame is a call as a traceback prints it, without arguments.
type Frame struct {
	Function string
	File     string
	Line     int
}

var (
	headerLine   = regexp.MustCompile(`^goroutine (\d+) \[([^,\]]+)`)
	creatorLine  = regexp.MustCompile(`^created by (\S+)`)
	elidedLine   = regexp.MustCompile(`^\.\.\.(\d+) frames elided`)
	callLine     = regexp.MustCompile(`^(\S+)\([^()]*\)$`)
	positionLine = regexp.MustCompile(`^\t(.+):(\d+)(?: \+0x[0-9a-f]+)?$`)
)

// Goroutines returns what runtime.Stack says in the target. The first is the
// main goroutine, caught in the act of answering.
func (p *Process) Goroutines(t testing.TB) []Goroutine {
	t.Helper()
	_, err := io.WriteString(p.stdin, "stack\n")
	check(t, err)

	var all []Goroutine
	for line := p.readLine(t); line != "end"; line = p.readLine(t) {
		if m := headerLine.FindStringSubmatch(line); m != nil {
			all = append(all, Goroutine{ID: uint64(atoi(t, m[1])), State: m[2]})
		} else if line != "" {
			p.readEntry(t, &all[len(all)-1], line)
		}
	}
	return all
}

// readEntry adds to g the part of its traceback that begins with line.
func (p *Process) readEntry(t testing.TB, g *Goroutine, line string) {
	t.Helper()
	if m := creatorLine.FindStringSubmatch(line); m != nil {
		g.CreatedBy = p.readFrame(t, m[1])
	} else if m := elidedLine.FindStringSubmatch(line); m != nil {
		g.Stack = append(g.Stack, make([]Frame, atoi(t, m[1]))...)
	} else if m := callLine.FindStringSubmatch(line); m != nil {
		g.Stack = append(g.Stack, p.readFrame(t, m[1]))
	} else if !strings.Contains(line, "stack unavailable") {
		t.Fatalf("unknown line in a traceback: %q", line)
	}
}

func (p *Process) readFrame(t testing.TB, function string) Frame {
	t.Helper()
	line := p.readLine(t)
	m := positionLine.FindStringSubmatch(line)
	if m == nil {
		t.Fatalf("%s is followed by %q, want a position", function, line)
	}
	return Frame{Function: function, File: m[1], Line: atoi(t, m[2])}
}

func atoi(t testing.TB, digits string) int {
	t.Helper()
	n, err := strconv.Atoi(digits)
	check(t, err)
	return n
}
