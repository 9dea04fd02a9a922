package dumpfile

// This file finds the dumps among the goroutines that a log holds.
//
// Go marks neither the start nor the end of a dump, and one log may have several: from
// runtime.Stack, from panics that were recovered, and from the crash that ended the process.
// A [traceback.Parser] turns lines into goroutines, and a goReader sorts those into dumps:
//
//  1. A line such as "fatal error: ..." ends the current dump, and is kept as the possible cause
//     of a crash. If goroutines follow soon, and the cause began its line, they are that crash's.
//  2. No dump lists a goroutine twice, so an id that comes again begins a new dump.
//  3. Outside a crash the world is stopped, and only the goroutine that prints the dump runs. It
//     comes first, so a running goroutine begins a new dump. In a crash others may be running.
//  4. A running goroutine is therefore held back until the next one has been read. If that one
//     repeats an id, the held one is the first of the new dump, even after a crash.
//  5. With GOTRACEBACK=crash each thread goes on to print the cause and its own goroutine again,
//     after a line of dashes. Those repeats are skipped.
//
// Other lines of the log may come anywhere between, and do not end a dump.
//
// A report of goleak's is a traceback with other headers. Profiles are in golang_profile.go,
// and what else a crash tells is in golang_crash.go.

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/goprofile"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	tracebackNote = "A traceback does not count threads, or say which channel, socket or file a task waits on. " +
		"It shows a task that computes in C as pinned, and one in a raw system call as running."
	cutNote    = "The dump is cut off, so tasks may be missing."
	goleakNote = "This is a report of goleak's. It lists only the tasks that outlasted a test, " +
		"and does not prove that they would never end."
)

const (
	// maxCauseDistance bounds the lines between the cause of a crash and its first goroutine.
	// The runtime prints its own stack there, and little else.
	maxCauseDistance = 300
	maxCauseLength   = 200
	// maxGroupsByLock bounds the memory for tasks that each wait for a lock of their own.
	// Past it, they are grouped by the line that takes the lock.
	maxGroupsByLock = 100_000
)

// causeMarkers begin the line that says why a process crashed.
var causeMarkers = []string{"fatal error: ", "panic: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: "}

// A goReader gathers goroutines into dumps.
type goReader struct {
	traceback.Parser
	scanner *scanner

	// current is the dump that is being read, or nil.
	current *goDump
	// held is a running goroutine whose dump is not yet known, or nil. It ends at heldLine.
	held     *traceback.Goroutine
	heldLine int
	// cause is what has been said of a crash whose goroutines are yet to come.
	cause crashCause
	// afterDashes says that a thread of a crash is repeating what has been printed.
	afterDashes bool
	// awaitsSignal says that this thread has yet to print its signal, which is no new cause.
	awaitsSignal bool
	// complaint is the latest one about threads.
	complaint threadComplaint

	// profile is the one that is being read, or nil.
	profile *goProfile
}

type crashCause struct {
	// before is what preceded text on its line, which may be the log's prefix.
	text, before string
	line         int
	// complaint is zero unless one came just before.
	complaint threadComplaint
	// tests has those that were running, if the cause is their timeout.
	tests []string
}

// A goDump is a dump that is being read.
type goDump struct {
	dump.Dump
	firstLine, lastLine int
	isCrash             bool
	isGoleaks           bool
	// timedOut has the tests whose timeout is the cause of the crash.
	timedOut []string
	// isCut says that the last goroutine so far lacks the end of its stack.
	isCut bool
	// distinctAtStart is the parser's Distinct when the dump began.
	distinctAtStart int
	seen            idSet
	groups          snapshot.Groups[groupKey]
	links           []lineage.Link
}

// An idSet has a bit for each id, since the ids of goroutines are mostly close together.
type idSet map[uint64]uint64

func (s idSet) add(id uint64)      { s[id/64] |= 1 << (id % 64) }
func (s idSet) has(id uint64) bool { return s[id/64]&(1<<(id%64)) != 0 }

