package watch

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	// sampleBudget is the share of one core that samples may use.
	sampleBudget = 0.002
	// sampleOverhead is what a sample costs on other threads, as measured: its system
	// calls wake the Go runtime's monitor, which then polls for a while.
	sampleOverhead = 120 * time.Microsecond
	// sampleLife is how long a sample stands for the holds that wait.
	sampleLife = time.Second
	// meanPolls is about how many polls the mean number of waiting holds looks back.
	meanPolls = 256
)

// A sampler estimates what the young holds that wait are doing. They are too many to
// inspect, so now and then it inspects one at random.
//
// Each poll earns credit in step with the number of such holds, and a sample is taken
// when the credit pays for one. So every moment of every hold is as likely to be drawn.
// Going by the clock instead would favour the holds that wait alone, or after a quiet spell.
type sampler struct {
	// waiting holds the entries that wait and have no state, in any order.
	waiting []*entry
	// unbooked is their time that has yet to be shared out.
	unbooked time.Duration
	// recent has the oldest sample first.
	recent []sample
	// mean is the number of waiting holds over the last polls that found any, and polls their count.
	mean  float64
	polls int
	// credit grows as fast as time while the mean number of holds wait.
	credit time.Duration
	// costs are those of the last samples, the newest last.
	costs [5]time.Duration
}

type sample struct {
	use
	taken time.Time
	// weight is the number of holds that it stands for.
	weight float64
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

// earn adds the credit of a poll that stands for elapsed. It returns the weight
// of the sample that is to be taken now, or zero if none is.
func (s *sampler) earn(now time.Time, elapsed time.Duration) float64 {
	count := float64(len(s.waiting))
	s.polls = min(s.polls+1, meanPolls)
	s.mean += (count - s.mean) / float64(s.polls)
	s.credit += time.Duration(float64(elapsed) * count / s.mean)

	// One slow sample means only that a cache was cold, or that the tracker waited for a CPU.
	costs := s.costs
	slices.Sort(costs[:])
	price := pace.Budget{Share: sampleBudget}.Period(costs[len(costs)/2] + sampleOverhead)
	switch {
	case s.credit >= price:
		paid := int64(s.credit / price)
		s.credit %= price
		// One price buys a fixed time of the mean number of holds, so the sample stands for that many.
		return float64(paid) * s.mean
	case len(s.recent) == 0 || now.Sub(s.recent[len(s.recent)-1].taken) >= max(price, sampleLife):
		// No sample is recent enough, so one is taken without credit. The mean starts
		// over, because a crowd that has gone must not keep samples rare.
		s.mean, s.polls = count, 1
		return s.mean
	default:
		return 0
	}
}

// sampleWaiting accounts for elapsed in the holds that wait, and inspects one if that is due.
// It must directly follow the poll, since a hold that has ended in between counts as running.
func (t *tracker) sampleWaiting(ctx context.Context, now time.Time, elapsed time.Duration) error {
	s := &t.sampler
	if len(s.waiting) == 0 || elapsed == 0 {
		return nil
	}
	if weight := s.earn(now, elapsed); weight > 0 {
		start := time.Now()
		inspections, err := t.source.Inspect(ctx, []poll.Hold{s.waiting[rand.N(len(s.waiting))].hold})
		if err != nil || len(inspections) == 0 {
			return err
		}
		copy(s.costs[:], s.costs[1:])
		s.costs[len(s.costs)-1] = time.Since(start)

		found := t.useOf(&inspections[0])
		if found.state == "" {
			found.state = events.Running
		}
		t.bookSampled()
		s.recent = slices.DeleteFunc(s.recent, func(old sample) bool { return now.Sub(old.taken) >= sampleLife })
		s.recent = append(s.recent, sample{found, now, weight})
	}
	s.unbooked += time.Duration(len(s.waiting)) * elapsed
	return nil
}

// bookSampled shares out the time of the waiting holds among the recent samples.
func (t *tracker) bookSampled() {
	s := &t.sampler
	if s.unbooked == 0 {
		return
	}
	weights := 0.0
	for _, sample := range s.recent {
		weights += sample.weight
	}
	for _, sample := range s.recent {
		share := time.Duration(float64(s.unbooked) * sample.weight / weights)
		t.book(sample.use, share)
		if sample.cause != nil {
			t.brief.Add(sample.cause, share)
		}
	}
	s.unbooked = 0
}
