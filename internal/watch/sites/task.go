package sites

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// TaskOf returns the task of a pinned event as of now.
func TaskOf(e *events.Event, now time.Time) dump.Task {
	age := e.Duration
	if e.Ongoing {
		age = now.Sub(e.Began())
	}
	return dump.Task{
		ID: e.Task.ID, Name: e.Task.Name, Mounted: true, Carrier: e.Carrier,
		Pin: &dump.Pin{
			Reason: e.Reason, BlockedOn: e.BlockedOn, Site: e.Site, Via: e.Via, Holder: e.Holder,
			Remedy: e.Remedy, Age: age, AtLeast: e.AtLeast,
		},
		Labels: e.Labels, Stack: e.Stack, CreatedBy: e.CreatedBy,
	}
}
