// Package testevents draws events for property tests.
package testevents

import (
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/events"
)

// Epoch is a time near all events.
var Epoch = time.Date(2027, 1, 2, 15, 4, 5, 0, time.UTC)

// Event draws an event of any kind, with any of the fields that a source gives that kind. A pin has ended.
func Event() *rapid.Generator[events.Event] {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", ".", "a/b.(*T).f", "main.main", "\xff\x1b\u009b<"}), rapid.String())
	frame := rapid.Custom(func(t *rapid.T) events.Frame {
		return events.Frame{
			Function: text.Draw(t, "function"), File: text.Draw(t, "file"), Line: rapid.IntRange(0, 1e6).Draw(t, "line"),
			Kind:     rapid.SampledFrom([]events.FrameKind{"", events.AppFrame, events.RuntimeFrame}).Draw(t, "frame kind"),
			Monitors: rapid.IntRange(0, 2).Draw(t, "monitors"),
		}
	})
	return rapid.Custom(func(t *rapid.T) events.Event {
		span := func(label string) time.Duration { return time.Duration(rapid.Int64Range(0, 1e15).Draw(t, label)) }
		e := events.Event{
			Kind: rapid.SampledFrom(events.Kinds()).Draw(t, "kind"), Time: Epoch.Add(span("time") - time.Hour),
			PID:  rapid.IntRange(0, 1<<22).Draw(t, "pid"),
			Task: events.Task{ID: rapid.Uint64Min(1).Draw(t, "id"), Name: text.Draw(t, "name")},
		}
		if rapid.Bool().Draw(t, "scoped") {
			e.Task.Scope, e.Task.Parent = e.Task.ID, rapid.Uint64Max(e.Task.ID-1).Draw(t, "parent")
		}
		switch e.Kind {
		case events.Start:
			return e
		case events.End:
			e.Duration = span("duration")
			e.Outcome = rapid.SampledFrom([]events.Outcome{events.OK, events.Panic, events.Ended}).Draw(t, "outcome")
			return e
		case events.Pinned:
			e.Duration, e.AtLeast, e.BlockedOn = span("duration"), rapid.Bool().Draw(t, "at least"), text.Draw(t, "blocker")
			e.Task.Scope, e.Task.Age = rapid.Uint64().Draw(t, "scope"), span("age")
			e.Carrier.TID = rapid.IntRange(0, 1<<22).Draw(t, "tid")
			e.Holder, e.Remedy = frame.Draw(t, "holder"), text.Draw(t, "remedy")
			e.Carrier.Custom = rapid.Bool().Draw(t, "custom")
			e.CreatedBy, e.Labels = frame.Draw(t, "creator"), rapid.MapOfN(text, text, 0, 3).Draw(t, "labels")
			if len(e.Labels) == 0 {
				e.Labels = nil
			}
		}
		e.Reason, e.Detail, e.Site = events.Reason(text.Draw(t, "reason")), text.Draw(t, "detail"), frame.Draw(t, "site")
		e.Stack = append(e.Stack, rapid.SliceOfN(frame, 0, 5).Draw(t, "stack")...)
		return e
	})
}
