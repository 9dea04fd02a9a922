// Package focus applies what a user has said of a program to what was read of it: which code is
// the application's, and which pins are of no interest.
//
// It works on tasks, dumps and events, so it serves every reader and every stored format.
package focus

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// An App lists prefixes of functions, such as "example.com/billing" or "com.example.billing". A
// library's frame with one of them counts as the application's. An empty App changes nothing.
//
// Readers share stacks and pins, so the methods replace those and never write to them.
type App []string

// Task gives the frames of task their kinds, and its pin the site, via, holder and remedy that follow.
func (a App) Task(task *dump.Task) { a.task(task, a.stack) }

// Dump is like [App.Task] for every task of d. It leaves the findings as they are.
func (a App) Dump(d *dump.Dump) {
	if len(a) == 0 {
		return
	}
	// Tasks that share a stack must go on sharing it, or a million of them would each have a copy.
	type address struct {
		first *events.Frame
		depth int
	}
	done := map[address]events.Stack{}
	once := func(stack events.Stack) events.Stack {
		if len(stack) == 0 {
			return stack
		}
		key := address{&stack[0], len(stack)}
		if done[key] == nil {
			done[key] = a.stack(stack)
		}
		return done[key]
	}
	for i := range d.Tasks {
		a.task(&d.Tasks[i], once)
	}
	for i := range d.Unmounted {
		a.task(&d.Unmounted[i].Task, once)
	}
}

// Event is like [App.Task] for an event. An event lacks the frames of its task's parent, so
// a site that came from those stays, unless the task now has a nearer one.
func (a App) Event(e *events.Event) {
	if len(a) == 0 {
		return
	}
	pin := &dump.Pin{Reason: e.Reason, Site: e.Site, Via: e.Via, Holder: e.Holder, Remedy: e.Remedy}
	task := dump.Task{Stack: e.Stack, CreatedBy: e.CreatedBy, Pin: pin}
	a.Task(&task)
	e.Stack, e.CreatedBy = task.Stack, task.CreatedBy
	e.Site, e.Via, e.Holder, e.Remedy = task.Pin.Site, task.Pin.Via, task.Pin.Holder, task.Pin.Remedy
}

func (a App) task(task *dump.Task, convert func(events.Stack) events.Stack) {
	if !a.claims(task.CreatedBy) && !slices.ContainsFunc(task.Stack, a.claims) &&
		!slices.ContainsFunc(task.ParentStack, a.claims) {
		return
	}
	task.Stack, task.ParentStack = convert(task.Stack), convert(task.ParentStack)
	task.CreatedBy = a.frame(task.CreatedBy)
	if task.Pin == nil {
		return
	}
	pin := *task.Pin
	pin.Site, pin.Via = task.Site()
	if pin.Holder.Function != "" {
		pin.Holder = a.frame(pin.Holder)
		java.BlameHolder(&pin, task.Stack)
	}
	task.Pin = &pin
}

// stack returns stack itself if no frame of it changes.
func (a App) stack(stack events.Stack) events.Stack {
	if !slices.ContainsFunc(stack, a.claims) {
		return stack
	}
	converted := make(events.Stack, len(stack))
	for i, f := range stack {
		converted[i] = a.frame(f)
	}
	return converted
}

func (a App) frame(f events.Frame) events.Frame {
	if a.claims(f) {
		f.Kind = events.AppFrame
	}
	return f
}

// claims leaves the runtime's frames alone, since glue such as cgo's stubs bears its package's name.
func (a App) claims(f events.Frame) bool {
	return f.Kind == events.LibraryFrame &&
		slices.ContainsFunc(a, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}
