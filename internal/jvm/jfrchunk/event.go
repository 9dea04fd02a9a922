package jfrchunk

import (
	"cmp"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/store/oldframe"
)

// event decodes an event into e.
func (c *chunk) event(t *class, in *cursor, e *events.Event) {
	*e = events.Event{Kind: t.kind}
	var thread, subject, parentOffset, age uint64
	var context *events.Event
	for i := range t.fields {
		switch f := &t.fields[i]; f.name {
		case "startTime":
			e.Time = c.time(in.number(f))
		case "duration":
			e.Duration = c.duration(in.number(f))
		case "eventThread":
			thread = in.number(f)
		case "javaThreadId":
			subject = in.number(f)
		case "carrierThread":
			e.Carrier.TID = c.thread(in.number(f)).tid
		case "stackTrace":
			if key := in.number(f); key != 0 {
				trace := c.trace(key)
				e.Stack, e.Site = trace.stack, trace.site
			}
		case "pinnedReason", "exceptionMessage":
			e.Detail = c.text(in, f)
		case "blockingOperation":
			e.BlockedOn = c.text(in, f)
		// The rest are vtdiag's own.
		case "parentOffset":
			parentOffset = in.number(f)
		case "taskAge":
			age = in.number(f)
		case "outcome":
			e.Outcome = events.Outcome(c.text(in, f))
		case "context":
			context = c.context(in.number(f))
		default:
			in.skip(f, 0)
		}
	}
	if c.resolved >= maxResolved {
		in.fail()
	}
	if e.Duration != 0 {
		e.Time = e.Time.Add(e.Duration)
	}
	c.identify(e, thread, subject, parentOffset)
	e.Task.Age = c.duration(age)

	if context == nil {
		interpret(e)
		return
	}
	e.Ongoing, e.AtLeast, e.Reason, e.Detail = context.Ongoing, context.AtLeast, context.Reason, context.Detail
	e.Site, e.CreatedBy, e.Labels = context.Site, context.CreatedBy, context.Labels
	e.Holder, e.Remedy, e.Carrier.Custom = context.Holder, context.Remedy, context.Carrier.Custom
	e.Via, e.Outcome = context.Via, cmp.Or(e.Outcome, context.Outcome)
}

// identify sets the task of an event that happened on a thread, to subject if that is not zero.
func (c *chunk) identify(e *events.Event, key, subject, parentOffset uint64) {
	t := c.thread(key)
	e.PID, e.Task = t.pid, t.Task
	switch {
	case subject == 0 || subject == t.ID:
	case t.ID != 0:
		e.Task = events.Task{ID: subject} // the thread only submitted it
	case t.Scope == 0: // the thread stands for all tasks with one name
		e.Task.ID = subject
	case parentOffset == 0:
		e.Task.ID, e.Task.Scope = subject, subject
	default:
		e.Task.ID, e.Task.Scope, e.Task.Parent = subject, subject, subject-parentOffset
	}
}

// interpret adds to an event what a JVM does not record.
func interpret(e *events.Event) {
	if e.Site.Kind == events.AppFrame {
		e.Via = e.Stack.Via()
	}
	switch e.Kind {
	case events.End:
		e.Outcome = cmp.Or(e.Outcome, events.Ended)
	case events.SubmitFailed:
		e.Reason = events.SubmitRejected
	case events.Pinned:
		// The JDK has named a reason since monitors no longer pin.
		wait := java.Wait{Kind: java.Parks, MonitorsPin: e.Detail == "", MonitorsUnknown: true}
		if strings.Contains(e.Detail, "<clinit>") || strings.Contains(e.Detail, "initialization") {
			wait.Kind = java.AwaitsClass
		}
		pin := java.WaitPin(e.Stack, wait)
		e.Reason, e.Holder, e.Remedy = pin.Reason, pin.Holder, pin.Remedy
		e.BlockedOn = cmp.Or(e.Stack.Callee(e.Site), e.BlockedOn, pin.BlockedOn)
	}
}

// context returns the part of an event that a constant of vtdiag's holds, or nil.
func (c *chunk) context(key uint64) *events.Event {
	e := c.contexts[key]
	fields, in := c.constant(ContextClass, key)
	if e != nil || fields == nil {
		return e
	}
	e = new(events.Event)
	for i := range fields {
		switch f := &fields[i]; {
		case f.name == "ongoing":
			e.Ongoing = in.number(f) != 0
		case f.name == "atLeast":
			e.AtLeast = in.number(f) != 0
		case f.name == "reason":
			e.Reason = events.Reason(c.text(&in, f))
		case f.name == "detail":
			e.Detail = c.text(&in, f)
		case f.name == "site":
			e.Site = c.frame(&in, f.class).Frame
		case f.name == "holder":
			e.Holder = c.frame(&in, f.class).Frame
		case f.name == "remedy":
			e.Remedy = c.text(&in, f)
		case f.name == "customCarrier":
			e.Carrier.Custom = in.number(f) != 0
		case f.name == "outcome":
			e.Outcome = events.Outcome(c.text(&in, f))
		case f.name == "via":
			e.Via = c.text(&in, f)
		case f.name == "createdBy":
			e.CreatedBy = c.frame(&in, f.class).Frame
		case f.name == "labels" && f.array:
			e.Labels = readLabelArray(&in)
		case f.name == "labels":
			text := c.text(&in, f)
			e.Labels = parseLabelText(text)
			c.resolved += len(text) // Many contexts could share one pooled text.
		default:
			in.skip(f, 0)
		}
	}
	for _, frame := range [...]*events.Frame{&e.Site, &e.Holder, &e.CreatedBy} {
		oldframe.SetKind(frame)
	}
	c.contexts[key] = e
	return e
}
