//go:build linux

package golang

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

const (
	// carrierChunk keeps the time between a carrier's two reads short.
	carrierChunk = 64
	// quickRounds are tried before sampling. Most tasks block within them, and
	// the first perf event on a machine takes tens of milliseconds to open.
	quickRounds = 8
	// samplingTime outlasts a period of CPU throttling, which is 100 ms by default.
	samplingTime  = 250 * time.Millisecond
	samplingPause = 200 * time.Microsecond
	// maxMisses is how many samples of tasks that have ended since show that
	// this carrier's tasks are too brief to be caught.
	maxMisses = 8
)

// sampling is the state of the attempts to catch a running task.
type sampling struct {
	sampler *proc.Sampler
	err     error
	misses  int
}

func (s *sampling) stop() {
	if s.sampler != nil {
		s.sampler.Close()
	}
	*s = sampling{}
}

// settle gives every carrier a consistent state, or a note on why its task has no stack.
func (r *reader) settle(ctx context.Context, carriers []*carrier) error {
	defer func() {
		for _, c := range carriers {
			c.stop()
		}
	}()
	blockers := r.kernel.Blockers()
	pending := slices.Clone(carriers)
	var deadline time.Time
	var known census
	for round := 1; ; round++ {
		err := r.inChunks(ctx, len(pending), carrierChunk, func(r *reader, _, start, end int) {
			r.observe(pending[start:end], blockers)
		})
		if err != nil {
			return err
		}
		// A sample counts only for a task that is older than it, so the census comes first.
		before := known
		if round >= quickRounds {
			known = r.takeCensus()
		}
		pending = slices.DeleteFunc(pending, func(c *carrier) bool {
			r.follow(c)
			if !c.settled && round >= quickRounds {
				r.sample(c, before, round > quickRounds && time.Now().After(deadline))
			}
			return c.settled
		})
		if len(pending) == 0 {
			return r.err
		}
		if round == quickRounds {
			deadline = time.Now().Add(samplingTime)
		}
		if round >= quickRounds {
			time.Sleep(samplingPause)
		}
	}
}

// follow keeps hold of a running task that has left c since the last attempt.
// The scheduler preempts a task every 10 ms, and often resumes it on a thread
// that was already settled as idle; it would then be missing from the dump.
func (r *reader) follow(c *carrier) {
	was := c.wasRunning
	if c.wasRunning = (sighting{}); c.g.running() {
		c.wasRunning = sighting{c.m.g, c.g.id}
	}
	if was.addr == 0 || (was.id == c.g.id && c.g.alive()) {
		return
	}
	for range quickRounds {
		now := r.readG(was.addr)
		switch {
		case now.id != was.id || !now.alive() || now.waiting():
			return // it is no longer mounted, and c's new state stands
		case now.status == statusRunnable || now.status == statusPreempted:
			// Preemption has saved just where it was running.
			var s [1]stack
			r.readStacks([]g{now}, []gobinary.Origin{now.saved()}, s[:])
			labels := r.readLabelsOf([]g{now})[now.labels]
			if s[0].trace != nil && r.readG(was.addr) == now {
				now.status, c.thread = statusRunning, r.unknownThread(c.m)
				c.g, c.stack, c.labels, c.pin, c.settled = now, s[0], labels, nil, true
				return
			}
		case now.m != 0:
			c.stop()
			moved := r.readMs([]uint64{now.m}, nil)[0]
			moved.g = was.addr
			*c = carrier{m: moved, g: now, thread: r.unknownThread(moved), wasRunning: was}
			return
		}
	}
}

// sample tries to settle c from a sample of its thread, and gives up if there
// is no hope or it is the last try. known was taken before any of the samples.
func (r *reader) sample(c *carrier, known census, last bool) {
	if c.sampler == nil && c.err == nil {
		c.sampler, c.err = proc.NewSampler(c.thread.TID)
	}
	if c.sampler != nil {
		for s := range c.sampler.Samples() {
			if r.settleFrom(c, s, known) {
				return
			}
		}
	}

	var why string
	switch {
	case c.err != nil:
		why = "it is running, and " + c.err.Error()
	case c.misses >= maxMisses:
		why = "the tasks on this carrier end faster than they can be read"
	case last:
		why = "it neither held still nor ran Go code while it was sampled"
	default:
		return
	}
	c.stack, c.labels, c.pin, c.settled = r.withoutStack(&c.g, why), r.stableLabels(c.m.g, &c.g), nil, true
}

// settleFrom settles c from s, if that shows Go code on a task's own stack.
func (r *reader) settleFrom(c *carrier, s proc.Sample, known census) bool {
	// A thread that is blocked in a raw system call runs its stub anew after each
	// signal, of which a runtime that waits for it sends thousands a second.
	if function := r.binary.Function(s.PC); function == "" || strings.HasSuffix(function, ".Syscall6") || s.G == c.m.g0 {
		return false
	}
	// The g is read after the sample. It may serve another task by now, but not
	// one that had started before the sample.
	g := r.readG(s.G)
	if !g.alive() || !known.includes(g.id) {
		c.misses++
		return false
	}
	if !g.owns(s.SP) {
		return false
	}
	r.forgetNames()
	sampled := r.unwind(&g, gobinary.Origin{PC: s.PC, SP: s.SP, LR: s.LR, Exact: true}, s.Stack)
	if sampled.trace == nil {
		return false
	}
	if g.status != statusSyscall {
		g.status = statusRunning
	}
	c.g, c.stack, c.labels, c.pin, c.settled = g, sampled, r.stableLabels(s.G, &g), nil, true
	return true
}

// stableLabels returns the labels of seen, which is a copy of the goroutine at
// addr, unless it has let go of them since.
func (r *reader) stableLabels(addr uint64, seen *g) map[string]string {
	labels := r.readLabelsOf([]g{*seen})[seen.labels]
	if labels != nil && r.readG(addr).labels != seen.labels {
		return nil
	}
	return labels
}
