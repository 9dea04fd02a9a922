package dump

// This file keeps the report of a file from passing for an all-clear.

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// crashNote begins the note that gives the cause of a crash.
const crashNote = "The process ended with"

// HasCrashed reports whether the runtime wrote the dump as the process ended, as its notes then say.
func (d *Dump) HasCrashed() bool {
	return slices.ContainsFunc(d.Notes, func(note string) bool { return strings.HasPrefix(note, crashNote) })
}

// splitNotes returns the notes that say how the process ended, with the tests that timed out, and the others.
func splitNotes(d *Dump) (ending, others []string) {
	hasCrashed := d.HasCrashed()
	for _, note := range d.Notes {
		isOfTests := strings.Contains(note, " timed out") || strings.HasPrefix(note, "So did ")
		if strings.HasPrefix(note, crashNote) || (hasCrashed && isOfTests) {
			ending = append(ending, note)
		} else {
			others = append(others, note)
		}
	}
	return ending, others
}

// ending opens a report with how the process ended, if it has.
func (t textWriter) ending(d *Dump) {
	if notes, _ := splitNotes(d); len(notes) > 0 {
		for _, note := range notes {
			t.line(t.style.Alarm(printable.String(note)))
		}
		t.line("")
	}
}

// unjudgedWaiters returns a sentence, with a space before it, if a crowd waits for locks that were not seen to be busy.
// Only live looks can clear those.
func unjudgedWaiters(d *Dump) string {
	const crowd = 3
	n := 0
	for _, group := range d.Groups() {
		if wait := group.Task.Wait; wait != nil && wait.Kind.IsForHeld() && !wait.Advancing {
			n += len(group.IDs)
		}
	}
	if n < crowd || (d.Interval > 0 && d.Series == nil) {
		return ""
	}
	return " But " + printable.Number(n) + " tasks wait for locks or pools."
}
