//go:build linux

package jvm

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/flight"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// startRecording starts a flight recording if opts asks for one. stop waits for its last events.
func (p *Process) startRecording(ctx context.Context, opts poll.Options) (stop func()) {
	if !opts.Submits {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := flight.Record(ctx, p.kernel, recorded{p}, opts); err != nil {
			opts.Sink.Tell(fmt.Sprintf("process %d has no flight recording: %v", p.kernel.PID, err))
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// recorded answers, from the JVM's memory, what must be known before it is asked to record.
type recorded struct{ *Process }

func (j recorded) Release() int          { return j.vm.Release }
func (j recorded) Flag(name string) bool { return j.vm.Flag(name) }

func (j recorded) Launched() bool {
	launcher, _ := j.kernel.Libraries("libjli.so") // After an error the answer is no, which is the safe one.
	return len(launcher) > 0
}

// HasStarted looks for the thread that the JVM starts last. An option can do without that one.
func (j recorded) HasStarted(ctx context.Context) bool {
	const slowStart = 5 * time.Second
	r := j.newReader(false)
	var names []string
	err := r.steadily(ctx, func() {
		names = names[:0]
		for _, addr := range r.Threads(nil) {
			names = append(names, r.Object(r.Resolve(r.Thread(addr).Self)).Follow("name").Text())
		}
	})
	return err == nil && (slices.Contains(names, "Notification Thread") ||
		(slices.Contains(names, "Service Thread") && j.kernel.Age() > slowStart))
}

func (j recorded) HasMemoryRecording(ctx context.Context) (found bool, err error) {
	const maxRecordings = 1 << 16
	r := j.newReader(false)
	err = r.steadily(ctx, func() {
		recorder := r.Static(r.BootClass("jdk.jfr.FlightRecorder"), "platformRecorder")
		array := recorder.Follow("internal", "recordings", "elementData")
		found = slices.ContainsFunc(array.Elements(nil, 0, min(array.Len(), maxRecordings)), func(ref hotspot.Ref) bool {
			recording := r.Object(ref)
			return recording.Follow("state", "name").Text() == "RUNNING" && !recording.Bool(recording.Field("toDisk"))
		})
	})
	return found, err
}
