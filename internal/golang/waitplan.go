//go:build linux

package golang

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
)

// A waitPlan says how to read the wait of any goroutine with one stack and state.
type waitPlan struct {
	kind dump.WaitKind
	// detail stands if no more is learned of the object.
	detail string
	source waitSource
	// argument holds the address that the runtime's function for the wait was
	// given, and argumentField is how far into the object that points.
	argument      stackSlot
	argumentField uint64
	// isConnect says that a wait until a socket can be written is one for it to connect.
	isConnect bool
	// claim is nil unless a library's call claims the wait. receiver holds the receiver of that call.
	claim    *claim
	receiver stackSlot
}

// A waitSource says what there is to read about the object of a wait.
type waitSource int

const (
	fromNothing    waitSource = iota
	fromChannels              // the channels of the goroutine's sudogs
	fromAddress               // an object of package sync, of which only the address matters
	fromWaitGroup             // its counter
	fromReaders               // the count of the readers that a writer waits for
	fromDescriptor            // a runtime.pollDesc
)

// A stackSlot is the offset of a word from a goroutine's stack pointer, or zero if it is unknown.
// The size of a frame follows from its pc, so goroutines with one stack have the same slots.
type stackSlot uint64

// valueIn returns the word in data, which is a copy of the stack, or zero.
func (s stackSlot) valueIn(data []byte) uint64 {
	if s == 0 || uint64(s)+wordSize > uint64(len(data)) {
		return 0
	}
	return order.Uint64(data[s:])
}

type planKey struct {
	trace  *trace
	reason uint8
}

// planFor returns the plan for g, which waits and has the trace t. It is nil if g waits for the runtime.
func (r *waitReader) planFor(t *trace, g *g) *waitPlan {
	key := planKey{t, g.reason}
	plan, ok := r.plans[key]
	if ok {
		return plan
	}
	if state := r.state(g); !t.system && traceback.IsOwnWait(state) {
		plan = r.newPlan(t, state)
		plan.claim = claimOf(t.stack, plan.kind)
		if plan.claim != nil {
			plan.receiver = r.firstArgument(t, plan.claim.function)
		}
	}
	if r.plans == nil {
		r.plans = map[planKey]*waitPlan{}
	}
	r.plans[key] = plan
	return plan
}

func (r *reader) newPlan(t *trace, state string) *waitPlan {
	wait := traceback.WaitOf(state, t.stack)
	plan := &waitPlan{kind: wait.Kind, detail: wait.Detail}
	switch wait.Kind {
	case dump.WaitReceive, dump.WaitSend, dump.WaitSelect:
		if wait.Detail == "" { // Otherwise that says that it waits for no channel.
			plan.source = fromChannels
		}
	case dump.WaitNetwork:
		plan.source, plan.argument = fromDescriptor, r.firstArgument(t, "internal/poll.runtime_pollWait")
		plan.isConnect = slices.ContainsFunc(t.stack, func(f events.Frame) bool {
			return f.Function == "net.(*netFD).connect"
		})
	default:
		r.planSyncWait(plan, t, state)
	}
	return plan
}

// firstArgument returns the slot with the first argument, or the receiver, of the innermost call of function.
func (r *reader) firstArgument(t *trace, function string) stackSlot {
	offset, _ := r.unwinder.FirstArgumentHome(t.pcs, function)
	return stackSlot(offset)
}
