//go:build linux

package jvm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A poller follows which threads carry a task that may be blocked. A poll has three steps:
//
//  1. A carrier that was waiting is not read at all. If the kernel's clock for it stands
//     still, nothing about it has changed. If not, that wait is over.
//  2. For each other thread, two handles are compared: that of its own Thread and that of
//     the current one. They differ while it carries a task, whatever pool it is in.
//  3. Only if they differ is the thread itself read. If it is outside Java code, a wait begins.
//
// Steps 2 and 3 are one attempt ([poller.read]), whose results count only if it succeeds ([poller.store]).
// About once a second step 3 reads every thread that does not wait, in case a new one has the address of an old.
//
// A wait is a [poll.Hold]. Only its stack tells whether it is a pin, and the watch asks for that if it lasts.
type poller struct {
	*reader
	clocks *proc.Clocks
	// kernelFailures are those of reads of /proc, and failures those of the JVM's memory.
	kernelFailures *proc.Failures

	// addrs is the JVM's list of threads as of the last poll, and slots is in the same order.
	addrs  []hotspot.ThreadAddr
	slots  []*slot
	byAddr map[hotspot.ThreadAddr]*slot

	// tick counts the polls.
	tick int
	// nextRefresh is when every thread is read again.
	nextRefresh time.Time
	failures    failures
	// waits counts those that have ever begun. It gives each its number.
	waits   uint64
	changes poll.Changes

	// These are buffers that each poll reuses. Of the listed threads, step 2 compares the handles
	// of the scanned ones. Step 3 reads those that are due, into seen.
	listed, due []hotspot.ThreadAddr
	scanned     []*slot
	handles     []hotspot.Handle
	seen        []slot
	uses        []poll.Use
}

const (
	// With more threads than this, those that have never carried take turns to be compared.
	threadsPerPoll = 256
	// With more carriers than this, the clock of a long wait is read less often: at
	// intervals of a twentieth of its age, which bounds the error in its duration.
	eagerCarriers, lazyFactor, maxSkippedPolls = 16, 20, 25
)

// A slot is the last that was read of a platform thread.
type slot struct {
	carrier
	self, current hotspot.Handle
	// isCarrier says that it is one of the scheduler's workers, or has been seen with a task.
	isCarrier, hasTask bool
	// mayWait says that it is outside Java code.
	mayWait bool
	// entering is the monitor that it waits to enter, and sp the frame that does.
	entering hotspot.Monitor
	sp       uint64
	// wait is nil unless it is in one.
	wait *wait
	// clock is the kernel's, as of the poll clockTick.
	clock     proc.Clock
	clockTick int
}

// A wait is a time in which a carrier with a task has not run.
type wait struct {
	hold  poll.Hold
	clock proc.Clock
	// began and nextCheck are ticks.
	began, nextCheck int
	checked          time.Time
	// sleeps is how often the carrier has gone to sleep, if it waits to enter a monitor.
	sleeps uint64
	// pinned is the task, once [poller.Uses] has found it to be pinned.
	pinned *dump.Task
}

// newPoller returns a poller, whose clocks must be closed.
func (r *reader) newPoller() poller {
	return poller{reader: r, clocks: r.kernel.NewClocks(), kernelFailures: r.kernel.TrackFailures()}
}

// Poll implements [poll.Source].
func (p *poller) Poll(context.Context) (poll.Changes, error) {
	now := time.Now()
	p.tick++
	p.changes.Began, p.changes.Ended = p.changes.Began[:0], p.changes.Ended[:0]
	for _, s := range p.slots {
		if s.wait != nil && p.tick >= s.wait.nextCheck && !p.stillWaits(s, now) {
			p.endWait(s)
		}
	}

	refresh := now.After(p.nextRefresh)
	failure := p.Attempt(func() { p.read(refresh) })
	if err := p.failures.record(failure, now); err != nil {
		return poll.Changes{}, p.explain(err)
	}
	// A poll that fails leaves the slots as they are. Little is lost, since no wait can begin in a pause.
	if failure == nil {
		p.store(now, refresh)
	}
	if err := p.kernelFailures.Err(); err != nil {
		return poll.Changes{}, p.explain(err)
	}
	// The pid may have come to mean another program, or another process.
	if (refresh || failure != nil) && !p.kernel.Alive() {
		return poll.Changes{}, p.kernel.Check()
	}

	p.changes.Carriers, p.changes.Running = 0, 0
	for _, s := range p.slots {
		if s.isCarrier {
			p.changes.Carriers++
		}
		if s.hasTask && s.wait == nil {
			p.changes.Running++
		}
	}
	return p.changes, nil
}

// stillWaits reports whether a carrier has stayed in its wait.
func (p *poller) stillWaits(s *slot, now time.Time) bool {
	w, clock := s.wait, p.clocks.Read(s.TID)
	s.clock, s.clockTick = clock, p.tick
	if clock == (proc.Clock{}) { // It could not be read, so it is no evidence of anything.
		return false
	}
	if clock != w.clock && !p.hasOnlyRetriedMonitor(s, now) {
		return false
	}
	w.clock, w.checked, w.nextCheck = clock, now, p.tick+1
	if p.changes.Carriers > eagerCarriers {
		w.nextCheck += min((p.tick-w.began)/lazyFactor, maxSkippedPolls)
	}
	return true
}

