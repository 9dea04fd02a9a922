//go:build linux

package golang

// Waits: what each parked goroutine waits for.
//
// A g says only why it is parked, such as "chan receive". The object is found in steps, each of
// which is one batch of reads for a whole chunk of goroutines:
//
//  1. Plan (waitplan.go), once for each distinct stack. The reason and the frames give the kind of wait,
//     and the slot of the stack that holds the address of a semaphore, a sync.Cond or a descriptor.
//  2. Begin. Take that address from the copy of the stack that was unwound, at no further cost.
//  3. Follow g.waiting to the goroutine's sudogs, and those to their channels (channels.go).
//  4. Read what else describes the object: a counter (syncwaits.go) or a socket (network.go).
//  5. Let a library's call claim the wait, as one for a pool or a peer (claims.go).
//
// The collector then reads each g again, and keeps the wait only if the goroutine has not moved.
// Whatever cannot be read, or does not point back to the goroutine, costs only that part of the wait.

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A wait is a [dump.Wait] that can be compared. It is zero for a goroutine that does not wait.
type wait struct {
	kind dump.WaitKind
	// object is an address, or zero.
	object       uint64
	detail, peer string
	age          time.Duration
}

// export returns w as a dump has it. All that wait for one peer have it as their object.
func (w *wait) export() *dump.Wait {
	if w.kind == "" {
		return nil
	}
	out := &dump.Wait{Kind: w.kind, Object: w.peer, Detail: w.detail, Peer: w.peer, Age: w.age}
	if w.object != 0 && w.peer == "" {
		out.Object = "0x" + strconv.FormatUint(w.object, 16)
	}
	return out
}

// A waiter is a goroutine whose wait is being read.
type waiter struct {
	// plan is nil if the goroutine does not wait, and all else is then zero.
	plan *waitPlan
	wait
	// g is the goroutine's address, and sudog that of its next sudog to be read.
	g, sudog uint64
	// receiver is that of the call that claims the wait, or zero.
	receiver uint64
	// cases has the channels that it waits for.
	cases []channelCase
	mark  uint64
}

// A waitContext is what the workers of one dump have in common.
type waitContext struct {
	// clock is the time on the process's monotonic clock.
	clock       time.Duration
	connections *proc.Connections
}

func (p *Process) newWaitContext() *waitContext {
	return &waitContext{clock: p.kernel.Monotonic(), connections: p.kernel.Connections()}
}

// A waitReader reads the waits of one chunk of goroutines after another, on one worker.
type waitReader struct {
	*reader
	*waitContext
	// waiters has an element for each goroutine of the chunk.
	waiters []waiter

	plans    map[planKey]*waitPlan
	lastKey  planKey
	lastPlan *waitPlan
	// claims is nil until a claim needs it.
	claims *claimReader
	// details has the descriptions of channels, so that equal ones are made once.
	details      snapshot.Stacks[string]
	namedSockets int

	detailKey []byte
	addrs     []uint64
	picked    []*waiter
}

// reset starts a chunk of n goroutines, which r is to read.
func (r *waitReader) reset(with *reader, n int) {
	r.reader = with
	r.waiters = slices.Grow(r.waiters[:0], n)[:n]
	for i := range r.waiters {
		r.waiters[i] = waiter{cases: r.waiters[i].cases[:0]}
	}
}

// begin sets w to what the goroutine g at addr and the copy of its stack say about its wait.
func (r *waitReader) begin(w *waiter, addr uint64, g *g, t *trace, data []byte) {
	if !g.waiting() {
		return
	}
	// Neighbours are mostly alike, which saves a look-up.
	if key := (planKey{t, g.reason}); key != r.lastKey {
		r.lastKey, r.lastPlan = key, r.planFor(t, g)
	}
	w.plan = r.lastPlan
	if w.plan == nil {
		return
	}
	w.wait = wait{kind: w.plan.kind, detail: w.plan.detail, age: waitAge(g.waitSince, r.clock)}
	w.g, w.sudog, w.receiver = addr, g.sudog, w.plan.receiver.valueIn(data)
	w.setArgument(w.plan.argument.valueIn(data))
}

// setArgument sets the object from the address that the runtime's function for the wait was given.
func (w *waiter) setArgument(addr uint64) {
	if addr > w.plan.argumentField {
		w.object = addr - w.plan.argumentField
	}
}

// finish reads the rest of the waits that were begun.
func (r *waitReader) finish() {
	r.readSudogs()
	r.readChannels()
	r.readCounters()
	r.readDescriptors()
	r.applyClaims()
}

// eachWaiter reads the extent at the address that pick gives for a waiter, and passes it to visit.
// It leaves out the waiters for which that is zero or unmapped, and returns how many it has visited.
func (r *waitReader) eachWaiter(extent gobinary.Extent, pick func(*waiter) uint64, visit func(*waiter, fields)) int {
	r.addrs, r.picked = r.addrs[:0], r.picked[:0]
	for i := range r.waiters {
		w := &r.waiters[i]
		if w.plan == nil {
			continue
		}
		if addr := pick(w); addr != 0 {
			r.addrs, r.picked = append(r.addrs, addr), append(r.picked, w)
		}
	}
	visited := 0
	r.each(r.addrs, extent, func(i int, data []byte) {
		if len(data) > 0 {
			visit(r.picked[i], fields{data, extent.Start})
			visited++
		}
	})
	return visited
}

// fields is a copy of a struct from the offset start on.
type fields struct {
	data  []byte
	start uint64
}

func (f fields) byte(offset uint64) uint8  { return f.data[offset-f.start] }
func (f fields) word(offset uint64) uint64 { return order.Uint64(f.data[offset-f.start:]) }
func (f fields) int32(offset uint64) int   { return int(int32(order.Uint32(f.data[offset-f.start:]))) }

// waitAge returns for how long a goroutine has waited, in whole minutes as in the runtime's own dumps, or zero.
//
// The runtime does not time waits. The first collection that finds a goroutine waiting stamps it with
// the end of the collection before, which can be two minutes earlier. A lower age says nothing.
func waitAge(waitSince uint64, now time.Duration) time.Duration {
	const forcedCollectionPeriod = 2 * time.Minute
	if waitSince == 0 || waitSince > uint64(now) {
		return 0
	}
	age := (now - time.Duration(waitSince)).Truncate(time.Minute)
	if age <= forcedCollectionPeriod {
		return 0
	}
	return age
}

// notesOnWaits says what the waits of this program lack.
func (p *Process) notesOnWaits() []string {
	switch l := &p.binary.Layout.Waits; {
	case l.SudogErr != nil:
		return []string{fmt.Sprintf("Waits for channels do not say for which: the runtime has %v.", l.SudogErr)}
	case l.ChanErr != nil:
		return []string{fmt.Sprintf("Waits for channels lack their types and fill: the runtime has %v.", l.ChanErr)}
	default:
		return nil
	}
}
