package flow

import (
	"slices"
)

// A Lock is a sync.Mutex or sync.RWMutex, and a way to hold it.
type Lock struct {
	Addr uint64
	Mode Mode
}

// A Hold says that a goroutine holds a lock.
type Hold struct {
	Lock
	// Site is the instruction that acquired it, or the call in which that happened. It is in Frames[Frame].
	Site  uint64
	Frame int
}

// A Mention is a lock that a frame may have acquired, under the frame's name for it.
type Mention struct {
	frame int
	lock  lock
}

// Mentions returns the locks that the frames of s may have acquired, as far as their code alone tells.
// They are the same for all stacks with the same PCs, and most stacks have none.
func (a *Analyzer) Mentions(s *Stack) (mentions []Mention) {
	r := a.read(s)
	for i := range r.frames {
		for _, c := range r.frames[i].behind(false).counts {
			if c.most > 0 {
				mentions = append(mentions, Mention{i, c.lock})
			}
		}
	}
	return mentions
}

// MayHold reports whether one of the mentions of s is a lock that is wanted. It is far cheaper than [Analyzer.Holds].
func (a *Analyzer) MayHold(s *Stack, mentions []Mention, wanted func(Lock) bool) bool {
	r := a.read(s)
	return slices.ContainsFunc(mentions, func(m Mention) bool {
		addr, ok := r.evaluate(&r.frames[m.frame], m.lock.addr)
		return ok && wanted(Lock{addr, m.lock.mode})
	})
}

// behind returns what the frame has done to locks. If thorough is set it follows calls whose targets it has to read.
func (f *frameScope) behind(thorough bool) *effect {
	if f.function != nil && !f.function.role.isSearched() {
		return noEffect
	}
	p := f.position()
	if p == nil {
		return unknownEffect
	}
	if p.behind == nil {
		p.behind = f.newCounter(f.function, callDepth, nil).behind(p)
	}
	if !thorough || !p.behind.isOpen {
		return p.behind
	}
	f.followed = 0
	return f.newCounter(f.function, callDepth, f).behind(p)
}

// ahead returns what the frame will do to locks, given what it has done.
func (f *frameScope) ahead(behind *effect) *effect {
	if behind == noEffect || behind.isUnknown {
		return behind
	}
	p := f.position()
	if p.ahead == nil {
		p.ahead = f.newCounter(f.function, callDepth, nil).ahead(p, p.behind.deferred)
	}
	if !p.ahead.isOpen && !p.behind.isOpen {
		return p.ahead
	}
	f.followed = 0
	return f.newCounter(f.function, callDepth, f).ahead(p, behind.deferred)
}

// Holds returns the locks that the goroutine of s holds.
func (a *Analyzer) Holds(s *Stack) (holds []Hold) {
	r := a.read(s)
	var l ledger
	behind := make([]*effect, len(r.frames))
	outermost := len(r.frames) - 1
	for i := range r.frames {
		f := &r.frames[i]
		behind[i] = f.behind(true)
		if f.hidesReleases(behind[i]) {
			outermost = i - 1
			break
		}
	}
	for i := outermost; i >= 0; i-- {
		l.addBehind(&r.frames[i], behind[i])
	}
	if !s.Parked {
		l.expose(calledOut)
	}
	if !l.hasCandidates() {
		return nil
	}
	for i := 0; i <= outermost; i++ {
		l.addAhead(&r.frames[i], r.frames[i].ahead(behind[i]))
	}
	for _, account := range l.accounts {
		if account.isHeld() && !a.Exhausted() {
			holds = append(holds, account.Hold)
		}
	}
	return holds
}

// hidesReleases reports whether the frame has probably released locks of its callers, without showing which.
func (f *frameScope) hidesReleases(behind *effect) bool {
	switch {
	case f.function == nil:
		return false
	case f.function.role == condWait:
		return !slices.ContainsFunc(behind.counts, func(c count) bool {
			_, ok := f.evaluate(f, c.addr)
			return ok && c.most < 0
		})
	default:
		return f.function.role == unwinds
	}
}

// An account sums the counts of all frames for one lock.
type account struct {
	Hold
	behind, ahead span
	exposure      exposure
	// isDoubted says that a lock whose address is unknown was released later.
	isDoubted bool
	// mayRelease and willRelease say that some path and that every path ahead gets to a release.
	mayRelease, willRelease bool
}

