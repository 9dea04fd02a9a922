//go:build linux

package golang

import (
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// maxLockGroups bounds the groups that one worker makes for single locks and pools, at a kilobyte each.
const maxLockGroups = 20_000

// A groupKey is what the goroutines of one [dump.Group] have in common.
type groupKey struct {
	trace  *trace
	state  string
	labels uint64
	wait   wait
	// hasObjects says that each goroutine has an object of its own, which is not in wait.
	hasObjects bool
}

// A collector gathers goroutines into groups on one worker.
type collector struct {
	// mounted has the tasks that the dump already lists, by id. Only the one
	// worker that meets a task's g writes to that task.
	mounted map[uint64]*dump.Task
	groups  snapshot.Groups[groupKey]
	links   []lineage.Link
	waits   waitReader
	// marks has room for those of the current chunk, or is nil if none are wanted.
	marks    []snapshot.Mark
	rechecks []recheck
	// lockGroups counts the groups for single locks and pools, and
	// ungrouped the goroutines that would need one beyond the bound.
	lockGroups, ungrouped int

	recaller
	// isAlone says that there is no other worker.
	isAlone bool

	// pending has the addresses of the goroutines that are to be read in full, and memos nil or a memo for each.
	pending       []uint64
	memos         []*memo
	before, after []g
	origins       []gobinary.Origin
	stacks        []stack
}

// collectChunk adds the goroutines at addrs. memos is nil, or has an element for each, which it updates.
func (c *collector) collectChunk(ctx context.Context, r *reader, addrs []uint64, memos []memo) {
	for attempt := 1; len(addrs) > 0; attempt++ {
		c.recall(r, addrs, memos)
		addrs, memos = c.collect(ctx, r, attempt == stackAttempts), nil
	}
}

// collect adds the pending goroutines, and returns those that moved while they
// were read. On the last attempt it adds those too.
//
// The process is not stopped, so each goroutine is read before and after its stack
// and its wait. Those count only if the two reads are equal.
func (c *collector) collect(ctx context.Context, r *reader, last bool) (moved []uint64) {
	addrs := c.pending
	c.readStacksAndWaits(r, addrs)
	labels := r.readLabelsOf(c.before)
	c.after = r.readGs(addrs, c.after)

	var previous groupKey
	var group *snapshot.Group
	for i := range c.before {
		g, s, w := &c.before[i], c.stacks[i], &c.waits.waiters[i]
		if s.trace != nil && s.trace.needsParent {
			c.addLink(g.id, g.parent)
		}
		heldStill := s.trace != nil && c.after[i] == *g
		if task := c.mounted[g.id]; task != nil {
			if w.plan != nil && !heldStill && !last {
				moved = append(moved, addrs[i])
			} else if w.plan != nil && heldStill {
				c.addMountedWait(task, r.state(g), g, s.trace, w)
			}
			continue
		}
		if !heldStill {
			if !last {
				moved = append(moved, addrs[i])
				continue
			}
			if c.after[i].labels != g.labels {
				g.labels = 0
			}
			s, *w = r.stackOfMoving(ctx, g), waiter{}
		}
		if s.trace.system {
			continue
		}
		key := groupKey{trace: s.trace, state: r.state(g), labels: g.labels, wait: w.wait}
		if w.peer != "" {
			key.wait.object = 0 // The peer stands for it.
		} else if w.object != 0 && !c.groupsByObject(&key) {
			key.wait.object, key.hasObjects = 0, true
		}
		// Neighbours are mostly alike, which saves a look-up.
		if key != previous {
			if r.self && s.trace.isOwn() {
				continue
			}
			previous, group = key, c.group(key, labels[g.labels])
		}
		if key.hasObjects {
			group.AddWithObject(g.id, s.identity, w.object)
		} else {
			group.Add(g.id, s.identity)
		}
		c.addMark(g, w, len(group.IDs) <= recheckedInGroup)
		// An identity has an age, which is on the stack.
		if c.memos[i] != nil && s.identity == nil {
			c.remember(c.memos[i], g, w, group, &key)
		}
	}
	return moved
}

func (c *collector) addLink(child, parent uint64) {
	c.links = append(c.links, lineage.Link{Child: child, Parent: parent})
}

// readStacksAndWaits reads those of the goroutines in c.before, which are at addrs.
func (c *collector) readStacksAndWaits(r *reader, addrs []uint64) {
	c.origins = c.origins[:0]
	for i := range c.before {
		var origin gobinary.Origin
		if g := &c.before[i]; !g.running() {
			origin = g.saved()
		}
		c.origins = append(c.origins, origin)
	}
	c.stacks = slices.Grow(c.stacks[:0], len(addrs))[:len(addrs)]
	clear(c.stacks)
	c.waits.reset(r, len(addrs))
	r.unwindStacks(c.before, c.origins, func(i int, s stack, data []byte) {
		g, w := &c.before[i], &c.waits.waiters[i]
		c.stacks[i] = s
		c.waits.begin(w, addrs[i], g, s.trace, data)
		if c.marks != nil && w.plan != nil {
			w.mark = hashOfWait(addrs[i], g, data)
		}
	})
	c.waits.finish()
}

// addMountedWait gives a mounted task its wait, unless it has gone elsewhere since the carriers were read.
func (c *collector) addMountedWait(task *dump.Task, state string, g *g, t *trace, w *waiter) {
	if task.State == state && slices.Equal(task.Stack, t.stack) {
		task.Wait = w.export()
		c.addMark(g, w, true)
	}
}

// addMark marks the wait of g, if it waits and marks are wanted.
func (c *collector) addMark(g *g, w *waiter, isRechecked bool) {
	if c.marks == nil || w.plan == nil {
		return
	}
	c.marks = append(c.marks, snapshot.Mark{Task: g.id, Wait: w.mark})
	if isRechecked {
		c.rechecks = append(c.rechecks, recheck{&c.marks[len(c.marks)-1], w.g, g.seq})
	}
}

// groupsByObject reports whether the waiters of the object in key are to be a group of their own.
func (c *collector) groupsByObject(key *groupKey) bool {
	if !key.wait.kind.IsForHeld() {
		return false
	}
	if c.lockGroups >= maxLockGroups && !c.groups.Has(*key) {
		c.ungrouped++
		return false
	}
	return true
}

func (c *collector) group(key groupKey, labels map[string]string) *snapshot.Group {
	return c.groups.At(key, func() dump.Task {
		if key.wait.object != 0 {
			c.lockGroups++
		}
		task := dump.Task{State: key.state, Labels: labels, Wait: key.wait.export()}
		key.trace.fill(&task)
		return task
	})
}

// stackOfMoving returns the stack of a goroutine that does not hold still. It may
// have begun to run since the carriers were read, and can then be sampled.
func (r *reader) stackOfMoving(ctx context.Context, g *g) stack {
	c := &carrier{m: m{addr: g.m}}
	if g.m != 0 && r.settle(ctx, []*carrier{c}) == nil && c.g.alive() && c.g.id == g.id {
		g.status, g.reason = c.g.status, c.g.reason
		return c.stack
	}
	return r.withoutStack(g, "it moved each time it was read, or its memory is corrupt")
}
