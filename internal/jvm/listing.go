//go:build linux

package jvm

import (
	"context"
	"errors"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/proc"
)

const (
	notStartedNote  = "no stack: it has not started"
	keptRunningNote = "no stack: it kept running while it was read"
)

// A listing gathers every task, with what it waits for. It is the errand of a dump's census.
type listing struct {
	roster      roster
	names       names
	connections *proc.Connections
	// marker is nil unless the dump is for a look.
	marker *marker
	// known is nil unless the dump is to use and leave memos.
	known *recollection
	// mounted has the waits of the tasks that the dump lists as mounted, by their ids.
	mounted map[uint64]listedWait
}

// A listedWait is a wait whose object has no name yet.
type listedWait struct {
	cause
	token token
}

// admit takes in the wait of a task, and marks that if it waits or is pinned.
func (l *listing) admit(w *waiting, waiter witness, isPinned bool) listedWait {
	if l.marker != nil && (w.kind != "" || isPinned) {
		l.marker.add(waiter.id, w.signs)
	}
	if w.via != java.ViaSocket && w.via != java.ViaRequest {
		return listedWait{w.cause, l.names.tokenOf(w, waiter)}
	}
	listed := listedWait{cause: w.cause}
	if w.address != 0 {
		connection, _ := l.connections.Of(int(w.address))
		listed.peer = connection.Peer()
	}
	return listed
}

// wait returns the wait for a dump, given the name of its object or zero.
func (c cause) wait(name uint64) *dump.Wait {
	if c.kind == "" {
		return nil
	}
	w := &dump.Wait{Kind: c.kind, Detail: c.detail, Peer: c.peer, Object: c.peer}
	if name != 0 {
		w.Object = "0x" + strconv.FormatUint(name, 16)
	}
	return w
}

// prefetch copies the threads' names, what they wait for, and their frames.
func (*listing) prefetch(b *batch) {
	const usualString, usualText = 32, 64
	jdk := b.jdk
	b.next = b.Gather(b.next[:0], b.threads, jdk.name)
	b.Prefetch(b.next, usualString)
	b.further = b.Gather(b.further[:0], b.next, jdk.text)
	b.Prefetch(b.further, usualText)

	if jdk.waiter != 0 {
		b.PrefetchWaiters(b.threads, jdk.waiter)
	}
	b.prefetchFrames()
}

// examine reads a virtual thread's name, stack and wait.
func (l *listing) examine(b *batch, task hotspot.Object, m *member) (isWanted bool) {
	state := b.jdk.stateOf(task)
	if ref := task.RefAt(b.jdk.name); ref != b.nameRef {
		b.name, b.nameRef = b.Object(ref).Text(), ref
	}
	if !b.OK() {
		b.name, b.nameRef = "", 0
		return false
	}
	m.name, m.state = b.name, state.word
	var frames hotspot.Task
	switch state.place {
	case gone:
		return false
	case notStarted:
		m.note = notStartedNote
	case inHeap:
		frames = b.framesOf(task)
		m.trace = b.UnmountedTrace(frames, state.isEntering)
		if b.TakeFault() != nil {
			m.note = unreadableNote
		}
	default: // It is on a carrier. The census tries again, unless the dump has it among the mounted tasks.
		m.state, m.note = runnable, keptRunningNote
	}
	// What it waits for may change without its waking.
	m.to = b.Mark()
	if m.trace == nil {
		return true
	}
	m.wait = b.unmountedWait(task, state, m.trace)
	if l.marker != nil {
		fingerprint, isFresh := b.Fingerprint(frames)
		m.wait.signs.stack, m.wait.signs.frames, m.wait.signs.isCollected = m.trace.Hash, fingerprint, !isFresh
	}
	return true
}

func (l *listing) collect(m *member) {
	l.roster.add(m.id, m.name, groupKey{
		trace: m.trace, state: m.state, container: m.set.container, note: m.note,
		wait: l.admit(&m.wait, witness{m.locator, m.trace}, false),
	})
}

// finish names the objects, and gives d the tasks that are not mounted, and the waits of those that are.
func (l *listing) finish(ctx context.Context, r *reader, d *dump.Dump) error {
	isComplete, err := l.names.settle(ctx, r)
	if err != nil && !errors.Is(err, errPaused) {
		return err
	}
	if !isComplete {
		d.Notes = append(d.Notes, "The garbage collector moved locks while their waiters were listed, and not "+
			"all could be told apart afterwards. So some waits name no object, and have no holder.")
	}
	for i := range d.Tasks {
		listed := l.mounted[d.Tasks[i].ID]
		d.Tasks[i].Wait = listed.wait(l.names.nameOf(listed.token))
	}
	d.Unmounted = l.roster.groups(l.names.nameOf)
	return nil
}