// isHeld gives the verdict. It wants evidence from both sides, since either alone can mislead: a lock that was
// taken may have been released out of sight, and one that will be released may yet be taken out of sight.
func (a *account) isHeld() bool {
	if a.behind.least <= 0 || a.isDoubted {
		return a.behind.most > 0 && a.willRelease
	}
	switch a.exposure {
	case unexposed:
		return true
	case calledOut:
		return a.mayRelease
	default:
		return a.willRelease
	}
}

// maxAccounts bounds the locks of one stack. Further ones are treated like those whose address is unknown.
const maxAccounts = 256

// A ledger has the accounts of one goroutine.
type ledger struct {
	accounts []*account
	// nameless has the acquisitions behind whose addresses are unknown.
	nameless []Hold
	// mayTakeUnknown says, for each mode, that such a lock is acquired ahead.
	mayTakeUnknown [numModes]bool
}

// account returns the account for a count of the frame f, or nil if its address is unknown.
func (l *ledger) account(f *frameScope, c count) *account {
	addr, ok := f.evaluate(f, c.addr)
	if !ok {
		return nil
	}
	lock := Lock{addr, c.mode}
	if i := slices.IndexFunc(l.accounts, func(a *account) bool { return a.Lock == lock }); i >= 0 {
		return l.accounts[i]
	}
	if len(l.accounts) == maxAccounts {
		return nil
	}
	l.accounts = append(l.accounts, &account{Lock: lock})
	return l.accounts[len(l.accounts)-1]
}

func (l *ledger) expose(e exposure) {
	for _, a := range l.accounts {
		a.exposure = max(a.exposure, e)
	}
}

func (l *ledger) hasCandidates() bool {
	return len(l.nameless) > 0 || slices.ContainsFunc(l.accounts, func(a *account) bool { return a.behind.most > 0 })
}

// addBehind adds what a frame has done. It is called for the outermost frame first.
func (l *ledger) addBehind(f *frameScope, e *effect) {
	l.expose(min(e.exposure, calledOut))
	var unknown [numModes]span
	for _, c := range e.counts {
		a := l.account(f, c)
		switch {
		case a != nil:
			if c.most > 0 && a.behind.least <= 0 {
				a.Site, a.Frame, a.exposure, a.isDoubted = c.site, f.index, c.exposure, false
			}
			a.behind = a.behind.plus(c.span)
		case !c.isGuess:
			unknown[c.mode] = unknown[c.mode].plus(c.span)
			if c.least >= 0 {
				l.nameless = append(l.nameless, Hold{Mode: c.mode, Site: c.site, Frame: f.index})
			}
		}
	}
	for _, a := range l.accounts {
		// Whatever this frame has released, the next one starts with no fewer than none.
		a.behind = span{max(a.behind.least, 0), max(a.behind.most, 0)}
		// A count that may be of either sign is that of a Lock and an Unlock under one condition.
		released := unknown[a.Mode]
		a.isDoubted = a.isDoubted || e.isUnknown || (released.least < 0 && released.most <= 0)
	}
}

// addAhead adds what a frame will do. It is called for the innermost frame first.
func (l *ledger) addAhead(f *frameScope, e *effect) {
	for _, c := range e.counts {
		if a := l.account(f, c); a != nil {
			a.ahead = a.ahead.plus(c.span)
		} else if c.least >= 0 && !c.isGuess {
			l.mayTakeUnknown[c.mode] = true
		}
	}
	for _, a := range l.accounts {
		a.mayRelease = a.mayRelease || a.ahead.least < 0
		if a.ahead.most >= 0 || a.willRelease || l.mayTakeUnknown[a.Mode] {
			continue
		}
		a.willRelease = true
		// The frame that releases it may have taken it in a call that left no address.
		i := slices.IndexFunc(l.nameless, func(h Hold) bool { return h.Mode == a.Mode && h.Frame == f.index })
		if i >= 0 && a.behind == (span{}) {
			a.Site, a.Frame, a.behind = l.nameless[i].Site, f.index, span{0, 1}
			l.nameless = slices.Delete(l.nameless, i, i+1)
		}
	}
}
