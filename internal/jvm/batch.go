//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A batch is what one attempt of a census has read. Its slices are reused by the next.
type batch struct {
	bins    []bin
	members []member
	// name is the last one that was read. Most tasks share the empty one.
	name    string
	nameRef hotspot.Ref

	nodes, threads, next, further []hotspot.Ref
}

// A bin is one list of a set's table, which had a given length.
type bin struct {
	set           *set
	index, length int
	tries         int
	head          hotspot.Ref

	// These two bound its part of the batch's members.
	firstMember, endMember int
	discoveries            []discovery
	// isBroken says that the list could not be read to its end.
	isBroken bool
}

// A member is a virtual thread.
type member struct {
	id          uint64
	name, state string
	// trace is nil if note says why.
	trace *hotspot.Trace
	note  string
	// It was made from the objects that were read between these marks.
	from, to hotspot.Mark
}

// readBins reads the first bins of the queue into the batch.
func (c *census) readBins() {
	b := &c.batch
	b.bins, b.members, b.name, b.nameRef = b.bins[:0], b.members[:0], "", 0
	left := c.batchBins
	for i := 0; i < len(c.queue) && left > 0; i++ {
		s := c.queue[i]
		s.to = min(s.to, s.from+left)
		left -= s.to - s.from
		c.readHeads(s)
	}
	c.prefetch()
	if !c.OK() {
		return
	}
	for i := range b.bins {
		c.readBin(&b.bins[i])
	}
	// A task that wakes changes its frames before it changes its state, so only a second read can tell.
	c.Reread()
	for i := range b.members {
		if m := &b.members[i]; c.Changed(m.from, m.to) {
			m.state, m.trace, m.note = runnable, nil, restlessNote
		}
	}
}

// readHeads adds the bins of a stretch that are not empty.
func (c *census) readHeads(s stretch) {
	b := &c.batch
	table := tableOf(c.follow(&s.set.route))
	length := table.Len()
	for base := 0; base+s.length <= length && c.OK(); base += s.length {
		b.nodes = table.Elements(b.nodes[:0], base+s.from, base+s.to)
		for i, head := range b.nodes {
			if head != 0 {
				b.bins = append(b.bins, bin{set: s.set, index: base + s.from + i, length: length, tries: s.tries, head: head})
			}
		}
	}
}

// prefetch copies what readBin will read, a level at a time: the nodes, the
// threads, their names and continuations, and the chunks of their frames.
func (c *census) prefetch() {
	const usualBinLength, usualString, usualText = 8, 32, 64
	b, jdk := &c.batch, c.jdk
	b.nodes, b.threads = b.nodes[:0], b.threads[:0]
	for i := range b.bins {
		if !b.bins[i].set.isRegistry {
			b.nodes = append(b.nodes, b.bins[i].head)
		}
	}
	for depth := 0; len(b.nodes) > 0 && depth < usualBinLength; depth++ {
		c.Prefetch(b.nodes, jdk.node.Size)
		b.threads = c.Gather(b.threads, b.nodes, jdk.key)
		b.nodes = c.Gather(b.nodes[:0], b.nodes, jdk.next)
	}
	c.Prefetch(b.threads, jdk.virtualThread.Size)

	b.next = c.Gather(b.next[:0], b.threads, jdk.name)
	c.Prefetch(b.next, usualString)
	b.further = c.Gather(b.further[:0], b.next, jdk.text)
	c.Prefetch(b.further, usualText)

	b.next = c.Gather(b.next[:0], b.threads, jdk.ownContinuation)
	c.Prefetch(b.next, jdk.continuation.Size)
	b.further = c.Gather(b.further[:0], b.next, jdk.tail)
	c.PrefetchChunks(b.further)
}

func (c *census) readBin(bin *bin) {
	b := &c.batch
	bin.firstMember = len(b.members)
	from := c.Mark()
	c.eachMember(bin.head, bin.index, func(o hotspot.Object, hash int) {
		switch {
		case bin.set.isRegistry:
			bin.discoveries = append(bin.discoveries, c.discoverRegistered(bin.set, o, hash))
		case o.Class == c.jdk.virtualThread:
			c.readMember(o, from)
			if o.RefAt(c.jdk.scopes) != 0 {
				bin.discoveries = append(bin.discoveries, c.discoverScopesOfMember(bin.set, c.idOf(o), hash))
			}
		case !o.Is(c.jdk.thread):
			c.Failf("a set of threads has a member that is none")
		}
		from = c.Mark()
	})
	bin.endMember = len(b.members)
	if c.TakeFault() != nil {
		bin.isBroken, bin.discoveries = true, nil
	}
}

// readMember adds a virtual thread to the batch, unless it has ended.
func (c *census) readMember(task hotspot.Object, from hotspot.Mark) {
	b := &c.batch
	state := c.jdk.stateOf(task)
	if ref := task.RefAt(c.jdk.name); ref != b.nameRef {
		b.name, b.nameRef = c.Object(ref).Text(), ref
	}
	if !c.OK() {
		b.name, b.nameRef = "", 0
		return
	}
	m := member{id: c.idOf(task), name: b.name, state: state.word, from: from}
	switch state.place {
	case gone:
		return
	case notStarted:
		m.note = notStartedNote
	case inHeap:
		m.trace = c.UnmountedTrace(c.framesOf(task), state.isEntering)
		if c.TakeFault() != nil {
			m.note = unreadableNote
		}
	default:
		m.state, m.note = runnable, restlessNote
	}
	m.to = c.Mark()
	b.members = append(b.members, m)
}
