//go:build linux

package golang

import (
	"slices"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/library"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A claim says that the goroutines with one stack may wait for a library's pool or server, and not
// just for the channel with which the library implements that.
type claim struct {
	// function is the library's call. With no rule, the claim is on a send that may be to a semaphore.
	function string
	rule     *library.Rule

	// semaphore is what the channel of that send is, once isJudged. The code decides that, so it is judged once.
	semaphore *library.PoolKind
	isJudged  bool
}

// claimOf returns the claim on a wait with this stack, or nil. It is asked once for each distinct stack.
func claimOf(stack events.Stack, parkedIn dump.WaitKind) *claim {
	if rule := library.RuleFor(stack, parkedIn); rule != nil {
		return &claim{function: rule.Function, rule: rule}
	}
	if parkedIn == dump.WaitSend || parkedIn == dump.WaitSelect {
		return new(claim)
	}
	return nil
}

// applyClaims rewrites the waits of a chunk that are claimed. It comes after all else is read of them.
func (r *waitReader) applyClaims() {
	var needStacks []*waiter
	for i := range r.waiters {
		if w := &r.waiters[i]; w.plan != nil && w.plan.claim != nil && !w.plan.claim.apply(w) {
			needStacks = append(needStacks, w)
		}
	}
	if len(needStacks) == 0 {
		return
	}
	if r.claims == nil {
		r.claims = r.newClaimReader()
	}
	r.claims.read(r.reader, needStacks)
}

// notesOnClaims says what could not be read of libraries.
func (r *waitReader) notesOnClaims() []string {
	if r.claims == nil {
		return nil
	}
	return r.claims.library.Notes()
}

// apply rewrites w as far as it can without its stack, and reports whether that is all.
func (c *claim) apply(w *waiter) bool {
	switch {
	case c.rule == nil && !w.sendsToFullBuffer():
	case c.rule == nil:
		w.claimPool(c.semaphore, w.object)
		return c.isJudged
	case c.rule.Pool != nil:
		w.claimPool(c.rule.Pool, w.receiver)
	case c.rule.IsIdle:
		w.peer = ""
	default:
		return false
	}
	return true
}

// isConstant reports whether the claim makes the same of a wait for as long as that lasts.
// A request for a server does not: another goroutine may get it a connection.
func (c *claim) isConstant() bool { return c.rule == nil || c.rule.Pool != nil || c.rule.IsIdle }

func (w *waiter) claimPool(kind *library.PoolKind, addr uint64) {
	if kind != nil && addr != 0 {
		w.kind, w.object, w.detail = dump.WaitPool, addr, kind.Name
	}
}

func (w *waiter) sendsToFullBuffer() bool {
	for _, c := range w.cases {
		if c.addr == w.object && c.direction == sending {
			return c.capacity > 0
		}
	}
	return false
}

// A claimReader reads the claimed waits that only the pointers of a frame can tell.
type claimReader struct {
	library     *library.Reader
	connections *proc.Connections
	// dials returns what net/http's dialers wait for, by the address of the request that each serves.
	dials  func() map[uint64]library.Wait
	copier stackCopier
}

func (r *waitReader) newClaimReader() *claimReader {
	c := &claimReader{library: library.NewReader(r.binary, r.catalog().NewView()), connections: r.connections}
	c.dials = sync.OnceValue(func() map[uint64]library.Wait { return c.findDials(r.newReader()) })
	return c
}

// read copies the stacks of waiters again, and rewrites their waits.
func (c *claimReader) read(r *reader, waiters []*waiter) {
	addrs, byAddr := make([]uint64, len(waiters)), map[uint64]*waiter{}
	for i, w := range waiters {
		addrs[i], byAddr[w.g] = w.g, w
	}
	c.copier.visitAll(r, addrs, func(s *stackCopy) {
		w := byAddr[s.addr]
		claim := w.plan.claim
		if claim.rule != nil {
			if found, ok := c.library.Wait(claim.rule, s.forLibrary()); ok {
				c.set(w, found)
			}
			return
		}
		// If the goroutine has gone on, this stack says nothing about the others that have the claim.
		if !claim.isJudged && slices.ContainsFunc(w.cases, func(c channelCase) bool { return c.sudog == s.g.sudog }) {
			claim.semaphore, claim.isJudged = c.library.SemaphoreKind(s.forLibrary(), w.object), true
		}
		w.claimPool(claim.semaphore, w.object)
	})
}

func (c *claimReader) set(w *waiter, found library.Wait) {
	if found.Dial != 0 {
		found = c.dials()[found.Dial] // There is none while the request is queued behind Transport.MaxConnsPerHost.
	}
	if found.Socket != nil {
		connection, _ := c.connections.Of(*found.Socket)
		found.Peer = connection.Remote
	}
	if found.Pool != 0 || found.Peer != "" {
		w.kind, w.object, w.detail, w.peer = found.Kind, found.Pool, found.Detail, found.Peer
	}
}

// findDials reads the goroutines that dial for net/http.
func (c *claimReader) findDials(r *reader) map[uint64]library.Wait {
	var dialers []uint64
	var gs []g
	isDialer := map[uint64]bool{} // by the address of the go statement
	for addrs := range slices.Chunk(r.allGoroutines(), goroutineChunk) {
		gs = r.readGs(addrs, gs)
		for i := range gs {
			pc := gs[i].goPC
			if _, ok := isDialer[pc]; !ok {
				isDialer[pc] = library.IsDialer(r.binary.Function(pc - 1))
			}
			if isDialer[pc] && gs[i].alive() {
				dialers = append(dialers, addrs[i])
			}
		}
	}
	dials := map[uint64]library.Wait{}
	new(stackCopier).visitAll(r, dialers, func(s *stackCopy) {
		want, wait := c.library.Dial(s.forLibrary())
		dials[want] = wait
	})
	return dials
}

// visitAll visits those of the goroutines at addrs that hold still.
func (c *stackCopier) visitAll(r *reader, addrs []uint64, visit func(s *stackCopy)) {
	for len(addrs) > 0 && r.err == nil {
		n := c.copyStacks(r, addrs[:min(len(addrs), goroutineChunk)])
		c.visitStacks(r, addrs[:n], visit)
		addrs = addrs[n:]
	}
}
