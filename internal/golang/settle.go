//go:build linux

package golang

// Settling a dump: getting, for each thread, a task and a stack that belong to one instant.
//
// The process is never stopped, so whatever is read may be torn. A carrier is settled once its thread,
// task, stack and labels are known to fit together. settle works in rounds, on the carriers that are not:
//
//  1. Observe (carrier.go). Read the m, its g and the g's stack, and then the g and the m again. If
//     neither changed, and the stack unwinds to exactly its first frame, the carrier is settled. That
//     catches every task that is blocked or parked, since its registers are saved.
//  2. Follow. A task that was running in the last round may have been preempted since, which saves its
//     registers too, or have moved to another thread. The carrier then follows the task.
//  3. Sample, from round quickRounds on. A task that keeps running has its registers in the CPU only, so
//     a perf event copies them and the top of the stack. By the time a sample is read, its g may serve a
//     newer task. So it counts only if that task had started before the sample, which a census of the
//     ids that have been issued can tell.
//  4. Give up, after samplingTime or if sampling is not possible. The task is then listed without a
//     stack, and with the reason. No stack is ever guessed.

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
	var latest census
	for round := 1; ; round++ {
		err := r.inChunks(ctx, len(pending), carrierChunk, func(r *reader, _, start, end int) {
			r.observe(pending[start:end], blockers)
		})
		if err != nil {
			return err
		}
		// A sample counts only for a task that is older than it, so it is judged by the census of the round before.
		previous := latest
		if round >= quickRounds {
			latest = r.takeCensus()
		}
		pending = slices.DeleteFunc(pending, func(c *carrier) bool {
			r.follow(c)
			if !c.settled && round >= quickRounds {
				r.sample(c, previous, round > quickRounds && time.Now().After(deadline))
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
	c.wasRunning = taskRef{}
	if c.g.running() {
		c.wasRunning = taskRef{c.m.g, c.g.id}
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

// sample tries to settle c from a sample of its thread, and gives up if that
// cannot succeed or isLastTry is set. known was taken before any of the samples.
func (r *reader) sample(c *carrier, known census, isLastTry bool) {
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
	case isLastTry:
		why = "it neither held still nor ran Go code while it was sampled"
	default:
		return
	}
	c.stack, c.labels, c.pin, c.settled = r.withoutStack(&c.g, why), r.stableLabels(c.m.g, &c.g), nil, true
}

// settleFrom settles c from s, if that shows Go code on a task's own stack.
func (r *reader) settleFrom(c *carrier, s proc.Sample, known census) bool {
	// A sample outside Go code, or on the thread's own stack (g0), does not show a task's stack.
	// Nor does one in Syscall6: a thread that is blocked in a raw system call runs its stub anew
	// after each signal, of which a runtime that waits for it sends thousands a second.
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
