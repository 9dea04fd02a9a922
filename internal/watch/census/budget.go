package census

// This file divides one share of a core among the censuses of many programs.
//
// Routine work is paid for by rest. A program whose census costs c, among others that cost c₁ to cₙ, rests for
//
//	√c × (√c₁ + … + √cₙ) / share
//
// which makes all of them together use the share. A program that is alone rests for c / share, and so
// do n equal ones for n times that. The roots keep one large program from slowing the small ones to its own pace.
//
// Other work cannot wait for that, and is too rare to set a pace. It is paid for from an account, which has
// credit and may be overdrawn by one job. While an account is short of its reserve, it takes a part of the
// share. So the routine never stops, and a costly pass over a heap cannot keep a deadlock from being found.

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// share is the part of one core that all censuses use, in the long run.
	share = 0.01
	// refillShare is the part of a core that goes to each account which is short of its reserve.
	refillShare = share / 4
	// An account is refilled up to its reserve. It opens with a gift besides, so that a watch
	// which is started because something is wrong can say what without slowing down.
	reserve, gift = time.Second, time.Second
	// leisurePause is the least time between two jobs of one account that are not urgent.
	leisurePause = 2 * time.Second
	// maxTurn is how long one census may keep the others waiting. Its program may hang on a file system.
	maxTurn = 2 * heapTime
	// burstShare is the part of a core at which the turns of several programs follow each other, as
	// when all are new, and maxPause bounds the wait that this takes.
	burstShare = 2 * share
	maxPause   = 2 * time.Second
)

// A purpose says which account pays for a job.
type purpose int

const (
	// closerLooks are the searches for holders, and the censuses that come before their time.
	closerLooks purpose = iota
	heapPasses
	purposes
)

// An urgency says how much of an account a job may use.
type urgency int

const (
	needless urgency = iota
	// leisurely jobs leave half of the reserve to the urgent ones.
	leisurely
	urgent
)

// A Budget is the CPU time that the censuses of some programs share. The zero value is ready.
type Budget struct {
	// meter, unless it is nil, stands in for [cpuTimeOf].
	meter func(job func()) time.Duration

	mu      sync.Mutex
	members int
	// weights is the sum of the roots of the members' costs in seconds.
	weights  float64
	accounts [purposes]account
	// turn is full while a census is taken.
	turn chan struct{}
}

type account struct {
	// balance was right at updated, which is zero until the account is opened.
	balance time.Duration
	updated time.Time
	charged time.Time
}

// refilled brings an account up to date, and returns it. The caller holds the lock.
func (b *Budget) refilled(p purpose) *account {
	a, now := &b.accounts[p], time.Now()
	switch {
	case a.updated.IsZero():
		a.balance = reserve + gift
	case a.balance < reserve:
		a.balance = min(a.balance+time.Duration(refillShare*float64(now.Sub(a.updated))), reserve)
	}
	a.updated = now
	return a
}

// allows reports whether a job may be done now.
func (b *Budget) allows(p purpose, u urgency) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.refilled(p)
	if u == urgent {
		return a.balance > 0
	}
	return u == leisurely && a.balance > reserve/2 && time.Since(a.charged) >= leisurePause
}

func (b *Budget) charge(p purpose, cost time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.refilled(p)
	a.balance, a.charged = a.balance-cost, time.Now()
}

// measure runs a job, and returns what it has cost.
func (b *Budget) measure(job func()) time.Duration {
	if b.meter != nil {
		return b.meter(job)
	}
	return cpuTimeOf(job)
}

// inTurn runs a census once no other is being taken, unless ctx is done first, and returns its cost.
// One at a time, they need little memory and leave the other processors to the polls.
func (b *Budget) inTurn(ctx context.Context, census func()) time.Duration {
	select {
	case b.turn <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	timer := time.AfterFunc(maxTurn, sync.OnceFunc(func() { <-b.turn }))
	cost := b.measure(census)
	timer.Reset(b.pauseAfter(cost))
	return cost
}

// pauseAfter returns the time from the end of one turn to the next.
func (b *Budget) pauseAfter(cost time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.members == 1 {
		return 0
	}
	return pace.Budget{Share: burstShare, MaxPeriod: maxPause}.Period(cost)
}

// A member is one program's place in a budget.
type member struct {
	budget *Budget
	weight float64
}

func (b *Budget) join() *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.turn == nil {
		b.turn = make(chan struct{}, 1)
	}
	b.members++
	return &member{budget: b}
}

func (m *member) leave() {
	m.period(0)
	m.budget.mu.Lock()
	defer m.budget.mu.Unlock()
	m.budget.members--
}

// period takes the cost of the member's latest census, and returns the rest that pays for it.
func (m *member) period(cost time.Duration) time.Duration {
	b := m.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	weight := math.Sqrt(cost.Seconds())
	b.weights, m.weight = b.weights+weight-m.weight, weight
	left := share
	for p := range purposes {
		if b.refilled(p).balance < reserve {
			left -= refillShare
		}
	}
	return time.Duration(weight * b.weights / left * float64(time.Second)).Round(time.Millisecond)
}
