package dumpfile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	tracebackNote = "A traceback does not count threads, or say what a call waits on. " +
		"It shows a task that computes in C as pinned, and one in a raw system call as running."
	cutNote = "The dump is cut off, so tasks may be missing."
)

// A goReader gathers goroutines into dumps.
type goReader struct {
	traceback.Parser
	scanner *scanner

	current *goDump // or nil
	// held is a running goroutine, which is the first of a dump unless that is a crash's.
	held     *traceback.Goroutine
	heldLine int
	// cause and limit are what has been said of a crash whose goroutines are yet to come.
	cause, beforeCause string
	causeLine          int
	limit              int
	afterSeparation    bool
}

type goDump struct {
	dump.Dump
	line, lastLine int
	crash          bool
	cut            bool
	distinct       int               // of the parser, at the start
	seen           map[uint64]uint64 // the ids, as bits
	groups         snapshot.Groups[groupKey]
}

type groupKey struct {
	trace         *traceback.Trace
	state, labels string
}

func newGoReader(s *scanner) *goReader {
	r := &goReader{scanner: s}
	r.Found = r.found
	return r
}

// other takes a line between goroutines, which may begin a crash.
func (r *goReader) other(raw, line []byte) {
	if _, rest, ok := bytes.Cut(raw, []byte("runtime: program exceeds ")); ok {
		_, _ = fmt.Sscanf(string(rest), "%d", &r.limit) // else it stays unknown
	}
	// With GOTRACEBACK=crash each thread repeats the cause, after a line of dashes.
	if string(line) == "-----" && r.current != nil && r.current.crash {
		r.afterSeparation = true
	}
	for _, marker := range []string{"fatal error: ", "panic: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: "} {
		i := bytes.Index(raw, []byte(marker))
		// Between goroutines, only a line of the program's own can be a new crash.
		if i < 0 || r.afterSeparation || (r.current != nil && !bytes.HasPrefix(line, []byte(marker))) {
			continue
		}
		r.end()
		r.cause, r.causeLine, r.beforeCause = string(raw[i:min(len(raw), i+200)]), r.scanner.number, string(raw[:i])
		return
	}
}

func (r *goReader) found(g *traceback.Goroutine) {
	if g.ID == 0 { // a thread's own stack
		return
	}
	repeated := r.current != nil && r.current.has(g.ID)
	if repeated && r.afterSeparation {
		return
	}
	r.afterSeparation = false
	if held := r.held; held != nil || repeated {
		if repeated || !r.current.goesOnWith(held) {
			r.finish()
		}
		r.release()
	}
	if g.State == "running" && r.current != nil {
		r.held, r.heldLine = new(*g), r.scanner.number
	} else {
		r.add(g, r.scanner.number)
	}
}

func (r *goReader) release() {
	if held := r.held; held != nil {
		r.held = nil
		r.add(held, r.heldLine)
	}
}

func (d *goDump) has(id uint64) bool { return d.seen[id/64]&(1<<(id%64)) != 0 }

// goesOnWith reports whether a running goroutine can be part of d. Outside a
// crash the world is stopped, and only the first runs.
func (d *goDump) goesOnWith(g *traceback.Goroutine) bool {
	return (d.crash || g.Crash || len(g.Stack) == 0) && !d.has(g.ID)
}

// add adds a goroutine that ends at a line.
func (r *goReader) add(g *traceback.Goroutine, line int) {
	if r.current == nil {
		r.begin(g, max(line-2*len(g.Stack)-2, 1))
	}
	d := r.current
	d.lastLine = line
	d.seen[g.ID/64] |= 1 << (g.ID % 64)
	if d.cut = !g.Whole && g.State != "running"; g.System {
		return
	}
	if d.Summary.Tasks++; g.MayBeMounted() {
		if task := g.Task(); task.Mounted {
			d.Tasks = append(d.Tasks, task)
			return
		}
	}
	d.groups.At(groupKey{g.Trace, g.State, g.Labels}, g.Task).Add(g.ID, nil)
}

func (r *goReader) begin(g *traceback.Goroutine, line int) {
	// The runtime prints its own stack, and little else, between the cause and the goroutines.
	const nearby = 300
	d := &goDump{line: line, crash: g.Crash, distinct: r.Distinct, seen: map[uint64]uint64{}}
	d.Process.Runtime = dump.Go
	// Only now is the log's prefix known, and so whether the cause began its line.
	if r.cause != "" && line-r.causeLine < nearby && string(r.scanner.strip([]byte(r.beforeCause+r.cause))) == r.cause {
		d.line, d.crash = r.causeLine, true
		d.Notes = []string{"The process ended with: " + strings.TrimSuffix(r.cause, ".") + "."}
		if r.limit > 0 {
			d.Summary.Limit = events.Limit{Max: r.limit, Used: r.limit, Source: events.GoLimit}
		}
	}
	r.current, r.cause, r.limit = d, "", 0
}

func (r *goReader) check() error {
	if d := r.current; d != nil {
		// Scattered ids and groups take memory too.
		const groupSize = 100
		return checkSize(max(d.Summary.Tasks, len(d.seen)), len(d.Tasks), r.Distinct-d.distinct+groupSize*d.groups.Len())
	}
	return nil
}

// end ends the dump that is being read, if there is one.
func (r *goReader) end() {
	if r.Flush(); r.held != nil && !r.current.goesOnWith(r.held) {
		r.finish()
	}
	r.release()
	r.finish()
}

func (r *goReader) finish() {
	d := r.current
	if d == nil {
		return
	}
	r.current, r.afterSeparation = nil, false
	if d.Notes = append(d.Notes, tracebackNote); d.cut {
		d.Notes = append(d.Notes, cutNote)
	} else if s := r.scanner; s.unended && s.number-d.lastLine <= 2 {
		d.Notes = append(d.Notes, "The file ends within a line, so the dump may be cut off.")
	} else if d.Summary.Tasks == 1 && d.crash {
		d.Notes = append(d.Notes, "A panic prints only its own task, unless GOTRACEBACK=all is set.")
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	d.Unmounted = d.groups.AppendTo(nil)
	snapshot.Finish(&d.Dump)
	r.scanner.found(&d.Dump, d.line)
}
