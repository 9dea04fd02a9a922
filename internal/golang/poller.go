//go:build linux

package golang

// The poller: learning, hundreds of times a second, which task holds each thread.
//
// It keeps a slot for each thread, with the last copy of the thread's m and of its task's g. From those
// it makes a poll.Hold, which stays equal for as long as the task stays in one call. A poll reports the
// holds that began and ended, and reads no stacks. Each poll is one tick, and does this:
//
//  1. Read three words of the scheduler. If they show that a thread has started or exited, walk the
//     runtime's list of threads again (relist).
//  2. Read the threads that are due, in one batch, and their tasks in another (refresh).
//  3. Choose when to read each of them next, and put it on a timing wheel. The longer a thread has not
//     changed, the more polls it skips. So the cost follows the threads that are active, and not all.
//  4. Compare the runtime's count of idle threads with that of the slots. If they differ, a skipped
//     thread has woken or gone idle, so read the candidates at once (catchUp).

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	// minThreadsToSkip is the number of threads above which unchanged ones skip polls.
	minThreadsToSkip = 32
	// ticksPerSkip is how many ticks a thread must stay unchanged for each poll that it skips.
	// That bounds the error in a pin's duration to a twentieth.
	ticksPerSkip = 20
	// maxSkipped is the most polls that a thread skips in a row.
	maxSkipped = 25
	// aliveCheckTicks is how often a process that shows no change is checked to be alive.
	aliveCheckTicks = 100
)

// A poller keeps a copy of a process's threads up to date.
type poller struct {
	*reader
	failures *proc.Failures
	sink     poll.Sink
	// toldShortage is when the sink last heard that the own process is out of descriptors.
	toldShortage time.Time

	slots  []slot
	byAddr map[uint64]int // the index of each m's slot
	// wheel lists the slots to read at each of the next polls, by the tick modulo its length.
	wheel [maxSkipped + 2][]int
	tick  int
	sched schedule
	// idle and running count the slots in those states, and carriers those that can carry a task.
	idle, running, carriers int
	// surplus is how many more threads the runtime called idle than the slots
	// did, at the last poll.
	surplus int
	// lastQuickCatchUp is the last tick at which catchUp acted on a single mismatch.
	lastQuickCatchUp int
	changes          poll.Changes

	// These are buffers that each poll reuses. due has the slots that refresh is to read.
	due   []int
	addrs []uint64
	ms    []m
	gs    []g
}

// A slot holds what was last read of a thread.
type slot struct {
	m m
	g g
	// system marks sysmon and the template thread, which never carry a task.
	system bool
	// changedAt is the tick at which m or g last changed, and dueAt the one at which to read them next.
	changedAt, dueAt int
}

// idle reports whether the thread is on the runtime's list of idle ones.
func (s *slot) idle() bool { return s.m.asleep && s.m.g == 0 && !s.m.extra && !s.system }

// holdOf returns the hold of a task on a thread, or zero if the thread has no task.
func holdOf(m *m, g *g) poll.Hold {
	if !g.alive() {
		return poll.Hold{}
	}
	counts := uint64(m.call.syscalls)<<32 | uint64(g.seq)<<16 | uint64(g.status)
	// The saved registers are folded into one word: any change will do.
	call := [4]uint64{counts, m.call.processor, m.call.cgoCalls, g.pc<<16 ^ g.sp}
	return poll.Hold{Task: g.id, Carrier: m.addr, Call: call, Waits: !g.running()}
}

// Poll implements [poll.Source].
func (p *poller) Poll(context.Context) (poll.Changes, error) {
	if err := p.readFailure(); err != nil {
		return poll.Changes{}, cmp.Or(p.kernel.Check(), err)
	}
	p.tick++
	p.changes.Began, p.changes.Ended = p.changes.Began[:0], p.changes.Ended[:0]
	sched := p.readSchedule()
	if hasExits := sched.exited != p.sched.exited; hasExits || sched.head != p.sched.head {
		if whole := p.relist(hasExits); !whole {
			sched.head = 0 // This makes the next poll try again.
		}
	}
	p.sched = sched

	p.takeDue()
	p.refresh()
	p.catchUp(sched.idle - p.idle)

	// Whatever a new program or process has at these addresses shows as a change.
	changed := len(p.changes.Began)+len(p.changes.Ended) > 0 || sched.head == 0
	if p.err != nil || ((changed || p.tick%aliveCheckTicks == 0) && !p.kernel.Alive()) {
		return poll.Changes{}, cmp.Or(p.kernel.Check(), p.err)
	}
	p.changes.Carriers = p.carriers
	return p.changes, nil
}

// readFailure returns the newest failure to read /proc, which ends the watch.
//
// The agent shares its descriptors with the program, and must outlast a time in which that has used
// them up. So it says that it is blind, and goes on. A hold that it could not read is inspected again.
func (p *poller) readFailure() error {
	err := p.failures.Err()
	if !p.self || !errors.Is(err, unix.EMFILE) {
		return err
	}
	if time.Since(p.toldShortage) > time.Minute {
		p.toldShortage = time.Now()
		p.sink.Tell("pins are missed while the process is out of file descriptors; " +
			"find what leaks them, or raise ulimit -n")
	}
	return nil
}

// takeDue moves the slots of this tick from the wheel to p.due.
func (p *poller) takeDue() {
	listed := &p.wheel[p.tick%len(p.wheel)]
	p.due = p.due[:0]
	for _, i := range *listed {
		// A slot that was read early has a later entry, which replaces this one.
		if s := &p.slots[i]; s.dueAt == p.tick {
			s.dueAt = 0
			p.due = append(p.due, i)
		}
	}
	*listed = (*listed)[:0]
}

