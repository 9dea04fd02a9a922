//go:build linux

package jvm

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A census lists every virtual thread. That takes longer than the time between two
// collections, so it is cut into batches, each read in one attempt (batch.go):
//
//  1. The work is a queue of stretches: ranges of bins in the hash sets of containers. It
//     starts with the root, the registry of executors, and the scopes of platform threads.
//  2. A batch takes stretches from the queue. If the collector spoils it, it is read again
//     at half the size. No address survives that, so each set has a route that finds it anew.
//  3. The executors in the registry, and the scopes that a task has open, join the queue.
//  4. A bin in which something changed while it was read joins the queue again. After a few
//     tries the tasks that still change are listed without a stack.
//
// Once the queue has proved long, a second goroutine with a reader of its own takes batches too.
// That costs more CPU, so it is left out where most bins have memos (recall.go).

const (
	// A batch has up to maxBatchBins, which keeps its memory within the processor's cache.
	firstBatchBins, maxBatchBins = 256, 2048
	maxBatchBytes                = 4 << 20
	// A queue of longQueue bins is worth a second goroutine.
	longQueue = 32 * maxBatchBins
	maxTries  = 4
	// maxTasks is far above what a heap can hold. It stops a census of corrupt memory.
	maxTasks = 50_000_000
)

// A stretch is the bins of a set from one index up to another, in a table of a given length.
// If the table has grown since, it stands for all the bins that those were split into.
type stretch struct {
	set              *set
	from, to, length int
	tries            int
}

// An errand is what a census does with each virtual thread.
type errand interface {
	// prefetch copies what examine will read of the batch's threads.
	prefetch(b *batch)
	// examine completes m. It may be called for several batches at once, and again for one task.
	examine(b *batch, task hotspot.Object, m *member) (isWanted bool)
	// collect is called once for each member that is wanted, for one at a time.
	collect(m *member)
}

// A census is what the goroutines that read batches share.
type census struct {
	errand errand
	// known is nil unless the census is to use and leave memos.
	known *recollection
	// skipped has the ids of tasks that are not to be collected.
	skipped map[uint64]bool
	// untracked counts the tasks that are in no set.
	untracked int

	// mu guards all that follows.
	mu    sync.Mutex
	queue []stretch
	// queued counts the bins in the queue.
	queued    int
	collected int
	scopes    []*java.Scope
	// owners has the threads whose scopes have been queued.
	owners map[uint64]bool
	// maxID is the highest id of a task or an owner. Scopes are numbered from there on.
	maxID          uint64
	unreadableBins int
}

func newCensus(e errand) *census {
	return &census{errand: e, skipped: map[uint64]bool{}, owners: map[uint64]bool{}}
}

// take runs the errand for every virtual thread.
func (c *census) take(ctx context.Context, r *reader) error {
	if !r.hasScheduler {
		return nil
	}
	if c.known != nil {
		if err := c.known.sweep(ctx, r); err != nil {
			return err
		}
	}
	var roots []discovery
	err := r.steadily(ctx, func() { roots, c.untracked = r.discoverRoots(), r.untrackedTasks() })
	if err != nil {
		return err
	}
	for _, found := range roots {
		c.enqueue(found)
	}
	return c.run(ctx, r)
}

// run works through the queue.
func (c *census) run(ctx context.Context, r *reader) error {
	first := &batch{reader: r, errand: c.errand, known: c.known, size: firstBatchBins}
	err := c.work(ctx, first, func() bool { return c.queued < longQueue })
	if err != nil || c.queued == 0 {
		return err
	}
	always := func() bool { return true }
	var wg sync.WaitGroup
	var errSecond error
	if pace.Workers(ctx) > 1 && !c.known.hasMost() {
		second := &batch{reader: r.newReader(false), errand: c.errand, known: c.known, size: firstBatchBins}
		wg.Go(func() { errSecond = c.work(ctx, second, always) })
	}
	err = c.work(ctx, first, always)
	wg.Wait()
	return cmp.Or(err, errSecond)
}

// work reads batches until the queue is empty, or shouldGoOn, which is called under the lock, says to stop.
func (c *census) work(ctx context.Context, b *batch, shouldGoOn func() bool) error {
	for {
		c.exchange(b, shouldGoOn)
		if len(b.stretches) == 0 {
			return nil
		}
		if err := cmp.Or(b.read(ctx), ctx.Err()); err != nil {
			return err
		}
	}
}

// exchange takes in what a batch has read, queues again what it has not, and gives it its next stretches.
func (c *census) exchange(b *batch, shouldGoOn func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range b.bins {
		c.merge(&b.bins[i], b.membersIn(&b.bins[i]))
	}
	for _, s := range b.unread() {
		c.push(s)
	}
	b.bins, b.stretches = b.bins[:0], b.stretches[:0]
	if c.collected < maxTasks && shouldGoOn() {
		b.stretches = c.pop(b.stretches, b.size)
	}
}

// push adds a stretch to the queue, unless it is empty.
func (c *census) push(s stretch) {
	if s.from < s.to {
		c.queue, c.queued = append(c.queue, s), c.queued+s.to-s.from
	}
}

// pop moves the first n bins of the queue to taken.
func (c *census) pop(taken []stretch, n int) []stretch {
	for n > 0 && len(c.queue) > 0 {
		s := c.queue[0]
		s.to = min(s.to, s.from+n)
		taken, n, c.queued = append(taken, s), n-(s.to-s.from), c.queued-(s.to-s.from)
		c.queue[0].from = s.to
		if c.queue[0].from == c.queue[0].to {
			c.queue = c.queue[1:]
		}
	}
	return taken
}

// enqueue queues the sets of a discovery. A thread's scopes can be found in two ways, but are queued once.
func (c *census) enqueue(found discovery) {
	c.maxID = max(c.maxID, found.owner)
	if len(found.stretches) == 0 || c.owners[found.owner] {
		return
	}
	if found.owner != 0 {
		c.owners[found.owner] = true
	}
	for _, s := range found.stretches {
		if s.set.scope != nil {
			c.scopes = append(c.scopes, s.set.scope)
		}
		c.push(s)
	}
}

// merge lists the members of a bin that has been read, or queues it for another try.
func (c *census) merge(b *bin, members []member) {
	needsRetry := b.isBroken
	for i := range members {
		m := &members[i]
		needsRetry = needsRetry || (m.note != "" && m.note != notStartedNote && !c.skipped[m.id])
	}
	if needsRetry && b.tries+1 < maxTries {
		c.push(stretch{set: b.set, from: b.index, to: b.index + 1, length: b.length, tries: b.tries + 1})
		return
	}
	if b.isBroken {
		c.unreadableBins++
		// The list may be a cycle, which has given some members many times.
		slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
		members = slices.CompactFunc(members, func(a, b member) bool { return a.id == b.id })
	}
	for i := range members {
		m := &members[i]
		if b.set.scope != nil {
			b.set.scope.Members = append(b.set.scope.Members, m.id)
		}
		if !c.skipped[m.id] {
			c.maxID, c.collected = max(c.maxID, m.id), c.collected+1
			c.errand.collect(m)
		}
	}
	c.known.keep(b, members)
	for _, found := range b.discoveries {
		c.enqueue(found)
	}
}
