// Package wall sums up and writes a wall-clock profile of a process's carriers: where all of every
// thread's time goes, on a CPU or not. It knows no runtime; package profiler picks what fills a profile.
package wall

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A State is what a carrier spends time on: one of these, a pin's reason,
// or the name that a sampler has for running, such as "running-go".
type State string

// The states that all runtimes share.
const (
	WaitingForCPU State = "waiting-for-cpu"
	// Stalled is a task that is blocked within the runtime, or waits for a page.
	Stalled State = "stalled"
	Idle    State = "idle"
	// Unsampled is blocked time of a thread that was never seen blocked.
	Unsampled State = "unsampled"
)

// maxSamples bounds the samples that are told apart by their labels.
const maxSamples = 200_000

// A Profile sums up time by state, stack and labels.
type Profile struct {
	Process  dump.Process
	Start    time.Time
	Duration time.Duration
	// Notes say how it was made, and what it lacks.
	Notes   []string
	Samples []*Sample
	// Prepare, if set, is called with a copy of each task before its time is counted.
	Prepare func(*dump.Task)

	index map[sampleKey]*Sample
	// stacks has one copy of each distinct stack, by its hash, and known has the addresses of those copies.
	stacks snapshot.Stacks[events.Stack]
	known  map[*events.Frame]bool
}

// canonical returns the profile's own stack that equals stack, and its address. An empty stack has none.
func (p *Profile) canonical(stack events.Stack) (events.Stack, *events.Frame) {
	if len(stack) == 0 {
		return nil, nil
	}
	if p.known[&stack[0]] {
		return stack, &stack[0]
	}
	own := p.stacks.Intern(snapshot.AppendFrames(nil, stack), func(string) events.Stack {
		if p.known == nil {
			p.known = map[*events.Frame]bool{}
		}
		p.known[&stack[0]] = true
		return stack
	})
	return own, &own[0]
}

// A Sample is the time that carriers spent in one place.
type Sample struct {
	State State
	Stack events.Stack
	// Cut says that the stack lacks its outer frames, or all.
	Cut bool
	// Call is a further innermost frame: a system call, or a function of C or the runtime.
	Call string
	// ParentStack, Site and Via are those of a [dump.Task].
	ParentStack events.Stack
	Site        events.Frame
	Via         string
	Labels      map[string]string
	Time        time.Duration
}

// A sampleKey identifies a sample. It holds the addresses of canonical stacks.
type sampleKey struct {
	state         State
	stack, parent *events.Frame
	site          events.Frame
	cut           bool
	call, labels  string
}

// At returns the sample to add time to for a carrier in this state.
func (p *Profile) At(state State, task *dump.Task, call string) *Sample {
	if p.Prepare != nil {
		task = new(*task)
		p.Prepare(task)
	}
	s := Sample{State: state, Cut: task.StackNote != "", Call: call}
	if len(p.Samples) < maxSamples {
		s.Labels = task.Labels
	}
	s.Site, s.Via = task.Site()
	if task.Pin != nil && task.Pin.Site.Function != "" {
		s.Site, s.Via = task.Pin.Site, task.Pin.Via
	}
	key := sampleKey{state: state, site: s.Site, cut: s.Cut, call: call, labels: tasktext.Labels(s.Labels)}
	s.Stack, key.stack = p.canonical(task.Stack)
	s.ParentStack, key.parent = p.canonical(task.ParentStack)
	if known := p.index[key]; known != nil {
		return known
	}
	sample := new(s)
	if p.index == nil {
		p.index = map[sampleKey]*Sample{}
	}
	p.index[key] = sample
	p.Samples = append(p.Samples, sample)
	return sample
}

// AtState returns the sample for time in this state of which no task or stack is known.
func (p *Profile) AtState(state State) *Sample { return p.At(state, &dump.Task{}, "") }

// Note adds a sentence to the notes.
func (p *Profile) Note(text string) { p.Notes = append(p.Notes, text) }

// AddPin adds a pin, and makes the profile span it.
func (p *Profile) AddPin(e *events.Event) {
	end := p.Start.Add(p.Duration)
	if p.Samples == nil || e.Began().Before(p.Start) {
		p.Start = e.Began()
	}
	if e.Time.After(end) {
		end = e.Time
	}
	p.Duration = end.Sub(p.Start)
	p.atPin(e).Time += e.Duration
}

// atPin returns the sample to add the time of a pin to.
func (p *Profile) atPin(e *events.Event) *Sample {
	task := dump.Task{Stack: e.Stack, CreatedBy: e.CreatedBy, Labels: e.Labels, Pin: &dump.Pin{Site: e.Site, Via: e.Via}}
	if e.Labels == nil && e.Task.Name != "" {
		task.Labels = map[string]string{"task": e.Task.Name}
	}
	return p.At(State(e.Reason), &task, "")
}

// Weights say how some time divides among samples.
type Weights map[*Sample]time.Duration

// Divide shares total among samples by their weights. If there are none, it all goes to the state fallback.
func (p *Profile) Divide(total time.Duration, weights Weights, fallback State) {
	sum := 0.0
	for _, weight := range weights {
		sum += float64(weight)
	}
	if sum == 0 {
		p.AtState(fallback).Time += total
		return
	}
	for sample, weight := range weights {
		sample.Time += time.Duration(float64(total) * float64(weight) / sum)
	}
}
