//go:build linux && (amd64 || arm64)

package wall

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/wall/probe"
)

// probed is the method that uses the BPF probe. The kernel's clocks say exactly
// how long each thread ran, waited for a CPU and was blocked. Samples say only
// how each of those three times divides.
type probed struct {
	profile *Profile
	probe   *probe.Probe
	decoder *golang.Decoder
	timer   *proc.Timer

	threads     map[int]*thread
	looks       int
	taken, lost int // samples
}

var probeRate = rate{period: time.Second / 99, budget: 0.015}

// displacement is about how long a look takes.
const displacement = 100 * time.Microsecond

type thread struct {
	first, last probe.Clock
	lifetime    time.Duration // between those
	seen        int           // the last look at it, or zero
	weights     [probe.Activities]map[*Sample]*time.Duration
	// weight is that of the sample which was captured at moment.
	weight *time.Duration
	moment uint64
}

func startProbe(ctx context.Context, process *golang.Process, p *Profile) (*probed, error) {
	loaded, err := probe.Load(p.Process.PID, process.Layout(), probeRate.period)
	if err != nil {
		return nil, err
	}
	timer := proc.NewTimer(ctx)
	p.Notes = append(p.Notes, "Made with the eBPF probe.")
	return &probed{profile: p, probe: loaded, decoder: process.NewDecoder(), timer: timer, threads: map[int]*thread{}}, nil
}

func (m *probed) sleep(d time.Duration) { m.timer.Sleep(d) }

func (m *probed) look(elapsed time.Duration) error {
	var errSet error
	if err := m.decoder.NewThreads(func(tid int, addr uint64) {
		m.threads[tid] = cmp.Or(m.threads[tid], new(thread))
		errSet = cmp.Or(errSet, m.probe.SetThread(tid, addr))
	}); err != nil {
		return err
	}
	clocks, err := m.probe.Visit()
	if err := cmp.Or(m.decoder.Check(), errSet, err); err != nil {
		return err
	}
	if err := m.probe.Drain(m.record); err != nil {
		return err
	}

	m.looks++
	for _, clock := range clocks {
		t := m.threads[int(clock.Tid)]
		if t == nil { // C started it, or the runtime has yet to list it
			t = new(thread)
			m.threads[int(clock.Tid)], errSet = t, cmp.Or(errSet, m.probe.SetThread(int(clock.Tid), 0))
		}
		if t.seen == 0 {
			t.first = clock
		} else {
			m.count(t, clock, elapsed)
		}
		t.last, t.seen = clock, m.looks
	}
	if len(m.threads) > len(clocks) {
		m.retire(func(t *thread) bool { return t.seen != m.looks })
	}
	return errSet
}

func (m *probed) count(t *thread, clock probe.Clock, elapsed time.Duration) {
	t.lifetime += elapsed
	switch {
	case probe.Activity(clock.Activity) == probe.OnCPU: // the timers sample it
	case clock.Moment == t.moment && clock.Displaced:
		// Each look would find the thread that had to make way for it.
		*t.weight += displacement
	case clock.Moment == t.moment:
		*t.weight += elapsed
		m.taken++
	default:
		m.lost++
	}
}

func (m *probed) record(c *probe.Capture) {
	t := m.threads[c.Thread.TID]
	if t == nil {
		return // it has ended
	}
	use, task, call := m.decoder.Decode(&c.Capture)
	state := stateOf(c.Activity, use, &task)
	if state == Idle {
		task, call = dump.Task{}, ""
	}
	sample, weights := m.profile.At(state, &task, call), &t.weights[c.Activity]
	if *weights == nil {
		*weights = map[*Sample]*time.Duration{}
	}
	if (*weights)[sample] == nil {
		(*weights)[sample] = new(time.Duration)
	}
	if weight := (*weights)[sample]; c.Activity == probe.OnCPU {
		*weight += probeRate.period
		m.taken++
	} else {
		t.weight, t.moment = weight, c.Moment
	}
}

func stateOf(activity probe.Activity, use events.CarrierState, task *dump.Task) State {
	switch {
	case activity == probe.Runnable:
		return WaitingForCPU
	case activity == probe.OnCPU && use == events.Foreign:
		return RunningC
	case activity == probe.OnCPU:
		return runningState(task)
	case task.Mounted && task.Pin != nil:
		return State(task.Pin.Reason)
	case task.Mounted:
		return Stalled
	default:
		return Idle
	}
}

// retire adds the time of the threads that are done to the profile.
func (m *probed) retire(done func(*thread) bool) {
	for tid, t := range m.threads {
		if !done(t) {
			continue
		}
		// The clock of a running thread lags by up to a tick of the scheduler.
		ran := min(max(time.Duration(t.last.Ran-t.first.Ran), 0), t.lifetime)
		waited := min(max(time.Duration(t.last.Waited-t.first.Waited), 0), t.lifetime-ran)
		m.divide(ran, t.weights[probe.OnCPU], RunningGo)
		m.divide(waited, t.weights[probe.Runnable], WaitingForCPU)
		m.divide(t.lifetime-ran-waited, t.weights[probe.Blocked], Unsampled)
		m.probe.ForgetThread(tid)
		delete(m.threads, tid)
	}
}

// divide shares total among samples by weight. Without any, it goes to state, with no stack.
func (m *probed) divide(total time.Duration, weights map[*Sample]*time.Duration, state State) {
	sum := 0.0
	for _, weight := range weights {
		sum += float64(*weight)
	}
	if sum == 0 {
		m.profile.At(state, &dump.Task{}, "").Time += total
		return
	}
	for sample, weight := range weights {
		sample.Time += time.Duration(float64(total) * float64(*weight) / sum)
	}
}

func (m *probed) finish() {
	m.retire(func(*thread) bool { return true })
	lost := m.lost + m.probe.Lost()
	m.profile.Notes = append(m.profile.Notes, fmt.Sprintf("%s of %s were lost.", printable.Number(lost), printable.Count(m.taken+lost, "sample")))
	m.probe.Close()
}
