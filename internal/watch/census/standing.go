package census

import (
	"cmp"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// One "why" is run because something seems wrong. A watch looks all day, and so meets every rare stall of
// a healthy program. Most findings therefore stand only once this many censuses in a row have had them,
// over this much time.
const (
	lastingCensuses = 3
	lastingTime     = 10 * time.Second
	// maxAbsences is how many censuses in a row may lack a finding that goes on standing.
	maxAbsences = 1
)

// mustLast has the kinds of finding that come from the census, and says of each whether it must last.
// The others come from the reviews, which know how long each pin has lasted.
var mustLast = map[dump.FindingKind]bool{
	dump.Deadlock: false, dump.ProcessStopped: false, dump.TaskGrowth: false,
	dump.StuckLock: true, dump.PoolExhausted: true, dump.SlowPeer: true, dump.CPUStarvation: true, dump.TaskLeak: true,
}

// standing follows the findings from one census to the next. The zero value is empty.
type standing struct{ cases []*followed }

// A followed is one finding, in the words of the last census that had it.
type followed struct {
	dump.Finding
	// stands says that it has lasted. severity is the one that it has lasted with.
	stands   bool
	severity dump.Severity
	// streak is how long it has been as severe as it is, or more.
	streak   streak
	absences int
}

// A streak is some censuses in a row that have had a finding about the same things.
type streak struct {
	since    time.Time
	censuses int
	// objects and culprits are those that all of them have named.
	objects  []string
	culprits []uint64
}

// update takes the findings of a census, which could give no verdict on some objects.
func (s *standing) update(found []dump.Finding, unexamined map[string]bool, now time.Time) {
	lacksVerdict := func(f *dump.Finding) bool {
		return slices.ContainsFunc(f.Objects, func(object string) bool { return unexamined[object] })
	}
	var cases []*followed
	for _, finding := range found {
		if _, isOfCensus := mustLast[finding.Kind]; !isOfCensus || lacksVerdict(&finding) {
			continue
		}
		c := s.take(&finding)
		c.see(finding, now)
		cases = append(cases, c)
	}
	present := cases
	for _, c := range s.cases {
		// A stuck lock can turn out to be a deadlock.
		isSuperseded := slices.ContainsFunc(present, func(other *followed) bool {
			return other.stands && len(common(c.Objects, other.Objects)) > 0
		})
		switch {
		case isSuperseded:
		case lacksVerdict(&c.Finding):
			cases = append(cases, c)
		case c.stands && c.absences < maxAbsences:
			c.absences++
			cases = append(cases, c)
		}
	}
	s.cases = cases
}

// take removes and returns the case that a finding continues, or else returns a new one.
func (s *standing) take(f *dump.Finding) *followed {
	i := slices.IndexFunc(s.cases, func(c *followed) bool {
		return c.Kind == f.Kind && (len(common(c.Objects, f.Objects)) > 0 || len(common(c.Culprits, f.Culprits)) > 0)
	})
	if i < 0 {
		i = slices.IndexFunc(s.cases, func(c *followed) bool { return c.Kind == f.Kind && c.Site == f.Site })
	}
	if i < 0 {
		return new(followed)
	}
	c := s.cases[i]
	s.cases = slices.Delete(s.cases, i, i+1)
	return c
}

// see takes the finding as another census has worded it.
func (c *followed) see(f dump.Finding, now time.Time) {
	if c.stands && c.Site != "" {
		f.Site = c.Site // A holder that runs is seen in one function after another, and is still one finding.
	}
	// What was only worth knowing must last anew as a warning.
	hasWorsened := c.Severity == dump.Info && f.Severity != dump.Info
	if hasWorsened || !c.streak.extend(&f) {
		c.streak = streak{since: now, censuses: 1, objects: f.Objects, culprits: f.Culprits}
	}
	hasLasted := !mustLast[f.Kind] || (c.streak.censuses >= lastingCensuses && now.Sub(c.streak.since) >= lastingTime)
	if hasLasted || (c.stands && f.Severity.Compare(c.severity) > 0) {
		c.stands, c.severity = true, f.Severity
	}
	// A rule speaks only of the time between two censuses.
	if lasted := now.Sub(c.streak.since); lasted >= lastingTime && mustLast[f.Kind] && f.Kind != dump.TaskLeak {
		f.Message += " The watch has seen this for " + printable.Duration(lasted.Truncate(time.Second)) + "."
	}
	c.Finding, c.absences = f, 0
}

// extend adds a census to the streak, unless its finding is about other things.
func (s *streak) extend(f *dump.Finding) bool {
	objects, culprits := common(s.objects, f.Objects), common(s.culprits, f.Culprits)
	namesNothing := len(f.Objects)+len(f.Culprits) == 0
	if s.censuses == 0 || (len(objects)+len(culprits) == 0 && !namesNothing) {
		return false
	}
	s.censuses, s.objects, s.culprits = s.censuses+1, objects, culprits
	return true
}

// common returns the elements that two sorted lists have in common.
func common[T cmp.Ordered](a, b []T) (both []T) {
	for len(a) > 0 && len(b) > 0 {
		switch cmp.Compare(a[0], b[0]) {
		case -1:
			a = a[1:]
		case +1:
			b = b[1:]
		default:
			both, a, b = append(both, a[0]), a[1:], b[1:]
		}
	}
	return both
}

// findings returns those that stand. The result is never nil.
func (s *standing) findings() []dump.Finding {
	findings := []dump.Finding{}
	for _, c := range s.cases {
		if c.stands {
			finding := c.Finding
			finding.Severity = c.severity
			findings = append(findings, finding)
		}
	}
	slices.SortStableFunc(findings, func(a, b dump.Finding) int { return a.Severity.Compare(b.Severity) })
	return findings
}

// isPending reports whether a finding above info has yet to last.
func (s *standing) isPending() bool {
	return slices.ContainsFunc(s.cases, func(c *followed) bool {
		return c.Severity != dump.Info && (!c.stands || c.severity == dump.Info)
	})
}
