//go:build linux

package golang

// Recall: sparing a look the goroutines that have not run since the last one.
//
// Each collection stamps the goroutines that wait and have no stamp, in g.waitsince, with a time that no other
// collection uses. The scheduler clears the stamp before a goroutine runs. So one that has the same id and stamp
// at two looks has certainly not run. The count of turns could not show that, since it comes full circle.
//
//  1. A look leaves a memo for each stamped goroutine that it has read: its mark, its object, and its crowd,
//     which has all that it shares with others.
//  2. The next look reads each g once. If that matches its memo, the goroutine joins its crowd's group.
//  3. The collector reads all others in full, and also each chunk in turn, whatever its memos say.
//
// Only a wait whose description cannot change meanwhile gets a memo. That includes a channel's fill: the runtime
// keeps a buffer empty while a receiver is queued, and full while a sender is.

import (
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	// maxMemos bounds the memos of a process to 64 MB. Later goroutines are read in full.
	maxMemos = 2 << 20
	// minCrowd is the size from which a group's members get memos. It keeps the crowds smaller than the memos.
	minCrowd = 8
	// memoLifetime is the number of looks within which every goroutine is read in full.
	memoLifetime = 64
)

// A recollection is what one look leaves for the next.
type recollection struct {
	// memos is in the order of the runtime's list of goroutines, which only grows.
	memos []memo
	// looks counts those that have used it.
	looks int

	// earlier has the crowds of the last look. The current one adds its own to crowds, under mu.
	earlier []crowd
	mu      sync.Mutex
	crowds  []crowd
}

// A memo is what a look has learned of one goroutine. It is zero if that is to be read in full.
type memo struct {
	stamp, mark, object uint64
	crowd               uint32
}

// A crowd is a group without its members.
type crowd struct {
	key    groupKey
	labels map[string]string
	// size counts the members that have memos.
	size int
}

// stampOf returns a number that is equal at two times only if the goroutine has not run. It is zero if it has none.
func stampOf(id, waitSince uint64, seq uint8) uint64 {
	if waitSince == 0 {
		return 0
	}
	const odd = 0x9e3779b97f4a7c15 // It spreads neighbouring ids far beyond the range of the clock.
	return (id<<8|uint64(seq))*odd + waitSince
}

// begin starts a look at n goroutines. It reports whether most of them have a memo.
func (m *recollection) begin(n int) (knowsMost bool) {
	m.looks++
	m.earlier, m.crowds = m.crowds, nil
	if size := min(n, maxMemos); size > len(m.memos) {
		m.memos = append(m.memos, make([]memo, size-len(m.memos))...)
	}
	// Memos beyond a list that has shrunk, as only a corrupt one does, would outlive their crowds.
	m.memos = m.memos[:min(n, maxMemos)]
	known := 0
	for i := range m.earlier {
		known += m.earlier[i].size
	}
	return known > n/2
}

// memosOf returns the memos for a chunk of the runtime's list, or nil. m may be nil.
func (m *recollection) memosOf(start, end int) []memo {
	if m == nil || end > len(m.memos) {
		return nil
	}
	memos := m.memos[start:end]
	if (start/goroutineChunk+m.looks)%memoLifetime == 0 {
		clear(memos)
	}
	return memos
}

// A recaller is the part of a collector that reads and writes memos.
type recaller struct {
	// recollection is nil unless the dump is for a look.
	recollection *recollection
	// successors has, for each crowd of the last look, the group that its members joined last.
	successors []*crowdedGroup
	crowded    map[*snapshot.Group]*crowdedGroup
	// last spares most look-ups in crowded.
	last *crowdedGroup
}

// A crowdedGroup is a group that has a crowd in the current look.
type crowdedGroup struct {
	*snapshot.Group
	crowd      uint32
	size       int
	age        time.Duration
	hasObjects bool
}

// recall reads the goroutines at addrs, and adds those that match their memos.
// It leaves the others that are alive in c.pending, and their gs in c.before.
func (c *collector) recall(r *reader, addrs []uint64, memos []memo) {
	l := &r.binary.Layout.G
	c.pending, c.before, c.memos = c.pending[:0], c.before[:0], c.memos[:0]
	r.each(addrs, l.Extent, func(i int, data []byte) {
		var m *memo
		if memos != nil {
			m = &memos[i]
			if m.stamp != 0 && len(data) > 0 && c.addFromMemo(r, m, fields{data, l.Start}) {
				return
			}
			*m = memo{}
		}
		if g := parseG(l, data); g.alive() {
			c.pending, c.before, c.memos = append(c.pending, addrs[i]), append(c.before, g), append(c.memos, m)
		}
	})
}

