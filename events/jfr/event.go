package jfr

import (
	"cmp"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/java"
)

// event decodes one of the four events into e.
func (c *chunk) event(t *class, in *cursor, e *events.Event) {
	*e = events.Event{Kind: t.kind}
	var thread, subject uint64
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
			_, e.Carrier.TID = c.thread(in.number(f))
		case "stackTrace":
			if key := in.number(f); key != 0 {
				trace := c.trace(key)
				e.Stack, e.Site = trace.stack, trace.site
			}
		case "pinnedReason", "exceptionMessage":
			e.Detail = c.text(in, f)
		case "blockingOperation":
			e.BlockedOn = c.text(in, f)
		default:
			in.skip(f, 0)
		}
	}
	if c.resolved >= maxResolved {
		in.fail()
	}

	e.Time = e.Time.Add(e.Duration)
	if e.Task, _ = c.thread(thread); subject != 0 && subject != e.Task.ID {
		e.Task = events.Task{ID: subject} // the event's thread only submitted it
	}
	switch t.kind {
	case events.End:
		e.Outcome = events.Ended
	case events.SubmitFailed:
		e.Reason = events.SubmitRejected
	case events.Pinned:
		// The JDK has named a reason since monitors no longer pin.
		if e.Reason = java.WaitReason(e.Stack, e.Detail == ""); strings.Contains(e.Detail, "<clinit>") || strings.Contains(e.Detail, "initialization") {
			e.Reason = events.ClassInit
		}
		e.BlockedOn = cmp.Or(e.Stack.Callee(e.Site), e.BlockedOn)
	}
}
