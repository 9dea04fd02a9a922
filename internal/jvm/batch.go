//go:build linux

package jvm

import (
	"context"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// One attempt at a batch has four steps:
//
//  1. Read the heads of its bins from the tables of their sets.
//  2. Prefetch what the heads lead to, a level at a time, so that thousands of objects take one system call.
//  3. Walk each bin, and unwind each task, from that copy. A fault spoils only its task or its bin.
//  4. Read it all again. A task of which any object has changed loses its stack, and the census tries it again.

// A batch is some bins of a census, which are read in one attempt. Its slices are reused by the next.
type batch struct {
	*reader
	errand errand
	known  *recollection // or nil
	// stretches are what it was given to read. It reads only the first size bins of those.
	stretches []stretch
	size      int
	binsRead  int

	bins    []bin
	members []member
	blocks  []hotspot.Block
	// name is the last one that was read. Most tasks share the empty one.
	name    string
	nameRef hotspot.Ref

	// These are buffers for the levels of a prefetch.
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

	// table is nil unless the bin may have a memo. memo, which is on page, is nil unless it has one that holds.
	table tableMemo
	page  *memoPage
	memo  *binMemo
	// It was read between these marks. isPlain says that it has a table, and was read as a list of its own.
	from, to hotspot.Mark
	isPlain  bool
	// blocks is nil unless it is to get a memo.
	blocks []hotspot.Block
	digest hotspot.Digest
}

// A member is a virtual thread.
type member struct {
	locator
	name, state string
	// trace is nil if note says why.
	trace *hotspot.Trace
	note  string
	wait  waiting
	clues []clue
	// It was made from the objects that were read between these marks.
	from, to hotspot.Mark
}

// read reads as many of its bins as it can between two collections, and adapts its size.
func (b *batch) read(ctx context.Context) error {
	attempts := 0
	err := b.steadily(ctx, func() {
		if attempts > 0 {
			b.size = max(b.size/2, 1)
		}
		attempts++
		b.readBins()
	})
	if b.Size() > maxBatchBytes {
		b.size = max(b.size/2, 1)
	} else {
		b.size = min(b.size+b.size/4+1, maxBatchBins)
	}
	return err
}

// unread returns what is left of its stretches. Some may be empty.
func (b *batch) unread() []stretch {
	for i := range b.stretches {
		s := &b.stretches[i]
		n := min(b.binsRead, s.to-s.from)
		s.from, b.binsRead = s.from+n, b.binsRead-n
	}
	return b.stretches
}

func (b *batch) membersIn(bin *bin) []member { return b.members[bin.firstMember:bin.endMember] }

// readBins is one attempt at the batch. It discards the results of the one before.
func (b *batch) readBins() {
	b.bins, b.members, b.name, b.nameRef, b.binsRead = b.bins[:0], b.members[:0], "", 0, 0
	b.blocks = b.blocks[:0]
	if !b.hasVirtualThreads() {
		b.Failf("the scheduler of virtual threads is gone")
		return
	}
	for _, s := range b.stretches {
		s.to = min(s.to, s.from+b.size-b.binsRead)
		if s.from == s.to {
			break
		}
		b.binsRead += s.to - s.from
		b.readHeads(s)
	}
	b.prefetch()
	if !b.OK() {
		return
	}
	for i := range b.bins {
		if bin := &b.bins[i]; bin.memo != nil {
			b.recallBin(bin)
		} else {
			b.readBin(bin)
		}
	}
	// A task that wakes changes its frames before it changes its state, so only a second read can tell.
	b.Reread()
	for i := range b.bins {
		if bin := &b.bins[i]; b.Changed(bin.from, bin.to) {
			b.dropChangedStacks(b.membersIn(bin))
		} else {
			b.digestBin(bin)
		}
	}
}

func (b *batch) dropChangedStacks(members []member) {
	for i := range members {
		if m := &members[i]; b.Changed(m.from, m.to) {
			m.state, m.trace, m.note, m.wait = runnable, nil, keptRunningNote, waiting{}
		}
	}
}

// readHeads adds the bins of a stretch that are not empty.
func (b *batch) readHeads(s stretch) {
	table := tableOf(b.follow(&s.set.route))
	length, memos := table.Len(), b.known.tableMemoOf(s.set, table)
	// If the table has grown, each bin has been split into bins that lie the old length apart.
	for base := 0; base+s.length <= length && b.OK(); base += s.length {
		b.nodes = table.Elements(b.nodes[:0], base+s.from, base+s.to)
		for i, head := range b.nodes {
			if head != 0 {
				b.bins = append(b.bins, bin{
					set: s.set, index: base + s.from + i, length: length, tries: s.tries, head: head, table: memos,
				})
				b.known.find(&b.bins[len(b.bins)-1])
			}
		}
	}
}

// prefetch copies what readBin will read, a level at a time: the nodes, the threads, and what the errand needs.
func (b *batch) prefetch() {
	const usualBinLength = 8
	jdk := b.jdk
	b.nodes, b.threads = b.nodes[:0], b.threads[:0]
	for i := range b.bins {
		if !b.bins[i].set.isRegistry && b.bins[i].memo == nil {
			b.nodes = append(b.nodes, b.bins[i].head)
		}
	}
	for depth := 0; len(b.nodes) > 0 && depth < usualBinLength; depth++ {
		b.Prefetch(b.nodes, jdk.node.Size)
		b.threads = b.Gather(b.threads, b.nodes, jdk.key)
		b.nodes = b.Gather(b.nodes[:0], b.nodes, jdk.next)
	}
	b.Prefetch(b.threads, jdk.virtualThread.Size)
	b.errand.prefetch(b)
}

// prefetchFrames copies the continuations of the batch's threads, and the chunks of their frames.
func (b *batch) prefetchFrames() {
	b.next = b.Gather(b.next[:0], b.threads, b.jdk.ownContinuation)
	b.Prefetch(b.next, b.jdk.continuation.Size)
	b.further = b.Gather(b.further[:0], b.next, b.jdk.tail)
	b.PrefetchChunks(b.further)
}

// readBin adds the tasks in a bin to the batch, and notes the containers that it leads to.
func (b *batch) readBin(bin *bin) {
	bin.firstMember = len(b.members)
	from := b.Mark()
	bin.from, bin.isPlain = from, bin.table != nil && b.Object(bin.head).Int(b.jdk.hash) >= 0
	b.eachMember(bin.head, bin.index, func(o hotspot.Object, hash int) {
		switch {
		case bin.set.isRegistry:
			bin.discoveries = append(bin.discoveries, b.discoverRegistered(bin.set, o, hash))
		case o.Class == b.jdk.virtualThread:
			b.readMember(o, locator{id: b.idOf(o), set: bin.set, hash: hash}, from)
			if o.RefAt(b.jdk.scopes) != 0 {
				bin.discoveries = append(bin.discoveries, b.discoverScopesOfMember(bin.set, b.idOf(o), hash))
			}
		case !o.Is(b.jdk.thread):
			b.Failf("a set of threads has a member that is none")
		}
		from = b.Mark()
	})
	bin.endMember, bin.to = len(b.members), b.Mark()
	if b.TakeFault() != nil {
		bin.isBroken, bin.discoveries = true, nil
	}
}

// readMember adds a virtual thread to the batch, if the errand wants it.
func (b *batch) readMember(task hotspot.Object, at locator, from hotspot.Mark) {
	b.members = append(b.members, member{locator: at, from: from, to: from})
	if !b.errand.examine(b, task, &b.members[len(b.members)-1]) {
		b.members = b.members[:len(b.members)-1]
	}
}
