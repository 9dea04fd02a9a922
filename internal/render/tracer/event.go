package tracer

import (
	"strconv"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// AppendText appends a line about e, and with full its stack.
func AppendText(b []byte, e *events.Event, full bool, style printable.Style) []byte {
	add := func(parts ...string) {
		for _, part := range parts {
			b = append(b, printable.String(part)...)
		}
	}
	switch e.Kind {
	case events.Start:
		add("start")
	case events.End:
		add("end (", string(e.Outcome), ")")
		if e.Duration > 0 {
			add(" after ", printable.Duration(e.Duration))
		}
	case events.Pinned:
		b = append(b, style.Alarm("pinned")...)
		add(" (", string(e.Reason), ") for ", printable.Age(e.Duration, e.AtLeast))
		add(" in ", tasktext.Site(e.Site, e.Via, e.Holder))
	case events.SubmitFailed:
		b = append(b, style.Alarm("submit-failed")...)
		add(" (", string(e.Reason), ") in ", e.Site.String())
	}
	if e.BlockedOn != "" {
		add(", blocked on ", e.BlockedOn)
	}
	if e.Detail != "" {
		add(": ", e.Detail)
	}
	b = append(b, " ["...)
	if e.PID != 0 {
		b = strconv.AppendInt(append(b, "pid "...), int64(e.PID), 10)
		b = append(b, ", "...)
	}
	b = tasktext.AppendTask(append(b, "task "...), e.Task, events.Carrier{})
	add(tasktext.Labels(e.Labels))
	b = append(b, "]\n"...)
	if full && len(e.Stack) > 0 {
		b = append(b, tasktext.Stack(e.Stack, e.Site, e.CreatedBy, style)...)
	}
	return b
}
