package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An observer starts to watch a target. It returns the process that does the
// work, and a function that ends the watch and fails if that had ended by itself.
type observer func(context.Context, *target) (pid int, stop func() error, err error)

// outside is an observer that runs vtdiag with args and the target's pid.
func (h *harness) outside(args ...string) observer {
	return func(ctx context.Context, t *target) (int, func() error, error) {
		cmd := command(ctx, h.program("vtdiag"), append(slices.Clone(args), t.pid)...)
		cmd.Stderr = nil // Serve says its address there, and a failure shows in the status.
		if err := cmd.Start(); err != nil {
			return 0, nil, err
		}
		return cmd.Process.Pid, func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) }, nil
	}
}

// inside is an observer that keeps one of the target's pages running.
func inside(path string) observer {
	return func(ctx context.Context, t *target) (int, func() error, error) {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- t.get(ctx, path, discard) }()
		pid, err := strconv.Atoi(t.pid)
		return pid, func() error {
			cancel()
			if err := <-ended; !errors.Is(err, context.Canceled) {
				return errors.Join(fmt.Errorf("%s ended early", path), err)
			}
			return nil
		}, err
	}
}

var (
	agentObserver  = inside("/observe/agent")
	fgprofObserver = inside("/observe/fgprof")
	traceObserver  = inside("/debug/pprof/trace?seconds=3600")
)

// cpuShare returns the percentage of one core that process pid uses over window.
func cpuShare(pid int, window time.Duration) (float64, error) {
	stop := startCPUClock(pid)
	time.Sleep(window)
	return stop()
}

// startCPUClock returns a function that gives the share of a core that process pid has used since, in percent.
func startCPUClock(pid int) (stop func() (float64, error)) {
	clock := int32(^pid<<3 | 2) // the kernel's MAKE_PROCESS_CPUCLOCK(pid, CPUCLOCK_SCHED)
	var before, after unix.Timespec
	start, errBefore := time.Now(), unix.ClockGettime(clock, &before)
	return func() (float64, error) {
		errAfter := unix.ClockGettime(clock, &after)
		return 100 * float64(after.Nano()-before.Nano()) / float64(time.Since(start)), errors.Join(errBefore, errAfter)
	}
}

// steadyShare returns the median share of a core that process pid uses once it has warmed up.
func (h *harness) steadyShare(pid int) (float64, error) {
	const warmUp, window = 5 * time.Second, time.Second
	time.Sleep(warmUp)
	shares := make([]float64, h.runs)
	for i := range shares {
		var err error
		shares[i], err = cpuShare(pid, window)
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(shares)
	return shares[len(shares)/2], nil
}

// A loss is the share of throughput that an observer costs, in percent.
type loss struct{ median, uncertainty float64 }

func (l loss) String() string { return fmt.Sprintf("%.1f%% ± %.1f", l.median, l.uncertainty) }

// throughputLoss compares windows with and without o. They alternate, so that
// the machine's drift cancels out. settle is the time that o takes to start.
func (h *harness) throughputLoss(ctx context.Context, t *target, o observer, settle time.Duration) (loss, error) {
	const pairsPerRun, windDown = 3, 150 * time.Millisecond
	losses := make([]float64, h.runs*pairsPerRun)
	for i := range losses {
		alone, err := t.throughput(ctx)
		if err != nil {
			return loss{}, err
		}
		_, stop, err := o(ctx, t)
		if err != nil {
			return loss{}, err
		}
		time.Sleep(settle)
		observed, err := t.throughput(ctx)
		if err := errors.Join(err, stop()); err != nil {
			return loss{}, err
		}
		losses[i] = 100 * (1 - observed/alone)
		time.Sleep(windDown)
	}
	slices.Sort(losses)
	// The usual 95% interval of a median, from the range between the quartiles.
	n := len(losses)
	return loss{losses[n/2], 1.57 * (losses[n*3/4] - losses[n/4]) / math.Sqrt(float64(n))}, nil
}

// throughput returns the units of work that a busy target does in a nanosecond.
func (t *target) throughput(ctx context.Context) (float64, error) {
	const window = 400 * time.Millisecond
	var work, elapsed [2]float64
	for i := range work {
		time.Sleep(time.Duration(i) * window)
		err := t.get(ctx, "/work", func(r io.Reader) error {
			_, err := fmt.Fscan(r, &work[i], &elapsed[i])
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return (work[1] - work[0]) / (elapsed[1] - elapsed[0]), nil
}

func lossRow(measure string, ours loss, peers string, limit float64) row {
	return row{
		measure: measure,
		vtdiag:  ours.String(),
		peer:    peers,
		target:  fmt.Sprintf("≤ %g%%", limit),
		met:     ours.median <= limit,
	}
}
