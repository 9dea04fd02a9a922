//go:build linux

package jvm

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// All waiters of one lock must get one name for it, though the collector moves it while they are listed:
//
//  1. An address stands for one object only within an era. So each waiter gets a token: the number of
//     its era, and the address. The first few waiters with a token are kept as its witnesses.
//  2. Mostly all tokens are of one era, and the address is the name.
//  3. Otherwise the witnesses are read again, many in one attempt. Tokens whose witnesses now have one
//     blocker get one name. Each attempt also finds anew the objects that have been named before.
//  4. A token whose witnesses have gone on, or disagree, gets no name.
//
// What lies outside the heap stays in place, and has the era zero.

// A token is the number of an era above an address.
type token uint64

const (
	addressBits = 48
	maxEras     = 1<<(64-addressBits) - 1

	maxWitnesses = 3
	// maxCasualTokens bounds those of conditions and the like. If there are more, only locks are named.
	maxCasualTokens = 2048
	// maxNamed bounds the objects that are told apart after the collector has run, and tokensAtOnce
	// the tokens in one attempt. Both keep an attempt short enough to fit between two collections.
	maxNamed, tokensAtOnce = 1024, 256
)

func (t token) address() uint64 { return uint64(t) & (1<<addressBits - 1) }
func (t token) era() int        { return int(t >> addressBits) }

// A sighting is an object in one era.
type sighting struct {
	token     token
	era       hotspot.Era
	isLock    bool
	waiters   int
	witnesses []witness
	// name is zero until it has one.
	name uint64
}

// A witness is a task that has waited for an object, with the stack that it had then.
type witness struct {
	locator
	trace *hotspot.Trace
}

func (o *observation) witness(c carrier) witness {
	return witness{locator{id: o.Task.ID, thread: c.addr}, o.trace}
}

// names gives the objects of one dump their names.
type names struct {
	eras      map[hotspot.Era]int
	sightings map[token]*sighting
	// casual counts the sightings that are not of locks.
	casual int
}

// tokenOf returns the token of what a task waits for, or zero.
func (n *names) tokenOf(w *waiting, waiter witness) token {
	if w.via != java.ViaBlocker || w.address == 0 {
		return token(w.address)
	}
	if n.eras == nil {
		n.eras, n.sightings = map[hotspot.Era]int{}, map[token]*sighting{}
	}
	era := n.eras[w.era]
	if era == 0 {
		if len(n.eras) == maxEras {
			return 0
		}
		era = len(n.eras) + 1
		n.eras[w.era] = era
	}
	t := token(uint64(era)<<addressBits | token(w.address).address())
	isLock := w.groupsByObject()
	if !isLock && n.casual > maxCasualTokens {
		return t
	}
	s := n.sightings[t]
	if s == nil {
		s = &sighting{token: t, era: w.era, isLock: isLock}
		n.sightings[t] = s
		if !isLock {
			n.casual++
		}
	}
	s.add(1, waiter)
	return t
}

func (s *sighting) add(waiters int, witnesses ...witness) {
	s.waiters += waiters
	s.witnesses = append(s.witnesses, witnesses[:min(len(witnesses), maxWitnesses-len(s.witnesses))]...)
}

// nameOf returns the name for a token, or zero if it has none.
func (n *names) nameOf(t token) uint64 {
	if t.era() == 0 || len(n.eras) == 1 {
		return t.address()
	}
	if s := n.sightings[t]; s != nil {
		return s.name
	}
	return 0
}

// settle names the tokens of several eras. It reports false if there were too many locks to name them all.
func (n *names) settle(ctx context.Context, r *reader) (isComplete bool, err error) {
	if len(n.eras) <= 1 {
		return true, nil
	}
	var named []*sighting
	pending, taken := n.mostImportantFirst(), map[uint64]bool{}
	for size := tokensAtOnce; len(pending) > 0 && len(named) < maxNamed; size = min(size+size/4+1, tokensAtOnce) {
		var all []*sighting
		var refs []hotspot.Ref
		err := r.steadily(ctx, func() {
			if all != nil { // The collector has spoilt the last attempt.
				size = max(size/2, 1)
			}
			all = slices.Concat(named, pending[:min(len(pending), size)])
			refs = r.whereAre(all)
		})
		if err != nil {
			return false, err
		}
		pending = pending[len(all)-len(named):]
		byRef := map[hotspot.Ref]*sighting{}
		for i, s := range all {
			switch same := byRef[refs[i]]; {
			case refs[i] == 0:
			case s.name != 0:
				byRef[refs[i]] = s
			case same != nil:
				s.name = same.name
				same.add(s.waiters, s.witnesses...)
			default:
				// Another object may have had this address in an earlier attempt.
				for s.name = uint64(refs[i]); taken[s.name]; {
					s.name++
				}
				taken[s.name], byRef[refs[i]], named = true, s, append(named, s)
			}
		}
	}
	return len(pending) == 0 || !pending[0].isLock, nil
}

// mostImportantFirst returns the sightings: those of locks first, and those with the most waiters first.
func (n *names) mostImportantFirst() []*sighting {
	var ofLocks, others []*sighting
	for _, s := range n.sightings {
		if s.isLock {
			ofLocks = append(ofLocks, s)
		} else if n.casual <= maxCasualTokens {
			others = append(others, s)
		}
	}
	byWaiters := func(a, b *sighting) int {
		return cmp.Or(cmp.Compare(b.waiters, a.waiters), cmp.Compare(a.token, b.token))
	}
	slices.SortFunc(ofLocks, byWaiters)
	slices.SortFunc(others, byWaiters)
	return append(ofLocks, others...)
}

// whereAre returns where each object is now, or zero.
func (r *reader) whereAre(sightings []*sighting) []hotspot.Ref {
	refs := make([]hotspot.Ref, len(sightings))
	for i, s := range sightings {
		if s.era == r.Era() {
			refs[i] = hotspot.Ref(s.token.address())
			continue
		}
		var witnesses []place
		for _, w := range s.witnesses {
			witnesses = append(witnesses, r.stillAt(r.find(w.locator), w.trace.Stack))
		}
		blocker := r.blockerOfMost(witnesses)
		if r.TakeFault() == nil {
			refs[i] = blocker.Ref
		}
	}
	latest := map[hotspot.Ref]hotspot.Ref{0: 0}
	for i, ref := range refs {
		if _, ok := latest[ref]; !ok {
			latest[ref] = r.Latest(ref)
		}
		refs[i] = latest[ref]
	}
	return refs
}
