//go:build linux

package golang

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const (
	// goroutineChunk is small enough for a chunk to stay in the CPU's cache
	// between the two reads of its goroutines.
	goroutineChunk = 512
	stackAttempts  = 8
)

// A kind is what the goroutines of one [dump.Group] have in common.
type kind struct {
	trace  *trace
	state  string
	labels uint64
}

// A collector gathers goroutines into groups on one worker.
type collector struct {
	mounted map[uint64]bool // by id; read-only
	groups  map[kind]*dump.Group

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
		collectors[i] = collector{mounted: mounted, groups: map[kind]*dump.Group{}}
	}
	err := r.inChunks(ctx, len(addrs), goroutineChunk, func(r *reader, worker, start, end int) {
		pending := addrs[start:end]
		for attempt := 1; len(pending) > 0; attempt++ {
			pending = collectors[worker].collect(ctx, r, pending, attempt == stackAttempts)
		}
	})

	d.Summary.Tasks = len(d.Tasks)
	for _, c := range collectors {
		for _, group := range c.groups {
			d.Unmounted = append(d.Unmounted, *group)
			d.Summary.Tasks += len(group.IDs)
		}
	}
	slices.SortFunc(d.Unmounted, func(a, b dump.Group) int { return cmp.Compare(a.IDs[0], b.IDs[0]) })
	return err
}

// collect adds the goroutines at addrs, and returns those that moved while they
// were read. On the last attempt it adds those too.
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

	var previous kind
	var group *dump.Group
	for i := range c.before {
		g, s := &c.before[i], c.stacks[i]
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
			s = r.lastResort(ctx, g)
		}
		if s.trace.system {
			continue
		}
		// Neighbours are mostly alike, which saves a look-up.
		if k := (kind{s.trace, r.state(g), g.labels}); k != previous {
			if r.self && s.trace.isOwn() {
				continue
			}
			previous, group = k, c.group(k, labels[g.labels])
		}
		group.Add(g.id, s.identity)
	}
	return moved
}

func (c *collector) group(k kind, labels map[string]string) *dump.Group {
	group := c.groups[k]
	if group == nil {
		group = &dump.Group{Task: dump.Task{State: k.state, Labels: labels}}
		k.trace.fill(&group.Task)
		c.groups[k] = group
	}
	return group
}

// lastResort returns the stack of a goroutine that does not hold still. It may
// have begun to run since the carriers were read, and can then be sampled.
func (r *reader) lastResort(ctx context.Context, g *g) stack {
	c := &carrier{m: m{addr: g.m}}
	if g.m != 0 && r.settle(ctx, []*carrier{c}) == nil && c.g.alive() && c.g.id == g.id {
		g.status, g.reason = c.g.status, c.g.reason
		return c.stack
	}
	return r.withoutStack(g, "it moved each time it was read, or its memory is corrupt")
}
