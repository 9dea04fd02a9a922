//go:build linux && (amd64 || arm64)

package probe

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/wall"
)

const (
	period = time.Second / 99
	// lookTime is about how long a look takes.
	lookTime = 100 * time.Microsecond
)

type sampler struct {
	profile *wall.Profile
	probe   *probe
	decoder *golang.Decoder
	timer   *proc.Timer

	threads     map[int]*thread // by tid
	looks       int
	taken, lost int // samples
}

// A thread is what the sampler has gathered of one thread.
type thread struct {
	// first and last are its clocks at the first and last look, and lifetime the time between those.
	first, last clock
	lifetime    time.Duration
	// lastLook is the number of the last look that saw it, or zero.
	lastLook int
	weights  [activityCount]wall.Weights
	// offCPU is its latest capture off the CPU, which holds until the thread runs again.
	offCPU struct {
		moment   uint64
		activity activity
		sample   *wall.Sample
	}
}

func (t *thread) addWeight(a activity, sample *wall.Sample, weight time.Duration) {
	if t.weights[a] == nil {
		t.weights[a] = wall.Weights{}
	}
	t.weights[a][sample] += weight
}

// NewSampler loads the probe for process, and returns a sampler that fills profile.
// The error says what the probe needs.
func NewSampler(ctx context.Context, process *golang.Process, profile *wall.Profile) (wall.Sampler, error) {
	loaded, err := load(profile.Process.PID, process.Layout())
	if err != nil {
		return nil, err
	}
	return &sampler{
		profile: profile,
		probe:   loaded,
		decoder: process.NewDecoder(),
		timer:   proc.NewTimer(ctx),
		threads: map[int]*thread{},
	}, nil
}

func (*sampler) Rate() wall.Rate { return wall.Rate{Period: period, Share: 0.015} }

func (s *sampler) Sleep(d time.Duration) { s.timer.Sleep(d) }

func (s *sampler) Look(elapsed time.Duration) error {
	var errAdd error
	err := s.decoder.NewThreads(func(tid int, m uint64) { errAdd = cmp.Or(errAdd, s.addThread(tid, m)) })
	if err != nil {
		return err
	}
	clocks, errVisit := s.probe.visit()
	// The end of the process explains the other errors, so it comes first.
	if err := cmp.Or(s.decoder.Check(), errAdd, errVisit); err != nil {
		return err
	}
	if err := s.probe.drain(s.record); err != nil {
		return err
	}

	s.looks++
	for _, clock := range clocks {
		tid := int(clock.Tid)
		if s.threads[tid] == nil { // C started it, or the runtime has yet to list it.
			errAdd = cmp.Or(errAdd, s.addThread(tid, 0))
		}
		t := s.threads[tid]
		if t.lastLook == 0 {
			t.first = clock
		} else {
			s.count(t, clock, elapsed)
		}
		t.last, t.lastLook = clock, s.looks
	}
	if len(s.threads) > len(clocks) {
		s.retireEnded()
	}
	return errAdd
}

// addThread starts to capture thread tid, whose runtime.m is at address m.
func (s *sampler) addThread(tid int, m uint64) error {
	if s.threads[tid] == nil {
		s.threads[tid] = new(thread)
	}
	return s.probe.setThread(tid, m)
}

// record decodes a capture. One on a CPU stands for a period; one off it gains weight in count.
func (s *sampler) record(c *capture) {
	t := s.threads[c.Thread.TID]
	if t == nil {
		return // The thread has ended.
	}
	use, task, call := s.decoder.Decode(&c.Capture)
	state := stateOf(c.activity, use, &task)
	if state == wall.Idle {
		task, call = dump.Task{}, ""
	}
	sample := s.profile.At(state, &task, call)
	if c.activity == onCPU {
		t.addWeight(onCPU, sample, period)
		s.taken++
		return
	}
	t.offCPU.moment, t.offCPU.activity, t.offCPU.sample = c.moment, c.activity, sample
}

// count gives the time since the last look to the capture of a thread that is off the CPU.
func (s *sampler) count(t *thread, now clock, elapsed time.Duration) {
	t.lifetime += elapsed
	switch {
	case activity(now.Activity) == onCPU:
		// The timers sample it.
	case t.offCPU.sample == nil || now.Moment != t.offCPU.moment:
		s.lost++
	case now.Displaced:
		// The thread had to make way for this look. Every look would find one such, so it gets only the look's time.
		t.addWeight(t.offCPU.activity, t.offCPU.sample, lookTime)
	default:
		t.addWeight(t.offCPU.activity, t.offCPU.sample, elapsed)
		s.taken++
	}
}

// retireEnded retires the threads that the last look did not see.
func (s *sampler) retireEnded() {
	for tid, t := range s.threads {
		if t.lastLook != s.looks {
			s.retire(tid, t)
		}
	}
}

// retire adds a thread's time to the profile, and forgets the thread.
func (s *sampler) retire(tid int, t *thread) {
	// The clock of a running thread lags by up to a tick of the scheduler.
	ran := min(max(time.Duration(t.last.Ran-t.first.Ran), 0), t.lifetime)
	waited := min(max(time.Duration(t.last.Waited-t.first.Waited), 0), t.lifetime-ran)
	s.profile.Divide(ran, t.weights[onCPU], runningGo)
	s.profile.Divide(waited, t.weights[runnable], wall.WaitingForCPU)
	s.profile.Divide(t.lifetime-ran-waited, t.weights[blocked], wall.Unsampled)
	s.probe.forgetThread(tid)
	delete(s.threads, tid)
}

func (s *sampler) Finish() {
	for tid, t := range s.threads {
		s.retire(tid, t)
	}
	lost := s.lost + s.probe.lost()
	s.profile.Note(fmt.Sprintf("%s of %s were lost.", printable.Number(lost), printable.Count(s.taken+lost, "sample")))
	s.probe.close()
}
