//go:build linux

package golang

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

// identify returns what package task has left in the stack that was just
// unwound from data, a copy of the memory at sp. It is nil for a plain goroutine.
func (r *reader) identify(data []byte, sp uint64) *dump.Identity {
	var id *dump.Identity
	for _, frame := range r.unwinder.MarkedFrames() {
		mark, ok := taskmark.Find(data[frame.Start:frame.End], sp+frame.Start)
		if !ok {
			continue // the task is just starting or ending
		}
		if id == nil {
			id = new(dump.Identity)
		}
		if mark.Kind == taskmark.Waiting {
			id.Awaits = &dump.Limiter{ID: mark.Limiter, Name: r.name(mark.Name), Limit: int(mark.Limit)}
			continue
		}
		id.Scopes = append(id.Scopes, dump.Scope{
			ID: mark.Seq, Name: r.name(mark.Name), Parent: mark.Parent, ParentName: r.name(mark.ParentName),
			Age:   max(time.Duration(r.now-mark.Start), 1),
			Group: mark.Kind == taskmark.Group, Spawned: mark.Kind == taskmark.Spawned, Holds: mark.Limiter,
		})
		id.Name = id.Scopes[0].Name
	}
	return id
}

// forgetNames starts a new look at some goroutines. The memory of a name that is
// no longer in use may hold another by then.
func (r *reader) forgetNames() {
	r.now = time.Now().UnixNano()
	clear(r.names)
}

// name reads a string without touching the batch, which holds the stacks.
func (r *reader) name(ref taskmark.String) string {
	name, ok := r.names[ref]
	if !ok {
		text := make([]byte, min(ref.Size, maxLabelSize))
		n, _ := r.kernel.ReadAt(text, int64(ref.Addr))
		name = string(text[:n])
		r.names[ref] = name
	}
	return name
}

// suspectsDeadlock reports whether a limiter says that its holders may all be waiting on it.
func (r *reader) suspectsDeadlock() bool {
	beacon := r.beacon()
	return beacon != 0 && r.word(beacon+taskmark.SuspectsOffset) != 0
}

// findBeacon returns the address of package task's beacon, or zero if the program has none.
func (p *Process) findBeacon() uint64 {
	return p.binary.FindData(order.AppendUint64(order.AppendUint64(nil, taskmark.Signature0), taskmark.Signature1))
}
