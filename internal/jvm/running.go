//go:build linux

package jvm

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	// maxLooks bounds the looks at one carrier. A task that is soon replaced needs luck.
	maxLooks = 12
	// sampleWait is how long a carrier may wait for a CPU before it is sampled.
	sampleWait = 30 * time.Millisecond
)

// settle reads a carrier's task, whether it runs or not. It samples one that runs only until deadline.
func (r *reader) settle(ctx context.Context, c carrier, blockers *kernel.Blockers, deadline time.Time) (sighting, error) {
	var sampler *kernel.Sampler
	note := restlessNote
	for range maxLooks {
		s, err := r.observe(c, blockers)
		if err != nil || s.verdict != restless {
			return s, err
		}
		if sampler == nil && note == restlessNote && time.Now().Before(deadline) {
			if sampler, err = kernel.NewSampler(c.TID); err == nil {
				defer sampler.Close()
			} else {
				note = "no stack: it is running, and " + err.Error()
			}
		}
		// This also waits for the end of a pause, which may be what spoilt the look.
		err = r.steadily(ctx, func() { s = r.sample(ctx, c, sampler, deadline) })
		if err != nil || s.verdict != restless {
			return s, err
		}
	}

	var s sighting
	err := r.steadily(ctx, func() {
		s = sighting{verdict: idle}
		if task := r.taskOn(r.Thread(c.addr)); !task.IsNull() {
			s = sighting{verdict: carrying, task: r.describe(task, c)}
			s.task.StackNote = note
		}
	})
	return s, err
}

// sample reads the task of a carrier that runs, from a sample by the kernel. The task and its frozen
// frames are read before the sample is taken, and must be the same after it. sampler may be nil.
func (r *reader) sample(ctx context.Context, c carrier, sampler *kernel.Sampler, deadline time.Time) sighting {
	t := r.Thread(c.addr)
	task := r.taskOn(t)
	if r.TakeFault() != nil || sampler == nil {
		return sighting{verdict: restless}
	}
	if task.IsNull() {
		return sighting{verdict: idle}
	}
	described, frames := r.describe(task, c), r.framesOf(task)
	r.PrefetchChunks([]hotspot.Ref{frames.Tail})
	sampler.Discard()

	var trace *hotspot.Trace
	for sampled, start := false, time.Now(); !sampled && time.Since(start) < sampleWait; {
		thread, _ := r.kernel.Thread(c.TID)
		if thread.OffCPU || time.Now().After(deadline) || !pin.Sleep(ctx, kernel.SamplePeriod) {
			break
		}
		for s := range sampler.Samples() {
			capture := hotspot.Capture{Registers: hotspot.Registers{PC: s.PC, SP: s.SP, FP: s.FP}, Stack: s.Stack}
			sampled, trace = true, r.CapturedTrace(t, frames, capture)
			if trace != nil {
				break
			}
		}
	}
	r.requireUnchanged()
	if r.TakeFault() != nil || trace == nil {
		return sighting{verdict: restless}
	}
	described.Stack, described.StackNote = trace.Stack, runningNote
	return sighting{verdict: carrying, task: described}
}
