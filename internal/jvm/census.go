//go:build linux

package jvm

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/java"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/printable"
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
//     tries its restless tasks are listed without a stack.

const (
	// A batch has up to maxBatchBins, which keeps its memory within the processor's cache.
	firstBatchBins, maxBatchBins = 256, 2048
	maxBatchBytes                = 8 << 20
	maxTries                     = 4
	// maxTasks is far above what a heap can hold. It stops a census of corrupt memory.
	maxTasks = 50_000_000

	notStartedNote = "no stack: it has not started"
	restlessNote   = "no stack: it kept running while it was read"
)

// A route finds an object from a static field or a thread, once in each attempt.
type route struct {
	find    func() hotspot.Object
	found   hotspot.Object
	attempt int
}

func (r *reader) follow(p *route) hotspot.Object {
	if p.attempt != r.Attempts() {
		p.found = p.find()
		if r.OK() {
			p.attempt = r.Attempts()
		}
	}
	return p.found
}

// A set is the hash set of a container's threads, or the registry of containers.
type set struct {
	route
	isRegistry bool
	// container is the name that its tasks get.
	container string
	// scope is nil unless it is a scope's.
	scope *java.Scope
}

// A stretch is the bins of a set from one index up to another, in a table of a given length.
// If the table has grown since, it stands for all the bins that those were split into.
type stretch struct {
	set              *set
	from, to, length int
	tries            int
}

type census struct {
	*reader
	queue []stretch
	batch batch
	// batchBins is the size of the next batch.
	batchBins int

	// mounted has the ids of the tasks that the dump lists already.
	mounted map[uint64]bool
	groups  []dump.Group
	byLook  map[look]int // into groups
	scopes  []*java.Scope
	// owners has the threads whose scopes have been queued.
	owners         map[uint64]bool
	tasks          int
	maxID          uint64
	unreadableBins int
}

// A look is what the tasks of a group have in common.
type look struct {
	trace                  *hotspot.Trace
	state, container, note string
}

// addUnmounted adds to d all tasks that it does not list as mounted, and the tree of scopes.
func (r *reader) addUnmounted(ctx context.Context, d *dump.Dump) error {
	c := &census{
		reader: r, batchBins: firstBatchBins, tasks: len(d.Tasks),
		mounted: map[uint64]bool{}, byLook: map[look]int{}, owners: map[uint64]bool{},
	}
	for _, task := range d.Tasks {
		c.mounted[task.ID], c.maxID = true, max(c.maxID, task.ID)
	}
	var untracked int
	var roots []discovery
	err := r.steadily(ctx, func() { roots, untracked = c.findRoots(), r.untrackedTasks() })
	if err != nil {
		return err
	}
	for _, found := range roots {
		c.enqueue(found)
	}
	for len(c.queue) > 0 && c.tasks < maxTasks {
		if err := c.readBatch(ctx); err != nil {
			return err
		}
	}

	d.Unmounted = c.groups
	scopes := make([]java.Scope, len(c.scopes))
	for i, scope := range c.scopes {
		scopes[i] = *scope
	}
	java.AddScopes(d, scopes, c.maxID+1)
	if untracked > 0 {
		d.Notes = append(d.Notes, "With -Djdk.trackAllThreads=false the JVM keeps no list of the tasks that were "+
			"started outside an executor or scope. Of these "+printable.Number(untracked)+", only the mounted ones are listed.")
	} else {
		d.Summary.Tasks = c.tasks
	}
	if c.unreadableBins > 0 || len(c.queue) > 0 {
		d.Notes = append(d.Notes, "Some of the JVM's sets of threads could not be read, so tasks may be missing.")
	}
	return nil
}

// A discovery is a container, or the scopes of one thread, whose members are yet to be read.
type discovery struct {
	// owner is the id of the thread whose scopes these are, or zero.
	owner     uint64
	stretches []stretch
}

func (c *census) findRoots() []discovery {
	found := []discovery{{stretches: []stretch{
		c.whole(&set{route: route{find: c.rootMembers}}),
		c.whole(&set{route: route{find: c.registry}, isRegistry: true}),
	}}}
	addrs := c.Threads(nil)
	c.PrefetchThreads(addrs)
	for _, addr := range addrs {
		self := c.Thread(addr).Self
		thread := &route{find: func() hotspot.Object { return c.Instance(c.Resolve(self), c.jdk.thread) }}
		found = append(found, c.discoverScopes(thread))
	}
	return found
}

// whole returns the stretch of all of a set's bins.
func (c *census) whole(s *set) stretch {
	length := tableOf(c.follow(&s.route)).Len()
	return stretch{set: s, to: length, length: length}
}

