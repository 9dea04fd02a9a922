package flow

import "slices"

// A Mode is a way to hold a lock.
type Mode uint8

// The modes.
const (
	// Exclusive is that of a Mutex. It is also that of an RWMutex's writer, from when it begins to keep readers out.
	Exclusive Mode = iota
	// Shared is that of an RWMutex's readers.
	Shared
	numModes
)

// A lock is the name that one function has for a lock, and a mode.
type lock struct {
	addr value
	mode Mode
}

// A span is the least and the most that a number is, over all paths.
type span struct{ least, most int8 }

// unbounded stands for any larger number, so that a loop which keeps locking comes to an end.
const unbounded = 4

func (s span) plus(t span) span {
	sum := span{min(s.least+t.least, unbounded-1), max(s.most+t.most, -unbounded+1)}
	if min(s.least, t.least, sum.least) <= -unbounded {
		sum.least = -unbounded
	}
	if max(s.most, t.most, sum.most) >= unbounded {
		sum.most = unbounded
	}
	return sum
}

func (s span) or(t span) span { return span{min(s.least, t.least), max(s.most, t.most)} }

// An exposure says how likely it is that a lock was released out of sight.
type exposure uint8

const (
	unexposed exposure = iota
	// calledOut means that code ran which was not followed, or which told another goroutine something.
	calledOut
	// signalled means that the function which took the lock has itself started or woken a goroutine.
	signalled
)

// A count is the acquisitions of a lock less its releases.
type count struct {
	lock
	span
	// site is the instruction that acquired it, and exposure covers what has happened since.
	site     uint64
	exposure exposure
	// isGuess says that it comes of an attempt, which may have failed or been on no lock at all.
	isGuess bool
}

// tried returns the count of an attempt to acquire l.
func tried(l lock, site uint64) count {
	return count{lock: l, span: span{0, 1}, site: site, isGuess: true}
}

// maxCounts bounds the names of a tally. Guesses get only half of them.
const maxCounts = 32

// counts has no count that is zero on every path. Tallies share it, so it is never changed in place.
type counts []count

func (cs counts) index(l lock) int {
	return slices.IndexFunc(cs, func(c count) bool { return c.lock == l })
}

// plus returns the counts after a further change.
func (cs counts) plus(change count) counts {
	i := cs.index(change.lock)
	if i < 0 {
		if change.isGuess && len(cs) >= maxCounts/2 {
			return cs
		}
		return append(slices.Clip(cs), change)
	}
	cs = slices.Clone(cs)
	c := &cs[i]
	if change.most > 0 && c.least <= 0 {
		c.site, c.exposure = change.site, change.exposure
	}
	c.span, c.isGuess = c.plus(change.span), c.isGuess && change.isGuess
	if c.span == (span{}) {
		return slices.Delete(cs, i, i+1)
	}
	return cs
}

// or returns the counts where two paths meet.
func (cs counts) or(other counts) counts {
	if slices.Equal(cs, other) {
		return cs
	}
	out := slices.Clone(cs)
	for i := range out {
		if other.index(out[i].lock) < 0 {
			out[i].span = out[i].or(span{})
		}
	}
	for _, c := range other {
		i := cs.index(c.lock)
		if i < 0 {
			c.span = c.or(span{})
			out = append(out, c)
			continue
		}
		o := &out[i]
		if o.most <= 0 && c.most > 0 {
			o.site = c.site
		}
		o.span, o.exposure, o.isGuess = o.or(c.span), max(o.exposure, c.exposure), o.isGuess && c.isGuess
	}
	return out
}

// A tally is what some paths have done to locks.
type tally struct {
	counts counts
	// deferred is what the calls will do that were left with the runtime.
	deferred counts
	// exposure covers the whole of the paths.
	exposure exposure
}

func (t *tally) equal(other *tally) bool {
	return t.exposure == other.exposure && slices.Equal(t.counts, other.counts) && slices.Equal(t.deferred, other.deferred)
}

func (t *tally) or(other *tally) *tally {
	if t == nil {
		return other
	}
	return &tally{t.counts.or(other.counts), t.deferred.or(other.deferred), max(t.exposure, other.exposure)}
}

func (t *tally) add(changes ...count) {
	for _, change := range changes {
		t.counts = t.counts.plus(change)
	}
}

func (t *tally) expose(e exposure) {
	t.exposure = max(t.exposure, e)
	if slices.ContainsFunc(t.counts, func(c count) bool { return c.exposure < e }) {
		t.counts = slices.Clone(t.counts)
		for i := range t.counts {
			t.counts[i].exposure = max(t.counts[i].exposure, e)
		}
	}
}
