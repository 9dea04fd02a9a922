//go:build linux

package golang

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	// goroutineChunk is small enough for a chunk to stay in the CPU's cache
	// between the two reads of its goroutines.
	goroutineChunk = 512
	stackAttempts  = 8
)

// dumpUnmounted adds every goroutine that look does not list yet, and the waits of all.
// Unless known is nil, it uses and updates that, and adds marks.
func (r *reader) dumpUnmounted(ctx context.Context, look *snapshot.Look, known *recollection) error {
	d, withMarks := look.Dump, known != nil
	addrs := r.allGoroutines()
	if len(addrs) == 0 {
		d.Notes = append(d.Notes, "The runtime's list of goroutines is corrupt, so only the mounted ones are listed.")
		d.Summary.Tasks = 0
		return nil
	}
	d.Notes = append(d.Notes, r.notesOnWaits()...)
	mounted := map[uint64]*dump.Task{}
	for i := range d.Tasks {
		mounted[d.Tasks[i].ID] = &d.Tasks[i]
	}
	// Each chunk has its own part of marks, and leaves zeros for the goroutines that do not wait.
	var marks []snapshot.Mark
	workers := maxWorkers
	if withMarks {
		marks = make([]snapshot.Mark, len(addrs), len(addrs)+len(look.Marks))
		if known.begin(len(addrs)) {
			workers = 1 // That takes the least CPU, and is quick enough.
		}
	}
	var collectors [maxWorkers]collector
	shared := r.newWaitContext()
	for i := range collectors {
		collectors[i].mounted, collectors[i].waits.waitContext = mounted, shared
		collectors[i].recaller, collectors[i].isAlone = known.newRecaller(), workers == 1
	}
	err := r.inChunksOn(ctx, workers, len(addrs), goroutineChunk, func(r *reader, worker, start, end int) {
		if withMarks {
			collectors[worker].marks = marks[start:start:end]
		}
		collectors[worker].collectChunk(ctx, r, addrs[start:end], known.memosOf(start, end))
	})
	known.finish(collectors[:])

	var links []lineage.Link
	var rechecks []recheck
	ungrouped := 0
	for i := range collectors {
		d.Unmounted = collectors[i].groups.AppendTo(d.Unmounted)
		d.Notes = appendNew(d.Notes, collectors[i].waits.notesOnClaims()...)
		links = append(links, collectors[i].links...)
		rechecks = append(rechecks, collectors[i].rechecks...)
		ungrouped += collectors[i].ungrouped
	}
	if ungrouped > 0 {
		d.Notes = append(d.Notes, "Tasks wait for so many different locks that the locks of "+
			printable.Count(ungrouped, "task")+" are listed, but cannot be examined.")
	}
	if withMarks {
		r.recheckMarks(ctx, rechecks)
		look.Marks = append(slices.DeleteFunc(marks, func(m snapshot.Mark) bool { return m.Task == 0 }), look.Marks...)
	}
	lineage.Apply(d, links)
	d.Summary.Tasks = len(d.Tasks)
	for i := range d.Unmounted {
		d.Summary.Tasks += len(d.Unmounted[i].IDs)
	}
	slices.SortFunc(d.Unmounted, func(a, b dump.Group) int { return cmp.Compare(a.IDs[0], b.IDs[0]) })
	return cmp.Or(err, context.Cause(ctx))
}
