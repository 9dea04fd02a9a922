//go:build linux

package golang

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	// goroutineChunk is small enough for a chunk to stay in the CPU's cache
	// between the two reads of its goroutines.
	goroutineChunk = 512
	stackAttempts  = 8
)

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
	marks []snapshot.Mark

	before, after []g
	origins       []gobinary.Origin
	stacks        []stack
}

// dumpUnmounted adds every goroutine that look does not list yet, and the waits of all.
func (r *reader) dumpUnmounted(ctx context.Context, look *snapshot.Look, withMarks bool) error {
	d := look.Dump
	addrs, ok := r.pointers(r.binary.Globals.AllG, gobinary.MaxGoroutines)
	if !ok {
		d.Notes = append(d.Notes, "The runtime's list of goroutines is corrupt, so only the mounted ones are listed.")
		d.Summary.Tasks = 0
		return nil
	}
	d.Notes = append(d.Notes, r.notesOnWaits()...)
	mounted := map[uint64]*dump.Task{}
	for i := range d.Tasks {
		mounted[d.Tasks[i].ID] = &d.Tasks[i]
	}
	var marks []snapshot.Mark
	if withMarks {
		marks = make([]snapshot.Mark, len(addrs), len(addrs)+len(look.Marks))
	}
	var collectors [maxWorkers]collector
	shared := r.newWaitContext()
	for i := range collectors {
		collectors[i].mounted, collectors[i].waits.waitContext = mounted, shared
	}
	err := r.inChunks(ctx, len(addrs), goroutineChunk, func(r *reader, worker, start, end int) {
		if withMarks {
			collectors[worker].marks = marks[start:start:end]
		}
		pending := addrs[start:end]
		for attempt := 1; len(pending) > 0; attempt++ {
			pending = collectors[worker].collect(ctx, r, pending, attempt == stackAttempts)
		}
	})

	look.Marks = append(slices.DeleteFunc(marks, func(m snapshot.Mark) bool { return m.Task == 0 }), look.Marks...)
	var links []lineage.Link
	for i := range collectors {
		d.Unmounted = collectors[i].groups.AppendTo(d.Unmounted)
		links = append(links, collectors[i].links...)
	}
	lineage.Apply(d, links)
	d.Summary.Tasks = len(d.Tasks)
	for i := range d.Unmounted {
		d.Summary.Tasks += len(d.Unmounted[i].IDs)
	}
	slices.SortFunc(d.Unmounted, func(a, b dump.Group) int { return cmp.Compare(a.IDs[0], b.IDs[0]) })
	return err
}

// collect adds the goroutines at addrs, and returns those that moved while they
// were read. On the last attempt it adds those too.
//
// The process is not stopped, so each goroutine is read before and after its stack
// and its wait. Those count only if the two reads are equal.
func (c *collector) collect(ctx context.Context, r *reader, addrs []uint64, last bool) (moved []uint64) {
	c.before = r.readGs(addrs, c.before)
	c.readStacksAndWaits(r, addrs)
	labels := r.readLabelsOf(c.before)
	c.after = r.readGs(addrs, c.after)

	var previous groupKey
	var group *snapshot.Group
	for i := range c.before {
		g, s, w := &c.before[i], c.stacks[i], &c.waits.waiters[i]
		if s.trace != nil && s.trace.needsParent {
			c.links = append(c.links, lineage.Link{Child: g.id, Parent: g.parent})
		}
		if !g.alive() {
			continue
		}
		heldStill := s.trace != nil && c.after[i] == *g
		if task := c.mounted[g.id]; task != nil {
			if w.plan != nil && !heldStill && !last {
				moved = append(moved, addrs[i])
			} else if w.plan != nil && heldStill {
				c.addMountedWait(task, r.state(g), s.trace, w)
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
		if w.object != 0 && !w.isGroupedByObject() {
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
		c.addMark(g.id, w)
	}
	return moved
}

// readStacksAndWaits reads those of the goroutines in c.before, which are at addrs.
func (c *collector) readStacksAndWaits(r *reader, addrs []uint64) {
	c.origins = c.origins[:0]
	for i := range c.before {
		var origin gobinary.Origin
		if g := &c.before[i]; g.alive() && !g.running() {
			origin = g.saved()
		}
		c.origins = append(c.origins, origin)
	}
	c.stacks = slices.Grow(c.stacks[:0], len(addrs))[:len(addrs)]
	clear(c.stacks)
	c.waits.reset(r, len(addrs))
	r.eachStack(c.before, c.origins, func(i int, s stack, data []byte) {
		g, w := &c.before[i], &c.waits.waiters[i]
		c.stacks[i] = s
		c.waits.begin(w, addrs[i], g, s.trace, data)
		if c.marks != nil && w.plan != nil {
			w.mark = hashOfWait(g, s.trace, data)
		}
	})
	c.waits.finish()
}

// addMountedWait gives a mounted task its wait, unless it has gone elsewhere since the carriers were read.
func (c *collector) addMountedWait(task *dump.Task, state string, t *trace, w *waiter) {
	if task.State == state && slices.Equal(task.Stack, t.stack) {
		task.Wait = w.export()
		c.addMark(task.ID, w)
	}
}

func (c *collector) addMark(id uint64, w *waiter) {
	if c.marks != nil && w.plan != nil {
		c.marks = append(c.marks, snapshot.Mark{Task: id, Wait: w.mark})
	}
}

func (c *collector) group(key groupKey, labels map[string]string) *snapshot.Group {
	return c.groups.At(key, func() dump.Task {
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
