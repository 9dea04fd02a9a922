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
}

// A collector gathers goroutines into groups on one worker.
type collector struct {
	mounted map[uint64]bool // by id; read-only
	groups  snapshot.Groups[groupKey]
	links   []lineage.Link

	before, after []g
	origins       []gobinary.Origin
	stacks        []stack
}

// dumpUnmounted adds every goroutine that d does not list yet.
func (r *reader) dumpUnmounted(ctx context.Context, d *dump.Dump) error {
	addrs, ok := r.pointers(r.binary.Globals.AllG, gobinary.MaxGoroutines)
	if !ok {
		d.Notes = append(d.Notes, "The runtime's list of goroutines is corrupt, so only the mounted ones are listed.")
		d.Summary.Tasks = 0
		return nil
	}
	mounted := map[uint64]bool{}
	for _, task := range d.Tasks {
		mounted[task.ID] = true
	}
	var collectors [maxWorkers]collector
	for i := range collectors {
		collectors[i].mounted = mounted
	}
	err := r.inChunks(ctx, len(addrs), goroutineChunk, func(r *reader, worker, start, end int) {
		pending := addrs[start:end]
		for attempt := 1; len(pending) > 0; attempt++ {
			pending = collectors[worker].collect(ctx, r, pending, attempt == stackAttempts)
		}
	})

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
// The process is not stopped, so each goroutine is read before and after its stack.
// The stack counts only if the two reads are equal.
func (c *collector) collect(ctx context.Context, r *reader, addrs []uint64, last bool) (moved []uint64) {
	c.before = r.readGs(addrs, c.before)
	c.origins = c.origins[:0]
	for i := range c.before {
		var origin gobinary.Origin
		if g := &c.before[i]; g.alive() && !g.running() {
			origin = g.saved()
		}
		c.origins = append(c.origins, origin)
	}
	c.stacks = slices.Grow(c.stacks[:0], len(addrs))[:len(addrs)]
	r.readStacks(c.before, c.origins, c.stacks)
	labels := r.readLabelsOf(c.before)
	c.after = r.readGs(addrs, c.after)

	var previous groupKey
	var group *snapshot.Group
	for i := range c.before {
		g, s := &c.before[i], c.stacks[i]
		if s.trace != nil && s.trace.needsParent {
			c.links = append(c.links, lineage.Link{Child: g.id, Parent: g.parent})
		}
		if !g.alive() || c.mounted[g.id] {
			continue
		}
		if s.trace == nil || c.after[i] != *g {
			if !last {
				moved = append(moved, addrs[i])
				continue
			}
			if c.after[i].labels != g.labels {
				g.labels = 0
			}
			s = r.stackOfMoving(ctx, g)
		}
		if s.trace.system {
			continue
		}
		// Neighbours are mostly alike, which saves a look-up.
		if key := (groupKey{s.trace, r.state(g), g.labels}); key != previous {
			if r.self && s.trace.isOwn() {
				continue
			}
			previous, group = key, c.group(key, labels[g.labels])
		}
		group.Add(g.id, s.identity)
	}
	return moved
}

func (c *collector) group(key groupKey, labels map[string]string) *snapshot.Group {
	return c.groups.At(key, func() dump.Task {
		task := dump.Task{State: key.state, Labels: labels}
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
