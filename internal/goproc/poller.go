//go:build linux

package goproc

import (
	"cmp"
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
)

// A thread that has not changed for a while is read less often, so that the
// cost follows the threads that are active, and not all. Ages are in polls.
const (
	// eagerThreads is the number of threads up to which each is read every time.
	eagerThreads = 32
	// lazyFactor bounds the error in a pin's duration to a twentieth.
	lazyFactor = 20
	maxSkipped = 25
)

// A poller is the [pin.Source] of a Go process.
type poller struct {
	*reader
	slots  []slot
	byAddr map[uint64]int // into slots
	sched  schedule
	tick   int
	// surplus is how many more threads the runtime called idle than the slots
	// did, at the last poll.
	surplus int

	due   []int
	addrs []uint64
	ms    []m
	gs    []g
	holds []pin.Hold

	// These last from one Summary to the next.
	limit   cachedLimit
	foreign int
}

// A slot is the last that was read of a thread.
type slot struct {
	m             m
	g             g
	system        bool // sysmon, or the template thread
	changed, next int
}

// idle reports whether the thread is on the runtime's list of idle ones.
func (s *slot) idle() bool { return s.m.asleep && s.m.g == 0 && !s.m.extra && !s.system }

// Source returns a source of the process's pins, for one goroutine's use.
func (p *Process) Source() pin.Source { return &poller{reader: p.newReader()} }

func (p *poller) Poll(context.Context) (pin.Snapshot, error) {
	p.tick++
	sched := p.readSchedule()
	if sched.head != p.sched.head || sched.exited != p.sched.exited {
		if !p.relist(sched.exited != p.sched.exited) {
			sched.head = 0 // try again next time
		}
	}
	p.sched = sched
	p.refresh(func(s *slot) bool { return s.next <= p.tick })

	// The runtime's count of idle threads shows when one that was skipped has
	// woken, or gone idle. A single mismatch is mostly a thread in between.
	surplus := sched.idle
	for i := range p.slots {
		if p.slots[i].idle() {
			surplus--
		}
	}
	if surplus*p.surplus > 0 && len(p.slots) > eagerThreads {
		p.refresh(func(s *slot) bool { return s.idle() == (surplus < 0) })
		surplus = 0
	}
	p.surplus = surplus

	p.holds = p.holds[:0]
	for i := range p.slots {
		if s := &p.slots[i]; s.g.alive() {
			p.holds = append(p.holds, holdOf(&s.m, &s.g))
		}
	}
	if p.err != nil || !p.kernel.Alive() {
		return pin.Snapshot{}, cmp.Or(p.kernel.Check(), p.err)
	}
	return pin.Snapshot{Holds: p.holds}, nil
}

func holdOf(m *m, g *g) pin.Hold {
	counts := uint64(m.call.syscalls)<<32 | uint64(g.seq)<<16 | uint64(g.status)
	// The saved registers are folded into one word: any change will do.
	return pin.Hold{Task: g.id, Carrier: m.addr, Call: [4]uint64{counts, m.call.processor, m.call.cgoCalls, g.pc<<16 ^ g.sp}}
}

// relist brings the slots in line with the runtime's list of threads, and
// reports whether that was whole. Only an exit changes the links of known threads.
func (p *poller) relist(exits bool) bool {
	if exits {
		p.refresh(func(*slot) bool { return true })
	}
	ms, whole := p.listThreads(func(addr uint64) (m, bool) {
		if i, ok := p.byAddr[addr]; ok {
			return p.slots[i].m, true
		}
		return m{}, false
	})
	slots, byAddr := make([]slot, len(ms)), make(map[uint64]int, len(ms))
	for i, m := range ms {
		slots[i], byAddr[m.addr] = slot{m: m, changed: p.tick}, i
		if old, ok := p.byAddr[m.addr]; ok && p.slots[old].m.id == m.id {
			slots[i] = p.slots[old]
		}
	}
	p.slots, p.byAddr = slots, byAddr
	return whole
}

// refresh reads the threads that are due, and their tasks.
func (p *poller) refresh(due func(*slot) bool) {
	p.due, p.addrs = p.due[:0], p.addrs[:0]
	for i := range p.slots {
		if due(&p.slots[i]) {
			p.due, p.addrs = append(p.due, i), append(p.addrs, p.slots[i].m.addr)
		}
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
	for i, index := range p.due {
		s, m, g := &p.slots[index], &p.ms[i], &p.gs[i]
		if m.g != p.addrs[i] {
			g = &s.g
		}
		if m.startFunc != s.m.startFunc || s.next == 0 {
			s.system = p.isSystemThread(m)
		}
		if *m != s.m || *g != s.g || !(s.idle() || g.alive()) {
			s.m, s.g, s.changed = *m, *g, p.tick
		}
		if s.next = p.tick + 1; len(p.slots) > eagerThreads {
			s.next += min((p.tick-s.changed)/lazyFactor, maxSkipped)
		}
	}
}

func (p *poller) Busy(hold pin.Hold) time.Duration {
	return p.kernel.Busy(p.kernel.Translate(p.slots[p.byAddr[hold.Carrier]].m.tid))
}

func (p *poller) Inspect(ctx context.Context, holds []pin.Hold) ([]dump.Task, error) {
	carriers := make([]*carrier, len(holds))
	for i, hold := range holds {
		carriers[i] = &carrier{m: m{addr: hold.Carrier}}
	}
	tasks := make([]dump.Task, len(holds))
	blockers := p.kernel.Blockers()
	for start := 0; start < len(holds) && ctx.Err() == nil; start += carrierChunk {
		p.observe(carriers[start:min(start+carrierChunk, len(holds))], blockers)
	}
	for i, c := range carriers {
		if c.settled && c.g.alive() && holdOf(&c.m, &c.g) == holds[i] {
			tasks[i] = p.task(c)
			_, tasks[i].Mounted = p.classify(c)
		}
	}
	if p.err != nil {
		return nil, cmp.Or(p.kernel.Check(), p.err)
	}
	return tasks, nil
}

// A cachedLimit spares the dozen files behind a limit while little has changed.
type cachedLimit struct {
	events.Limit
	threads int
	read    time.Time
}

func (p *poller) Summary() dump.Summary {
	const limitLifetime = 30 * time.Second
	counts := map[events.CarrierState]int{events.Running: 0, events.Idle: 0, events.Runtime: 0, events.Foreign: 0}
	started, known := 0, 0
	for i := range p.slots {
		s := &p.slots[i]
		if !s.m.extra {
			started++
		}
		switch {
		case s.g.alive():
			counts[events.Running]++
		case s.m.extra:
			continue
		case s.system:
			counts[events.Runtime]++
		default:
			counts[events.Idle]++
		}
		known++
	}
	threads, _ := p.kernel.Threads() // the next poll reports a process that has gone
	if p.readSchedule().head != p.sched.head {
		threads = known + p.foreign // Go has started threads since the poll
	}
	threads = max(threads, known)
	p.foreign = threads - known
	counts[events.Foreign] = p.foreign
	if threads != p.limit.threads || time.Since(p.limit.read) > limitLifetime {
		p.limit = cachedLimit{p.nearestLimit(started, threads), threads, time.Now()}
	}
	census := p.takeCensus()
	return dump.Summary{Threads: threads, Carriers: counts, Limit: p.limit.Limit, Tasks: census.tasks, Parallelism: census.processors}
}
