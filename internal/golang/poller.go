//go:build linux

package golang

import (
	"cmp"
	"context"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A thread that has not changed for a while is read less often, so that the
// cost follows the threads that are active, and not all. Ages are in polls.
const (
	// eagerThreads is the number of threads up to which each is read every time.
	eagerThreads = 32
	// lazyFactor bounds the error in a pin's duration to a twentieth.
	lazyFactor = 20
	maxSkipped = 25
	// quietChecks is how often a process that shows no change is checked to be the same.
	quietChecks = 100
)

// A poller keeps a copy of a process's threads up to date.
type poller struct {
	*reader
	slots  []slot
	byAddr map[uint64]int // into slots
	// wheel lists the slots to read at each of the next polls.
	wheel [maxSkipped + 2][]int
	tick  int
	sched schedule
	// idle and running count the slots that are, and carriers those that can carry a task.
	idle, running, carriers int
	// surplus is how many more threads the runtime called idle than the slots
	// did, at the last poll.
	surplus int
	hurried int // the last tick at which one mismatch was enough
	changes poll.Changes

	due   []int
	addrs []uint64
	ms    []m
	gs    []g
}

// A slot is the last that was read of a thread.
type slot struct {
	m             m
	g             g
	system        bool // sysmon, or the template thread
	changed, next int  // ticks
}

// idle reports whether the thread is on the runtime's list of idle ones.
func (s *slot) idle() bool { return s.m.asleep && s.m.g == 0 && !s.m.extra && !s.system }

func holdOf(m *m, g *g) poll.Hold {
	if !g.alive() {
		return poll.Hold{}
	}
	counts := uint64(m.call.syscalls)<<32 | uint64(g.seq)<<16 | uint64(g.status)
	// The saved registers are folded into one word: any change will do.
	call := [4]uint64{counts, m.call.processor, m.call.cgoCalls, g.pc<<16 ^ g.sp}
	return poll.Hold{Task: g.id, Carrier: m.addr, Call: call, Waits: !g.running()}
}

func (p *poller) Poll(context.Context) (poll.Changes, error) {
	p.tick++
	p.changes.Began, p.changes.Ended = p.changes.Began[:0], p.changes.Ended[:0]
	sched := p.readSchedule()
	if (sched.head != p.sched.head || sched.exited != p.sched.exited) && !p.relist(sched.exited != p.sched.exited) {
		sched.head = 0 // try again next time
	}
	p.sched = sched

	spoke := &p.wheel[p.tick%len(p.wheel)]
	p.due = p.due[:0]
	for _, i := range *spoke {
		if s := &p.slots[i]; s.next == p.tick { // else it was read early, and is listed again
			s.next, p.due = 0, append(p.due, i)
		}
	}
	*spoke = (*spoke)[:0]
	p.refresh()
	p.catchUp(sched.idle - p.idle)

	// Whatever a new program or process has at these addresses shows as a change.
	changed := len(p.changes.Began)+len(p.changes.Ended) > 0 || sched.head == 0
	if p.err != nil || ((changed || p.tick%quietChecks == 0) && !p.kernel.Alive()) {
		return poll.Changes{}, cmp.Or(p.kernel.Check(), p.err)
	}
	p.changes.Carriers = p.carriers
	return p.changes, nil
}

// catchUp reads skipped threads early if the runtime's count of idle threads
// shows that one has woken, or gone idle. A single mismatch is mostly a thread
// that is in between, so in a lively process it takes two. But waiting for the
// second could miss the first pin of a quiet one.
func (p *poller) catchUp(surplus int) {
	hasWoken := surplus < 0 && p.tick-p.hurried > lazyFactor
	if hasWoken {
		p.hurried = p.tick
	}
	if (hasWoken || surplus*p.surplus > 0) && len(p.slots) > eagerThreads {
		p.due = p.due[:0]
		for i := range p.slots {
			if s := &p.slots[i]; s.idle() == (surplus < 0) && s.changed != p.tick {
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
func (p *poller) relist(exits bool) bool {
	links := make([]m, len(p.slots))
	p.addrs = p.addrs[:0]
	for i := range p.slots {
		links[i], p.addrs = p.slots[i].m, append(p.addrs, p.slots[i].m.addr)
	}
	if exits {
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
		slots[i], byAddr[listed.addr] = slot{m: m{addr: listed.addr}, next: p.tick}, i
		if old, ok := p.byAddr[listed.addr]; ok && p.slots[old].m.id == listed.id {
			slots[i], p.slots[old] = p.slots[old], slot{}
			slots[i].m.next = listed.next
		}
		p.schedule(i, &slots[i], slots[i].next)
	}
	for i := range p.slots {
		p.store(&p.slots[i], &m{}, &g{}) // those that are left have exited
	}
	p.slots, p.byAddr = slots, byAddr
	return whole
}

func (p *poller) schedule(i int, s *slot, tick int) {
	s.next = tick
	p.wheel[tick%len(p.wheel)] = append(p.wheel[tick%len(p.wheel)], i)
}

// refresh reads the threads that are due, and their tasks.
func (p *poller) refresh() {
	p.addrs = p.addrs[:0]
	for _, i := range p.due {
		p.addrs = append(p.addrs, p.slots[i].m.addr)
	}
	p.ms = p.readMs(p.addrs, p.ms)
	for i, index := range p.due {
		// Leaving a system call changes the m, so the g need not be read.
		s, m := &p.slots[index], &p.ms[i]
		m.addr, p.addrs[i] = s.m.addr, m.g
		if s.g.status == statusSyscall && m.g == s.m.g && m.call == s.m.call && m.call.processor != 0 {
			p.addrs[i] = 0
		}
	}
	p.gs = p.readGs(p.addrs, p.gs)
	var noTask g
	var ownThread int
	if p.self {
		ownThread = unix.Gettid()
	}
	for i, index := range p.due {
		s, m, g := &p.slots[index], &p.ms[i], &p.gs[i]
		if m.g != p.addrs[i] {
			g = &s.g
		}
		if p.self && m.tid == ownThread {
			g = &noTask // every poll would find the poller running, however little it runs
		}
		if *m != s.m || *g != s.g {
			p.store(s, m, g)
		}
		skipped := 0
		// A thread that polls the network is neither, and may get a task at any time.
		if len(p.slots) > eagerThreads && (s.idle() || s.g.alive() || s.system) {
			skipped = min((p.tick-s.changed)/lazyFactor, maxSkipped)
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
	s.m, s.g, s.changed = *m, *g, p.tick
	p.count(s, +1)
}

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