// catchUp reads skipped threads early if the runtime's count of idle threads
// shows that one has woken (surplus is negative), or gone idle (it is positive).
//
// A single mismatch mostly comes from a thread that is just changing state, so it
// takes two polls in a row that agree. Waiting for the second could miss the first
// pin of a quiet process, so once in ticksPerSkip a single waking is enough.
func (p *poller) catchUp(surplus int) {
	hasWoken := surplus < 0 && p.tick-p.lastQuickCatchUp > ticksPerSkip
	if hasWoken {
		p.lastQuickCatchUp = p.tick
	}
	isRepeated := surplus*p.surplus > 0
	if (hasWoken || isRepeated) && len(p.slots) > minThreadsToSkip {
		// If a thread has woken, read those that seem idle. If one has gone idle, read those that seem busy.
		p.due = p.due[:0]
		for i := range p.slots {
			if s := &p.slots[i]; s.idle() == (surplus < 0) && s.changedAt != p.tick {
				p.due = append(p.due, i)
			}
		}
		p.refresh()
		surplus = 0
	}
	p.surplus = surplus
}

// relist brings the slots in line with the runtime's list of threads, and
// reports whether that was whole. Only an exit changes the links of known threads.
func (p *poller) relist(hasExits bool) bool {
	links := make([]m, len(p.slots))
	p.addrs = p.addrs[:0]
	for i := range p.slots {
		links[i] = p.slots[i].m
		p.addrs = append(p.addrs, links[i].addr)
	}
	if hasExits {
		links = p.readMs(p.addrs, links)
	}
	ms, whole := p.listThreads(func(addr uint64) (m, bool) {
		if i, ok := p.byAddr[addr]; ok {
			return links[i], true
		}
		return m{}, false
	})

	slots, byAddr := make([]slot, len(ms)), make(map[uint64]int, len(ms))
	p.wheel = [len(p.wheel)][]int{}
	for i, listed := range ms {
		slots[i], byAddr[listed.addr] = slot{m: m{addr: listed.addr}, dueAt: p.tick}, i
		if old, ok := p.byAddr[listed.addr]; ok && p.slots[old].m.id == listed.id {
			slots[i], p.slots[old] = p.slots[old], slot{}
			slots[i].m.next = listed.next
		}
		p.schedule(i, &slots[i], slots[i].dueAt)
	}
	for i := range p.slots {
		p.store(&p.slots[i], &m{}, &g{}) // A slot that was not moved is of a thread that has exited.
	}
	p.slots, p.byAddr = slots, byAddr
	return whole
}

// schedule has slot s, whose index is i, read at a tick.
func (p *poller) schedule(i int, s *slot, tick int) {
	s.dueAt = tick
	p.wheel[tick%len(p.wheel)] = append(p.wheel[tick%len(p.wheel)], i)
}

// refresh reads the threads that are due, and their tasks.
func (p *poller) refresh() {
	p.addrs = p.addrs[:0]
	for _, i := range p.due {
		p.addrs = append(p.addrs, p.slots[i].m.addr)
	}
	p.ms = p.readMs(p.addrs, p.ms)
	// gAddrs has the task of each due thread, or zero if it has none or its g need not be read again.
	gAddrs := p.addrs // The addresses of the ms are no longer needed.
	for i, index := range p.due {
		// Leaving a system call changes the m, so the g need not be read.
		s, m := &p.slots[index], &p.ms[i]
		m.addr, gAddrs[i] = s.m.addr, m.g
		if s.g.status == statusSyscall && m.g == s.m.g && m.call == s.m.call && m.call.processor != 0 {
			gAddrs[i] = 0
		}
	}
	p.gs = p.readGs(gAddrs, p.gs)
	var noTask g
	var ownThread int
	if p.self {
		ownThread = unix.Gettid()
	}
	for i, index := range p.due {
		s, m, g := &p.slots[index], &p.ms[i], &p.gs[i]
		if m.g != gAddrs[i] {
			g = &s.g // It was not read, and is unchanged.
		}
		if p.self && m.tid == ownThread {
			g = &noTask // every poll would find the poller running, however little it runs
		}
		if *m != s.m || *g != s.g {
			p.store(s, m, g)
		}
		skipped := 0
		// A thread that polls the network is not idle, and may get a task at any time, so it never skips.
		if len(p.slots) > minThreadsToSkip && (s.idle() || s.g.alive() || s.system) {
			skipped = min((p.tick-s.changedAt)/ticksPerSkip, maxSkipped)
		}
		p.schedule(index, s, p.tick+1+skipped)
	}
}

// store puts a new state into s, and notes what that changes.
func (p *poller) store(s *slot, m *m, g *g) {
	if before, after := holdOf(&s.m, &s.g), holdOf(m, g); before != after {
		if s.g.alive() {
			p.changes.Ended = append(p.changes.Ended, before)
		}
		if g.alive() {
			p.changes.Began = append(p.changes.Began, after)
		}
	}
	p.count(s, -1)
	if m.startFunc != s.m.startFunc {
		s.system = p.isSystemThread(m)
	}
	s.m, s.g, s.changedAt = *m, *g, p.tick
	p.count(s, +1)
}

// count adds n to each of the counts that s is in.
func (p *poller) count(s *slot, n int) {
	if s.idle() {
		p.idle += n
	}
	if s.g.running() {
		p.running += n
	}
	if s.g.alive() || (s.m.tid != 0 && !s.m.extra && !s.system) {
		p.carriers += n
	}
}
