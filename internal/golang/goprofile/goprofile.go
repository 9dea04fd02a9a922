// Package goprofile reads Go's profiles of goroutines and of leaked goroutines, as text (debug=1) and in binary.
//
// A profile counts the goroutines that have one stack and one set of labels. It has no ids, states, ages or
// go statements, so each state is inferred from the innermost frames (state.go).
//
// This package links google/pprof, so package agent must not import it.
package goprofile

import (
	"errors"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// These are the runtime's names for the two profiles.
const (
	allName   = "goroutine"
	leaksName = "goroutineleak"
)

// These are about what the parts of a profile take in memory, in bytes.
const (
	recordSize = 200
	frameSize  = 64
	labelSize  = 100
)

// maxCount keeps the sums of counts from overflowing. It is far above what a caller admits.
const maxCount = 1 << 30

var errCount = errors.New("the profile has a count of goroutines that is out of range; take it again")

// A SizeCheck fails if a profile has grown too large. It is given the number of
// tasks, that of the mounted ones, and the bytes of the stacks and labels.
type SizeCheck func(tasks, mounted, bytes int) error

// A record is the goroutines that have one stack and one set of labels.
type record struct {
	count int
	task  dump.Task
}

// A builder gathers records into a dump.
type builder struct {
	// isOfLeaks says that the profile lists only the goroutines which can never wake.
	isOfLeaks bool
	check     SizeCheck

	records               []record
	tasks, mounted, bytes int
}

// grow accounts for memory that is about to be used.
func (b *builder) grow(bytes int) error {
	b.bytes += bytes
	return b.check(b.tasks, b.mounted, b.bytes)
}

// admit accounts for a record that is about to be added.
func (b *builder) admit(count int64) error {
	if count <= 0 || count > maxCount {
		return errCount
	}
	b.tasks += int(count)
	return b.grow(recordSize)
}

// admitState accounts for the state of that record, once it is known.
func (b *builder) admitState(count int64, state string) error {
	if state == "syscall" || state == "running" {
		b.mounted += int(count)
	}
	return b.grow(0)
}

// add adds a record that was admitted. It takes over stack, which may include the frames that a traceback hides.
func (b *builder) add(count int64, state string, stack events.Stack, labels map[string]string) {
	isShown := func(f events.Frame) bool { return goframe.IsShown(f.Function) }
	if slices.ContainsFunc(stack, isShown) {
		stack = slices.DeleteFunc(stack, func(f events.Frame) bool { return !isShown(f) })
	}
	goframe.Classifier{}.Classify(stack)
	g := traceback.Goroutine{
		State: state, Leaked: b.isOfLeaks,
		Trace: &traceback.Trace{Stack: stack},
	}
	if len(stack) == 0 {
		g.Note = "no stack: the profile names no function"
	}
	task := g.Task()
	task.Labels = labels
	b.records = append(b.records, record{int(count), task})
}

// dump returns the records as a dump, whose tasks all have the id zero.
func (b *builder) dump() *dump.Dump {
	d := &dump.Dump{FromRuntime: true, Process: dump.Process{Runtime: dump.Go}, Summary: dump.Summary{Tasks: b.tasks}}
	for _, r := range b.records {
		if r.task.Mounted {
			for range r.count {
				d.Tasks = append(d.Tasks, r.task)
			}
		} else {
			d.Unmounted = append(d.Unmounted, dump.Group{Task: r.task, IDs: make([]uint64, r.count)})
		}
	}
	d.Notes = []string{"A profile has no ids, ages, go statements or addresses of locks, and each state is " +
		"inferred from its stack. The same page with debug=2 has those."}
	if b.isOfLeaks {
		d.LeakSearch = &dump.LeakSearch{Suspects: b.tasks}
		d.Notes = append(d.Notes, "This is a profile of leaks, so it lists no task that can still wake.")
	}
	snapshot.Finish(d)
	return d
}
