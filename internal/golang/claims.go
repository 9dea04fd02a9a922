//go:build linux

package golang

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A claim says that a goroutine which is parked in a library's call waits for the receiver of that
// call, such as a pool, and not just for the channel with which the library implements that.
type claim struct {
	function string
	// parkedIn is the wait that the runtime sees, and kind the one that it stands for.
	parkedIn, kind dump.WaitKind
	detail         string
}

var claims = []claim{
	{function: "database/sql.(*DB).conn", parkedIn: dump.WaitSelect, kind: dump.WaitPool, detail: "database/sql"},
}

// claimOf returns the claim on a wait with this stack, or nil. It is asked once for each distinct stack.
func claimOf(stack events.Stack, parkedIn dump.WaitKind) *claim {
	for i := range claims {
		if c := &claims[i]; c.parkedIn == parkedIn && len(stack) > 0 && stack[0].Function == c.function {
			return c
		}
	}
	return nil
}

// applyClaims rewrites the waits of a chunk that are claimed. It comes after all else is read of them.
func (r *waitReader) applyClaims() {
	for i := range r.waiters {
		if w := &r.waiters[i]; w.receiver != 0 {
			w.kind, w.object, w.detail = w.plan.claim.kind, w.receiver, w.plan.claim.detail
		}
	}
}