func (c *census) discoverScopes(thread *route) discovery {
	found := discovery{owner: c.idOf(c.follow(thread))}
	for depth := range c.scopesOf(c.follow(thread)) {
		members := func() hotspot.Object {
			owner := c.follow(thread)
			if scopes := c.scopesOf(owner); depth < len(scopes) && c.idOf(owner) == found.owner {
				return c.membersOf(scopes[depth])
			}
			return c.Object(0)
		}
		s := &set{route: route{find: members}, container: java.ScopeName, scope: &java.Scope{Owner: found.owner}}
		found.stretches = append(found.stretches, c.whole(s))
	}
	return found
}

// discoverRegistered describes the container that a member of the registry refers to.
func (c *census) discoverRegistered(registry *set, reference hotspot.Object, hash int) discovery {
	// Among very many members, two may have one hash.
	rank := slices.IndexFunc(c.membersWith(c.follow(&registry.route), hash), func(o hotspot.Object) bool {
		return o.Ref == reference.Ref
	})
	container := func() hotspot.Object {
		if equals := c.membersWith(c.follow(&registry.route), hash); 0 <= rank && rank < len(equals) {
			return equals[rank].Follow("referent")
		}
		return c.Object(0)
	}
	referent := reference.Follow("referent")
	if hasClass(referent, scopeContainerClass) { // a scope is registered if its owner is not tracked
		return c.discoverScopes(&route{find: func() hotspot.Object { return container().Follow("owner") }})
	}
	s := &set{route: route{find: func() hotspot.Object { return c.membersOf(container()) }}}
	s.container = containerName(referent)
	return discovery{stretches: []stretch{c.whole(s)}}
}

// discoverScopesOfMember is for the task with an id and a hash in a set.
func (c *census) discoverScopesOfMember(in *set, id uint64, hash int) discovery {
	return c.discoverScopes(&route{find: func() hotspot.Object {
		for _, member := range c.membersWith(c.follow(&in.route), hash) {
			if c.idOf(member) == id {
				return member
			}
		}
		return c.Object(0)
	}})
}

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
		if s.length > 0 {
			c.queue = append(c.queue, s)
		}
	}
}

// readBatch reads the next bins of the queue, and takes in what they hold.
func (c *census) readBatch(ctx context.Context) error {
	attempts := 0
	err := c.steadily(ctx, func() {
		if attempts > 0 {
			c.batchBins = max(c.batchBins/2, 1)
		}
		attempts++
		c.readBins()
	})
	if err != nil {
		return err
	}
	c.dropBins(c.batchBins)
	for i := range c.batch.bins {
		c.takeIn(&c.batch.bins[i])
	}
	if c.Size() > maxBatchBytes {
		c.batchBins = max(c.batchBins/2, 1)
	} else {
		c.batchBins = min(c.batchBins+c.batchBins/4+1, maxBatchBins)
	}
	return ctx.Err()
}

// dropBins removes the first n bins from the queue.
func (c *census) dropBins(n int) {
	for len(c.queue) > 0 && n >= c.queue[0].to-c.queue[0].from {
		n -= c.queue[0].to - c.queue[0].from
		c.queue = c.queue[1:]
	}
	if len(c.queue) > 0 {
		c.queue[0].from += n
	}
}

func (c *census) takeIn(b *bin) {
	members := c.batch.members[b.firstMember:b.endMember]
	isRestless := func(m member) bool { return m.note != "" && m.note != notStartedNote && !c.mounted[m.id] }
	if (b.isBroken || slices.ContainsFunc(members, isRestless)) && b.tries+1 < maxTries {
		c.queue = append(c.queue, stretch{set: b.set, from: b.index, to: b.index + 1, length: b.length, tries: b.tries + 1})
		return
	}
	if b.isBroken { // and may be a cycle
		c.unreadableBins++
		slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
		members = slices.CompactFunc(members, func(a, b member) bool { return a.id == b.id })
	}
	for i := range members {
		c.add(b.set, &members[i])
	}
	for _, found := range b.discoveries {
		c.enqueue(found)
	}
}

func (c *census) add(in *set, m *member) {
	if in.scope != nil {
		in.scope.Members = append(in.scope.Members, m.id)
	}
	if c.mounted[m.id] {
		return
	}
	c.tasks++
	c.maxID = max(c.maxID, m.id)
	key := look{m.trace, m.state, in.container, m.note}
	i, ok := c.byLook[key]
	if !ok {
		task := dump.Task{State: m.state, Container: in.container, StackNote: m.note}
		if m.trace != nil {
			task.Stack = m.trace.Stack
		}
		i, c.byLook[key] = len(c.groups), len(c.groups)
		c.groups = append(c.groups, dump.Group{Task: task})
	}
	if m.name == "" {
		c.groups[i].Add(m.id, nil)
	} else {
		c.groups[i].Add(m.id, &dump.Identity{Name: m.name})
	}
}