// addFromMemo adds a goroutine to its group and reports true, if it has not run since its memo was made.
func (c *collector) addFromMemo(r *reader, m *memo, raw fields) bool {
	l := &r.binary.Layout.G
	id, waitSince := raw.word(l.ID), raw.word(l.WaitSince)
	status := uint32(raw.int32(l.Status)) &^ statusScan
	// One that has been woken keeps its stamp until it runs.
	if status != statusWaiting || stampOf(id, waitSince, raw.byte(l.TrackingSeq)) != m.stamp || c.mounted[id] != nil {
		return false
	}
	earlier, group := &c.recollection.earlier[m.crowd], c.successors[m.crowd]
	if age := waitAge(waitSince, c.waits.clock); group == nil || group.age != age {
		key := earlier.key
		key.wait.age = age
		isFirst := group == nil
		group = c.crowdOf(c.group(key, earlier.labels), &key)
		c.successors[m.crowd] = group
		if isFirst && c.isAlone {
			group.Grow(earlier.size+minCrowd, key.hasObjects)
		}
	}
	if group.hasObjects {
		group.AddWithObject(id, nil, m.object)
	} else {
		group.Add(id, nil)
	}
	if earlier.key.trace.needsParent {
		c.addLink(id, raw.word(l.ParentID))
	}
	c.marks = append(c.marks, snapshot.Mark{Task: id, Wait: m.mark})
	m.crowd = group.crowd
	group.size++
	return true
}

// remember fills in m for a goroutine that has held still and joined group, if the next look can rely on that.
func (c *collector) remember(m *memo, g *g, w *waiter, group *snapshot.Group, key *groupKey) {
	// A lock that has no group of its own may get one next time.
	isUngrouped := key.hasObjects && w.kind.IsForHeld()
	if g.waitSince == 0 || g.status != statusWaiting || len(group.IDs) < minCrowd || isUngrouped || !w.isConstant() {
		return
	}
	crowded := c.crowdOf(group, key)
	crowded.size++
	*m = memo{stamp: stampOf(g.id, g.waitSince, g.seq), mark: w.mark, object: w.object, crowd: crowded.crowd}
}

// isConstant reports whether all that is said of the wait holds until its goroutine runs.
func (w *waiter) isConstant() bool {
	switch {
	case w.plan == nil:
		return false
	case w.plan.kind == dump.WaitOther:
		return false // The switch to a coroutine bypasses the scheduler, and so keeps the stamp.
	case w.plan.source == fromWaitGroup, w.plan.source == fromReaders:
		return false // Their counters change.
	default:
		return w.plan.claim == nil || w.plan.claim.isConstant()
	}
}

// crowdOf gives a group a crowd, unless it has one.
func (c *recaller) crowdOf(group *snapshot.Group, key *groupKey) *crowdedGroup {
	if c.last == nil || c.last.Group != group {
		c.last = c.crowded[group]
	}
	if c.last == nil {
		m := c.recollection
		m.mu.Lock()
		defer m.mu.Unlock()
		c.last = &crowdedGroup{Group: group, crowd: uint32(len(m.crowds)), age: key.wait.age, hasObjects: key.hasObjects}
		c.crowded[group], m.crowds = c.last, append(m.crowds, crowd{key: *key, labels: group.Task.Labels})
	}
	return c.last
}

// newRecaller returns one for a worker. m may be nil.
func (m *recollection) newRecaller() recaller {
	if m == nil {
		return recaller{}
	}
	return recaller{
		recollection: m, successors: make([]*crowdedGroup, len(m.earlier)), crowded: map[*snapshot.Group]*crowdedGroup{},
	}
}

// finish ends a look, once its workers have. m may be nil.
func (m *recollection) finish(collectors []collector) {
	if m == nil {
		return
	}
	m.earlier = nil
	for i := range collectors {
		for _, group := range collectors[i].crowded {
			m.crowds[group.crowd].size = group.size
		}
	}
}

// A surplus is the members of a crowd beyond the first few.
type surplus struct {
	trace *trace
	addrs []uint64
}

// thinCrowds splits the runtime's list of goroutines, which it overwrites, by the crowds of the last look.
// It returns all but those beyond the first n of each crowd, and those apart.
func (p *Process) thinCrowds(all []uint64, n int) (few []uint64, rest []surplus) {
	m := p.recollection.Swap(nil)
	if m == nil {
		return all, nil
	}
	defer p.recollection.CompareAndSwap(nil, m)
	few, rest = all[:0], make([]surplus, len(m.crowds))
	for i := range m.crowds {
		rest[i] = surplus{m.crowds[i].key.trace, make([]uint64, 0, max(m.crowds[i].size-n, 0))}
	}
	taken := make([]int, len(m.crowds))
	for i, addr := range all {
		switch {
		case i >= len(m.memos) || m.memos[i].stamp == 0:
			few = append(few, addr)
		case taken[m.memos[i].crowd] < n:
			taken[m.memos[i].crowd]++
			few = append(few, addr)
		default:
			crowd := &rest[m.memos[i].crowd]
			crowd.addrs = append(crowd.addrs, addr)
		}
	}
	return few, rest
}
