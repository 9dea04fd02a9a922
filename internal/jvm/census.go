//go:build linux

package jvm

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/render/printable"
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

const (
	// A batch has up to maxBatchBins, which keeps its memory within the processor's cache.
	firstBatchBins, maxBatchBins = 256, 2048
	maxBatchBytes                = 4 << 20
	// A queue of longQueue bins is worth a second goroutine.
	longQueue = 32 * maxBatchBins
	maxTries  = 4
	// maxTasks is far above what a heap can hold. It stops a census of corrupt memory.
	maxTasks = 50_000_000

	notStartedNote  = "no stack: it has not started"
	keptRunningNote = "no stack: it kept running while it was read"
)

// A stretch is the bins of a set from one index up to another, in a table of a given length.
// If the table has grown since, it stands for all the bins that those were split into.
type stretch struct {
	set              *set
	from, to, length int
	tries            int
}

// A census is what the goroutines that read batches share.
type census struct {
	// mounted has the ids of the tasks that the dump lists already.
	mounted map[uint64]bool

	// mu guards all that follows.
	mu    sync.Mutex
	queue []stretch
	// queued counts the bins in the queue.
	queued int
	roster roster
	scopes []*java.Scope
	// owners has the threads whose scopes have been queued.
	owners map[uint64]bool
	// maxID is the highest id of a task or an owner. Scopes are numbered from there on.
	maxID          uint64
	unreadableBins int
}

// addUnmounted adds to d all tasks that it does not list as mounted, and the tree of scopes.
func (r *reader) addUnmounted(ctx context.Context, d *dump.Dump) error {
	c := &census{mounted: map[uint64]bool{}, owners: map[uint64]bool{}}
	for _, task := range d.Tasks {
		c.mounted[task.ID], c.maxID = true, max(c.maxID, task.ID)
	}
	var untracked int
	var roots []discovery
	err := r.steadily(ctx, func() { roots, untracked = r.discoverRoots(), r.untrackedTasks() })
	if err != nil {
		return err
	}
	for _, found := range roots {
		c.enqueue(found)
	}
	if err := c.run(ctx, r); err != nil {
		return err
	}

	d.Unmounted = c.roster.groups()
	java.AddScopes(d, c.scopes, c.maxID+1)
	if untracked > 0 {
		d.Notes = append(d.Notes, "With -Djdk.trackAllThreads=false the JVM keeps no list of the tasks that were "+
			"started outside an executor or scope. Of these "+printable.Number(untracked)+", only the mounted ones are listed.")
	} else {
		d.Summary.Tasks = len(d.Tasks) + c.roster.size
	}
	if c.unreadableBins > 0 || len(c.queue) > 0 {
		d.Notes = append(d.Notes, "Some of the JVM's sets of threads could not be read, so tasks may be missing.")
	}
	return nil
}

// run works through the queue.
func (c *census) run(ctx context.Context, r *reader) error {
	first := &batch{reader: r, size: firstBatchBins}
	err := c.work(ctx, first, func() bool { return c.queued < longQueue })
	if err != nil || c.queued == 0 {
		return err
	}
	always := func() bool { return true }
	var wg sync.WaitGroup
	var errSecond error
	if runtime.GOMAXPROCS(0) > 1 {
		second := &batch{reader: r.newReader(false), size: firstBatchBins}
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
	if c.roster.size < maxTasks && shouldGoOn() {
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
	needsRetry := func(m member) bool { return m.note != "" && m.note != notStartedNote && !c.mounted[m.id] }
	if (b.isBroken || slices.ContainsFunc(members, needsRetry)) && b.tries+1 < maxTries {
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
		if !c.mounted[m.id] {
			c.maxID = max(c.maxID, m.id)
			c.roster.add(m, b.set.container)
		}
	}
	for _, found := range b.discoveries {
		c.enqueue(found)
	}
}
