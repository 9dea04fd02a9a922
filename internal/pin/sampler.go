package pin

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

const (
	// sampleBudget is the share of one core that samples may use.
	sampleBudget = 0.002
	// sampleLife is how long a sample stands for the holds that wait.
	sampleLife = time.Second
)

// A sampler estimates what the young holds that wait are doing. They are too many to
// inspect, so now and then it inspects one at random, which stands for all at that poll.
type sampler struct {
	// waiting holds the entries that wait and have no state, in any order.
	waiting []*entry
	// unbooked is their time that has yet to be shared out.
	unbooked time.Duration
	// recent has the oldest sample first.
	recent []sample
	// sinceSample counts only the polls that found a waiting hold. Going by the clock
	// instead would favour the holds that follow a quiet spell.
	sinceSample time.Duration
	// costs are those of the last samples, the newest last.
	costs [5]time.Duration
}

type sample struct {
	use
	taken time.Time
	// weight is the number of holds that it was drawn from.
	weight int
}

func (s *sampler) add(e *entry) {
	if e.hold.Waits {
		e.waitIndex, s.waiting = len(s.waiting), append(s.waiting, e)
	}
}

func (s *sampler) remove(e *entry) {
	if !e.hold.Waits {
		return
	}
	last := len(s.waiting) - 1
	s.waiting[e.waitIndex], s.waiting[last].waitIndex = s.waiting[last], e.waitIndex
	s.waiting = slices.Delete(s.waiting, last, last+1)
}

// isDue reports whether the budget allows a sample. It goes by the median cost, since
// one slow sample means only that a cache was cold or that the tracker waited for a CPU.
func (s *sampler) isDue(now time.Time) bool {
	if len(s.recent) == 0 {
		return true
	}
	costs := s.costs
	slices.Sort(costs[:])
	gap := time.Duration(float64(costs[len(costs)/2]) / sampleBudget)
	return s.sinceSample >= gap || now.Sub(s.recent[len(s.recent)-1].taken) >= max(gap, sampleLife)
}

// sampleWaiting accounts for elapsed in the holds that wait, and inspects one if that is due.
// It must directly follow the poll, since a hold that has ended in between counts as running.
func (t *Tracker) sampleWaiting(ctx context.Context, now time.Time, elapsed time.Duration) error {
	s := &t.sampler
	if len(s.waiting) == 0 || elapsed == 0 {
		return nil
	}
	if s.sinceSample += elapsed; s.isDue(now) {
		start := time.Now()
		tasks, err := t.source.Inspect(ctx, []Hold{s.waiting[rand.N(len(s.waiting))].hold})
		if err != nil || len(tasks) == 0 {
			return err
		}
		copy(s.costs[:], s.costs[1:])
		s.costs[len(s.costs)-1], s.sinceSample = time.Since(start), 0

		found := t.useOf(&tasks[0])
		if found.state == "" {
			found.state = events.Running
		}
		t.bookSampled()
		s.recent = slices.DeleteFunc(s.recent, func(old sample) bool { return now.Sub(old.taken) >= sampleLife })
		s.recent = append(s.recent, sample{found, now, len(s.waiting)})
	}
	s.unbooked += time.Duration(len(s.waiting)) * elapsed
	return nil
}

// bookSampled shares out the time of the waiting holds among the recent samples.
func (t *Tracker) bookSampled() {
	s := &t.sampler
	if s.unbooked == 0 {
		return
	}
	weights := 0
	for _, sample := range s.recent {
		weights += sample.weight
	}
	for _, sample := range s.recent {
		share := s.unbooked / time.Duration(weights) * time.Duration(sample.weight)
		t.book(sample.use, share)
		if sample.cause != nil {
			t.brief.add(sample.cause, share)
		}
	}
	s.unbooked = 0
}