type groupKey struct {
	trace         *traceback.Trace
	state, labels string
	age           time.Duration
	lock          uint64
	leaked        bool
}

func newGoReader(s *scanner) *goReader {
	r := &goReader{scanner: s}
	r.Found = r.take
	return r
}

// recognizeGo reports whether a line of the log begins one of Go's formats, and if so starts to read that.
// It also takes the further lines of a profile.
func (s *scanner) recognizeGo(raw []byte) (bool, error) {
	if header := from(raw, traceback.Opening); traceback.IsHeader(header) {
		s.endJava()
		s.learnPrefix(raw, header)
		s.goroutines.Line(header)
		return true, nil
	}
	if s.goroutines.goleakLine(raw) {
		return true, nil
	}
	return s.goroutines.profileLine(raw)
}

// binaryFormat returns the reader for a file that begins as a binary format does, or nil.
func binaryFormat(start []byte) jsonReader {
	if goprofile.IsBinary(start) {
		return readGoProfile
	}
	return nil
}

// otherLine takes a line that is part of no goroutine, both as the log has it and without the log's prefix.
func (r *goReader) otherLine(raw, line []byte) {
	if complaint, ok := parseThreadComplaint(raw); ok {
		r.complaint, r.complaint.line = complaint, r.scanner.number
	}
	r.cause.noteRunningTest(raw)
	if string(line) == "-----" && r.current != nil && r.current.isCrash {
		r.afterDashes, r.awaitsSignal = true, true
	}
	if r.awaitsSignal && bytes.Contains(raw, []byte("SIGQUIT: ")) {
		r.awaitsSignal = false
		return
	}
	for _, marker := range causeMarkers {
		i := bytes.Index(raw, []byte(marker))
		// Within a dump the prefix is known, so a marker in the middle of a line is only a mention.
		if i < 0 || (r.current != nil && !bytes.HasPrefix(line, []byte(marker))) {
			continue
		}
		r.end()
		r.cause = crashCause{
			before: string(raw[:i]), text: string(raw[i:min(len(raw), i+maxCauseLength)]), line: r.scanner.number,
		}
		if r.cause.line-r.complaint.line <= maxComplaintDistance {
			r.cause.complaint = r.complaint
		}
		return
	}
}

// goleakLine reports whether a line opens a goroutine in a report of goleak's, and if so takes it.
func (r *goReader) goleakLine(raw []byte) bool {
	title := traceback.GoleakTitle(raw)
	if title == nil {
		return false
	}
	if title[0] == '[' || r.current == nil || !r.current.isGoleaks {
		r.scanner.end()
		r.cause = crashCause{}
		r.begin(false, r.scanner.number)
		r.current.isGoleaks, r.current.Notes = true, []string{goleakNote}
	}
	r.scanner.learnPrefix(raw, title)
	r.Title(title)
	return true
}

// take decides which dump a goroutine belongs to.
func (r *goReader) take(g *traceback.Goroutine) {
	if g.ID == 0 { // This is a thread's own stack.
		return
	}
	r.finishProfile()
	repeated := r.current != nil && r.current.seen.has(g.ID)
	if repeated && r.afterDashes {
		return
	}
	r.afterDashes = false
	if repeated {
		r.finish()
	}
	r.placeHeld()
	if g.State == "running" && r.current != nil {
		r.held, r.heldLine = new(*g), r.scanner.number
	} else {
		r.add(g, r.scanner.number)
	}
}

// placeHeld adds the goroutine that was held back to the current dump, or begins a new one with it.
func (r *goReader) placeHeld() {
	held := r.held
	if held == nil {
		return
	}
	r.held = nil
	if r.current != nil && !r.current.admitsRunning(held) {
		r.finish()
	}
	r.add(held, r.heldLine)
}

// admitsRunning reports whether a running goroutine can be part of d without being its first.
// One that runs on another thread is printed without a stack.
func (d *goDump) admitsRunning(g *traceback.Goroutine) bool {
	return (d.isCrash || d.isGoleaks || g.Crash || len(g.Stack) == 0) && !d.seen.has(g.ID)
}

