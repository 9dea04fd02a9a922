package main

import (
	"slices"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

func TestPinsAreJudgedByTheProgramsRecord(t *testing.T) {
	record := pinRecord{
		1: {events.Native, longPin, longPin, true},
		2: {events.Native, longPin, longPin, true},
		3: {events.Native, 5 * time.Millisecond, 6 * time.Millisecond, true},
		4: {notPinned, longPin, longPin, true},
		5: {events.Native, longPin, longPin, false},
	}
	pin := func(id uint64, reason events.Reason) events.Event {
		return events.Event{Task: events.Task{ID: id}, Reason: reason}
	}
	rows := record.judge([]events.Event{
		pin(1, events.Native),
		pin(1, events.Native),  // twice
		pin(2, events.Syscall), // another reason
		pin(3, events.Native),  // too brief
		pin(4, events.Native),  // not pinned
		pin(5, events.Native),  // right, but not among those that count
		pin(6, events.Native),  // no such task
	})
	var got []string
	for _, r := range rows {
		got = append(got, r.vtdiag)
		if r.met {
			t.Errorf("%s meets its target", r.measure)
		}
	}
	if want := []string{"1 of 2", "5 of 7 reported, among 5 tasks"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
