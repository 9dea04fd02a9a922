package watch

// This file keeps account of what a watch did not see, so that its silence is never taken for health.

import (
	"fmt"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const (
	// leastGap is how late a look must be, at least, for the time before it to count as a gap.
	// A busy machine makes any process wait for less than that.
	leastGap = 50 * time.Millisecond
	// Gaps are serious if one lasts seriousGap, or if they add up to that and to seriousShare of the time.
	seriousGap   = time.Second
	seriousShare = 0.1
	// starvedWindow is the time over which short gaps are added up, and told of at most once.
	starvedWindow = time.Minute
)

// Coverage says how much of its subject a run of a watch has seen.
type Coverage struct {
	// IsFamily says that the subject was a command with its descendants.
	IsFamily bool
	// Programs counts those that were polled.
	Programs int
	// Misses counts the programs and tasks that could not be read. A note has given each cause.
	Misses int
	Gaps   Gaps
}

// Gaps sums up the times in which vtdiag did not look, because it was stopped or starved.
type Gaps struct {
	Count          int
	Total, Longest time.Duration
	// Within is the length of the time that they lie in.
	Within time.Duration
}

func (g *Gaps) add(d time.Duration) {
	g.Count++
	g.Total, g.Longest = g.Total+d, max(g.Longest, d)
}

// AreSerious reports whether the gaps are more than the hiccups of a busy machine.
func (g Gaps) AreSerious() bool {
	return g.Longest >= seriousGap || (g.Total >= seriousGap && g.Total.Seconds() >= seriousShare*g.Within.Seconds())
}

// String returns, for example, "3 gaps of 1.2s in all".
func (g Gaps) String() string {
	if g.Count == 1 {
		return "a gap of " + printable.Duration(g.Total)
	}
	return fmt.Sprintf("%s of %s in all", printable.Count(g.Count, "gap"), printable.Duration(g.Total))
}

// isGap reports whether a look that came after elapsed, and was planned to come after planned, leaves a gap.
func (o Options) isGap(elapsed, planned time.Duration) bool {
	return elapsed-planned > max(leastGap, o.Threshold, planned)
}

// A logbook gathers the [Coverage] of a run from all its goroutines.
type logbook struct {
	mu       sync.Mutex
	coverage Coverage
	started  time.Time
	// lastGapEnd keeps a gap that many trackers have met from counting more than once.
	lastGapEnd time.Time
	// recent has the short gaps since windowStart, and toldRecent says that a note has given them.
	recent      Gaps
	windowStart time.Time
	toldRecent  bool
}

// Coverage returns that of the current run, or else of the last.
func (w *Watch) Coverage() Coverage {
	w.logbook.mu.Lock()
	defer w.logbook.mu.Unlock()
	return w.logbook.coverage
}

func (l *logbook) begin(isFamily bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.coverage, l.started = Coverage{IsFamily: isFamily}, time.Now()
}

func (l *logbook) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.coverage.Gaps.Within = time.Since(l.started)
}

func (l *logbook) addProgram() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.coverage.Programs++
}

// miss counts something that could not be read, and passes on the note that says why.
func (w *Watch) miss(note string) {
	w.logbook.mu.Lock()
	w.logbook.coverage.Misses++
	w.logbook.mu.Unlock()
	w.Tell(note)
}

// gap counts the time between two looks as unseen, and tells of it if it is serious.
func (w *Watch) gap(from, to time.Time) {
	news := w.logbook.addGap(from, to)
	if !news.AreSerious() {
		return
	}
	subject := fmt.Sprint("process ", w.Process().PID)
	if w.Coverage().IsFamily {
		subject = "the command"
	}
	w.Tell(fmt.Sprintf("the watch of %s has had %s, because vtdiag was stopped or starved of CPU; "+
		"pins in that time can be missed", subject, news))
}

// addGap returns the gaps that have not been told of: this one if it is long, and else the recent short ones.
func (l *logbook) addGap(from, to time.Time) Gaps {
	l.mu.Lock()
	defer l.mu.Unlock()
	if from.Before(l.lastGapEnd) {
		from = l.lastGapEnd
	}
	length := to.Sub(from)
	if length < leastGap {
		return Gaps{}
	}
	l.lastGapEnd = to
	l.coverage.Gaps.add(length)
	if length >= seriousGap {
		return Gaps{Count: 1, Total: length, Longest: length, Within: length}
	}

	if to.Sub(l.windowStart) > starvedWindow {
		l.recent, l.windowStart, l.toldRecent = Gaps{}, from, false
	}
	if l.toldRecent {
		return Gaps{}
	}
	l.recent.add(length)
	l.recent.Within = to.Sub(l.windowStart)
	l.toldRecent = l.recent.AreSerious()
	return l.recent
}
