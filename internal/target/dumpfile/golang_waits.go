package dumpfile

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
)

const (
	holderNote = "Go does not record who holds a lock, so the file names no holder. " +
		"vtdiag why PID can, while the process lives."
	placeNote = "Where the file lacks the address of a lock, its waiters are grouped by the line that takes it. " +
		"Such a group may wait for several locks."
)

// describeWaits adds what follows from the waits of a dump of Go's: the count of leaks, and notes on locks.
func describeWaits(d *dump.Dump) {
	var hasLocks, hasPlaces bool
	leaked := 0
	count := func(task *dump.Task, n int) {
		hasLocks = hasLocks || (task.Wait != nil && task.Wait.Kind.IsForHeld())
		hasPlaces = hasPlaces || traceback.IsKnownByPlace(task.Wait)
		if task.HasLeaked() {
			leaked += n
		}
	}
	for i := range d.Tasks {
		count(&d.Tasks[i], 1)
	}
	for i := range d.Unmounted {
		count(&d.Unmounted[i].Task, len(d.Unmounted[i].IDs))
	}
	if leaked > 0 {
		d.LeakSearch = &dump.LeakSearch{Suspects: leaked}
	}
	if hasLocks {
		d.Notes = append(d.Notes, holderNote)
	}
	if hasPlaces {
		d.Notes = append(d.Notes, placeNote)
	}
}
