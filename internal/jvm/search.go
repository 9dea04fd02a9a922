//go:build linux

package jvm

import (
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A search finds again the tasks that Explain reads. It is the errand of a census that unwinds no stack.
type search struct {
	// wanted has the ids of the tasks to find.
	wanted map[uint64]bool
	// lockers has those of them whose frames hold a monitor.
	lockers map[uint64]bool
	// suspects are those that may hold a share (shares.go), the most likely first.
	suspects []uint64
	hasJoins bool

	// inSets and onThreads have the locators, by the ids. A task may be mounted only for a while.
	inSets, onThreads map[uint64]locator
	// byClue has the virtual threads that each clue points to.
	byClue map[clue][]locator
}

// A clue suggests that a task holds what another waits for, where nothing leads from that to the task.
// It has one field set, and must be checked.
type clue struct {
	// lock is the hint of an object that the task had locked when it was unmounted.
	lock uint64
	// joiner is the id of a thread that waits for the task to end.
	joiner uint64
}

func newSearch(d *dump.Dump, questions []*question) *search {
	s := &search{
		wanted: map[uint64]bool{}, lockers: map[uint64]bool{}, inSets: map[uint64]locator{}, byClue: map[clue][]locator{},
	}
	hasMonitors, hasShares := false, false
	for _, q := range questions {
		for _, w := range q.waiters {
			s.wanted[w.id] = true
		}
		s.hasJoins, hasMonitors = s.hasJoins || q.kind == dump.WaitJoin, hasMonitors || q.kind == dump.WaitMonitor
		hasShares = hasShares || shareFinderOf(q) != nil
	}
	if hasShares {
		s.suspects = suspectsIn(d)
	}
	for _, id := range s.suspects {
		s.wanted[id] = true
	}
	for _, g := range d.Groups() {
		if hasMonitors && slices.ContainsFunc(g.Task.Stack, func(f events.Frame) bool { return f.Monitors > 0 }) {
			for _, id := range g.IDs {
				s.wanted[id], s.lockers[id] = true, true
			}
		}
	}
	return s
}

func (s *search) run(ctx context.Context, r *reader) error {
	err := r.steadily(ctx, func() {
		s.onThreads = map[uint64]locator{}
		if !r.hasLibrary() {
			return
		}
		r.hasVirtualThreads()
		threads, _ := r.readThreads(r.Threads(nil))
		for _, t := range threads {
			id := r.idOf(r.currentOn(t))
			s.onThreads[id] = locator{id: id, thread: t.Addr}
		}
	})
	if err != nil {
		return err
	}
	return newCensus(s).take(ctx, r)
}

func (s *search) prefetch(b *batch) {
	if len(s.lockers) < maxBatchBins {
		return // It costs less to read those few one by one.
	}
	b.prefetchFrames()
}

func (s *search) examine(b *batch, task hotspot.Object, m *member) (isWanted bool) {
	if !b.OK() {
		return false
	}
	if s.lockers[m.id] && b.isUnmounted(place{task: task}) {
		for _, locked := range b.FrozenLocks(b.framesOf(task)) {
			if hint := locked.LockHint(); hint != 0 {
				m.clues = append(m.clues, clue{lock: hint})
			}
		}
	}
	if s.hasJoins && task.RefAt(b.jdk.termination) != 0 {
		for _, joiner := range queuedOn(task.Follow("termination", "sync")) {
			if id := b.idOf(joiner); s.wanted[id] {
				m.clues = append(m.clues, clue{joiner: id})
			}
		}
	}
	if b.TakeFault() != nil {
		m.clues = nil // The task has woken.
	}
	return s.wanted[m.id] || m.clues != nil
}

func (s *search) collect(m *member) {
	s.inSets[m.id] = m.locator
	for _, c := range m.clues {
		s.byClue[c] = append(s.byClue[c], m.locator)
	}
}

// find returns a task that the search has found.
func (s *search) find(r *reader, id uint64) place {
	for _, found := range []map[uint64]locator{s.onThreads, s.inSets} {
		if l, ok := found[id]; ok {
			if at := r.find(l); !at.task.IsNull() {
				return at
			}
		}
	}
	return place{task: r.Object(0)}
}

// queuedOn returns the first threads in the queue of an AbstractQueuedSynchronizer.
func queuedOn(sync hotspot.Object) (threads []hotspot.Object) {
	node := sync.Follow("head", "next")
	for ; !node.IsNull() && len(threads) < maxQuestions; node = node.Follow("next") {
		threads = append(threads, node.Follow("waiter"))
	}
	return threads
}