// add adds a goroutine to the current dump, which it begins if there is none.
func (r *goReader) add(g *traceback.Goroutine, lastLine int) {
	if r.current == nil {
		// A goroutine takes two lines for each frame, and about two more.
		r.begin(g.Crash, max(lastLine-2*len(g.Stack)-2, 1))
	}
	d := r.current
	d.lastLine = lastLine
	d.isCut = !g.Whole && g.State != "running"
	d.seen.add(g.ID)
	if g.System {
		return
	}
	d.Summary.Tasks++
	if lineage.NeedsParent(g.Stack, g.CreatedBy) {
		d.links = append(d.links, lineage.Link{Child: g.ID, Parent: g.Parent})
	}
	if g.MayBeMounted() {
		if task := g.Task(); task.Mounted {
			d.Tasks = append(d.Tasks, task)
			return
		}
	}
	key := groupKey{g.Trace, g.State, g.Labels, g.Age, g.Lock, g.Leaked}
	if key.lock != 0 && d.groups.Len() >= maxGroupsByLock && !d.groups.Has(key) {
		g.Lock, key.lock = 0, 0
	}
	d.groups.At(key, g.Task).Add(g.ID, nil)
}

func (r *goReader) begin(isCrash bool, line int) {
	d := &goDump{firstLine: line, isCrash: isCrash, distinctAtStart: r.Distinct, seen: idSet{}}
	d.Process.Runtime, d.FromRuntime = dump.Go, true
	cause := r.cause
	// Only now is the log's prefix known, and so whether the cause began its line.
	beganLine := string(r.scanner.strip([]byte(cause.before+cause.text))) == cause.text
	if cause.text != "" && beganLine && line-cause.line < maxCauseDistance {
		d.firstLine, d.isCrash = cause.line, true
		d.Notes = []string{"The process ended with: " + strings.TrimSuffix(cause.text, ".") + "."}
		if cause.complaint.text != "" {
			d.Notes = append(d.Notes, "Before that it printed: "+cause.complaint.text+".")
		}
		d.Summary.Limit, d.timedOut, r.complaint = cause.complaint.limit, cause.tests, threadComplaint{}
	}
	r.current, r.cause = d, crashCause{}
}

// checkSize fails if the current dump has grown too large.
func (r *goReader) checkSize() error {
	d := r.current
	if d == nil {
		return nil
	}
	// Scattered ids and groups take memory too.
	const groupSize, linkSize = 100, 16
	distinct := r.Distinct - d.distinctAtStart + groupSize*d.groups.Len() + linkSize*len(d.links)
	return checkSize(max(d.Summary.Tasks, len(d.seen)), len(d.Tasks), distinct)
}

// end takes what the parser and the reader still hold, and finishes the dump.
func (r *goReader) end() {
	r.Flush()
	r.placeHeld()
	r.finish()
	r.finishProfile()
}

// finish hands the current dump to the scanner, if there is one.
func (r *goReader) finish() {
	d := r.current
	if d == nil {
		return
	}
	r.current, r.afterDashes, r.awaitsSignal = nil, false, false
	d.Notes = append(d.Notes, tracebackNote)
	switch {
	case d.isCut:
		d.Notes = append(d.Notes, cutNote)
	case r.scanner.endsWithinLine && r.scanner.number-d.lastLine <= 2:
		d.Notes = append(d.Notes, "The file ends within a line, so the dump may be cut off.")
	case d.Summary.Tasks == 1 && d.isCrash:
		d.Notes = append(d.Notes, "A panic prints only its own task, unless GOTRACEBACK=all is set.")
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	d.Unmounted = d.groups.AppendTo(nil)
	lineage.Apply(&d.Dump, d.links)
	d.Notes = append(timeoutNotes(&d.Dump, d.timedOut), d.Notes...)
	describeWaits(&d.Dump)
	snapshot.Finish(&d.Dump)
	r.scanner.found(&d.Dump, d.firstLine)
}