// hasOnlyRetriedMonitor reports whether a carrier that has run since the last check is still in
// the same wait for a monitor. One of a monitor's waiters has a timeout, and tries it again after
// 1, 8, 64 and 512 ms, and then each second. To enter and come back takes more wake-ups than that.
func (p *poller) hasOnlyRetriedMonitor(s *slot, now time.Time) bool {
	const timeoutArgument = 3
	if s.entering == 0 {
		return false
	}
	before := s.wait.sleeps
	s.wait.sleeps = p.kernel.Sleeps(s.TID)
	// Allow one retry, and one more for each second since the last check. More sleeps mean a new wait.
	if s.wait.sleeps-before > 1+uint64(now.Sub(s.wait.checked)/time.Second) {
		return false
	}
	thread, err := p.kernel.Thread(s.TID)
	if err != nil || (thread.OffCPU && (thread.Syscall != unix.SYS_FUTEX || thread.Args[timeoutArgument] == 0)) {
		return false
	}
	t, ok := p.ThreadNow(s.addr)
	return ok && t.Entering == s.entering && t.Anchor.SP == s.sp
}

func (p *poller) endWait(s *slot) {
	if s.wait != nil {
		p.changes.Ended = append(p.changes.Ended, s.wait.hold)
		s.wait = nil
	}
}

// read lists the threads, and reads into p.seen those that are new or may carry. With all, it reads
// every thread that does not wait. It changes no slot, since the attempt may yet fail.
func (p *poller) read(all bool) {
	p.listed, p.due, p.scanned, p.seen = p.listed[:0], p.due[:0], p.scanned[:0], p.seen[:0]
	if !p.hasVirtualThreads() {
		return
	}
	p.listed = p.Threads(p.listed)
	isSameList, turns := slices.Equal(p.listed, p.addrs), 1+len(p.listed)/threadsPerPoll
	for i, addr := range p.listed {
		var s *slot
		if isSameList {
			s = p.slots[i]
		} else {
			s = p.byAddr[addr]
		}
		switch {
		case s != nil && s.wait != nil: // Its clock has shown that nothing has changed.
		case s == nil || all:
			p.due = append(p.due, addr)
		case s.isCarrier || (p.tick+i)%turns == 0:
			p.scanned = append(p.scanned, s)
		}
	}

	p.handles = p.handles[:0]
	for _, s := range p.scanned {
		p.handles = append(p.handles, s.self, s.current)
	}
	p.PrefetchHandles(p.handles)
	for _, s := range p.scanned {
		// A null handle means that the thread has ended, and another has got its address.
		if self := p.Resolve(s.self); self == 0 || self != p.Resolve(s.current) {
			p.due = append(p.due, s.addr)
		}
	}

	threads, selves := p.readThreads(p.due)
	for i, t := range threads {
		s := slot{
			carrier: p.carrierOf(t, selves[i]), self: t.Self, current: t.Current,
			hasTask: selves[i].RefAt(p.jdk.mounted) != 0, mayWait: t.State != hotspot.Working,
			entering: t.Entering, sp: t.Anchor.SP,
		}
		s.isCarrier = s.hasTask || !s.Custom
		p.seen = append(p.seen, s)
	}
}

// store takes in what read has found.
func (p *poller) store(now time.Time, refreshed bool) {
	if refreshed {
		const leastInterval, intervalPerThread = time.Second, 2 * time.Millisecond
		p.nextRefresh = now.Add(max(leastInterval, time.Duration(len(p.listed))*intervalPerThread))
	}
	if !slices.Equal(p.listed, p.addrs) {
		p.relist()
	}
	for _, s := range p.scanned {
		s.hasTask = false
	}
	for _, seen := range p.seen {
		s := p.byAddr[seen.addr]
		seen.isCarrier = seen.isCarrier || (s.isCarrier && s.TID == seen.TID)
		seen.clock, seen.clockTick = s.clock, s.clockTick
		*s = seen
		if s.hasTask && s.mayWait {
			p.beginWait(s, now)
		}
	}
}

// beginWait opens a wait for a carrier that has a task and is outside Java code.
func (p *poller) beginWait(s *slot, now time.Time) {
	if s.clockTick != p.tick { // Otherwise this poll has read the clock already, to end the wait before.
		s.clock = p.clocks.Read(s.TID)
	}
	// A poll does not read the task's id, so the hold gets the number of the wait in its place.
	p.waits++
	hold := poll.Hold{Task: p.waits, Carrier: uint64(s.addr), Waits: true}
	s.wait = &wait{hold: hold, clock: s.clock, began: p.tick, checked: now}
	if s.entering != 0 {
		s.wait.sleeps = p.kernel.Sleeps(s.TID)
	}
	p.changes.Began = append(p.changes.Began, hold)
}

// relist brings the slots in line with the JVM's list of threads.
func (p *poller) relist() {
	before := p.byAddr
	p.addrs, p.slots = append(p.addrs[:0], p.listed...), p.slots[:0]
	p.byAddr = make(map[hotspot.ThreadAddr]*slot, len(p.addrs))
	for _, addr := range p.addrs {
		s := cmp.Or(before[addr], new(slot))
		p.slots, p.byAddr[addr] = append(p.slots, s), s
		delete(before, addr)
	}
	for _, ended := range before {
		p.endWait(ended)
		if ended.isCarrier {
			// This closes the files of all clocks. Those of living carriers are opened again when next read.
			p.clocks.Close()
		}
	}
}
