//go:build linux

package jvm

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	// maxLooks bounds the looks at one carrier.
	// A task that stays only briefly is often gone before its stack is read.
	maxLooks = 12
	// sampleWait is how long a carrier may wait for a CPU before it is sampled.
	sampleWait = 30 * time.Millisecond
)

// settle reads a carrier's task, whether it runs or not. It alternates between [reader.observe] and
// [reader.sample] until one of them has a stack. After deadline it takes no more samples.
func (r *reader) settle(
	ctx context.Context, c carrier, blockers *proc.Blockers, deadline time.Time,
) (observation, error) {
	sampler := &lazySampler{tid: c.TID, deadline: deadline}
	defer sampler.close()
	// stackless is a task that was on the carrier, but whose stack could not be had.
	var stackless *dump.Task
	for range maxLooks {
		seen, err := r.observe(c, blockers)
		if err == nil && seen.Verdict == poll.Unsettled {
			// This also waits for the end of a pause, which may be what spoilt the look.
			err = r.steadily(ctx, func() { seen = r.sample(ctx, c, sampler) })
		}
		if err != nil || seen.Verdict == poll.Running || seen.Verdict == poll.Pinned {
			return seen, err
		}
		if seen.Verdict == poll.Idle {
			break
		}
		stackless = &seen.Task
	}
	if stackless == nil {
		return observation{Inspection: idle}, nil
	}
	// To call it idle because its task has left by now would hide all work that comes in short turns.
	stackless.StackNote = keptRunningNote
	if sampler.err != nil {
		stackless.StackNote = "no stack: it is running, and " + sampler.err.Error()
	}
	return observation{Inspection: poll.Mounted(*stackless)}, nil
}

// A lazySampler samples a carrier from when it is first found to run.
type lazySampler struct {
	tid      int
	deadline time.Time
	sampler  *proc.Sampler
	err      error
}

// open returns the sampler, or nil if there is none or no time for one.
func (l *lazySampler) open() *proc.Sampler {
	if time.Now().After(l.deadline) {
		return nil
	}
	if l.sampler == nil && l.err == nil {
		l.sampler, l.err = proc.NewSampler(l.tid)
	}
	return l.sampler
}

func (l *lazySampler) close() {
	if l.sampler != nil {
		l.sampler.Close()
	}
}

// sample reads the task of a carrier that runs, from a sample by the kernel. The task and its frozen
// frames are read before the sample is taken, and must be the same after it. If that fails, the
// verdict is unsettled, but the result names the task.
func (r *reader) sample(ctx context.Context, c carrier, lazy *lazySampler) observation {
	t := r.Thread(c.addr)
	task := r.taskOf(c, t)
	if task.IsNull() {
		return observation{Inspection: idle}
	}
	described, frames := r.describe(task, c, true), r.framesOf(task)
	stackless := observation{Verdict: poll.Unsettled, Task: described}
	sampler := lazy.open()
	if sampler == nil || !r.OK() {
		return stackless
	}
	r.PrefetchChunks([]hotspot.Ref{frames.Tail})
	sampler.Discard()

	var trace *hotspot.Trace
	for sampled, start := false, time.Now(); !sampled && time.Since(start) < sampleWait; {
		thread, _ := r.kernel.Thread(c.TID)
		if thread.OffCPU || !pace.Sleep(ctx, proc.SamplePeriod) {
			break
		}
		for s := range sampler.Samples() {
			capture := hotspot.Capture{PC: s.PC, SP: s.SP, FP: s.FP, Stack: s.Stack}
			sampled, trace = true, r.CapturedTrace(t, frames, capture)
			if trace != nil {
				break
			}
		}
	}
	r.requireUnchanged()
	if r.TakeFault() != nil || trace == nil {
		return stackless
	}
	described.Stack, described.StackNote = trace.Stack, runningNote
	return observation{Inspection: poll.Mounted(described), trace: trace}
}
