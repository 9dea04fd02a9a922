package library

// task.Limiter. Its waiters and holders leave marks on their stacks, so nothing is inferred.

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

const (
	limiterKind = "task.Limiter"
	limiterWait = taskmark.Package + "(*Limiter).wait"
)

var limiterRule = &Rule{Function: limiterWait, parkedIn: dump.WaitSelect, read: (*Reader).readLimiterWait}

func (r *Reader) readLimiterWait(s *Stack) (Wait, bool) {
	frame := r.find(s, limiterWait)
	if frame < 0 {
		return Wait{}, false
	}
	mark, ok := taskmark.Find(s.from(frame), s.Frames[frame].SP)
	return Wait{Kind: dump.WaitPool, Detail: limiterKind, Pool: uint64(mark.Limiter)}, ok && mark.Kind == taskmark.Waiting
}

// Limiters returns the limiters that the tasks of d wait for, from their identities.
func Limiters(d *dump.Dump) []dump.Pool {
	var pools []dump.Pool
	index, holders := map[uint32]int{}, map[uint32][]dump.Holder{}
	identified := dump.Dump{Tasks: d.Tasks}
	for _, group := range d.Unmounted {
		if group.Identities != nil {
			identified.Unmounted = append(identified.Unmounted, group)
		}
	}
	for task := range identified.All() {
		for _, scope := range task.Scopes {
			if scope.Holds != 0 {
				holders[scope.Holds] = append(holders[scope.Holds], dump.Holder{Task: task.ID})
			}
		}
		limiter := task.Awaits
		if limiter == nil || task.Wait == nil || task.Wait.Kind != dump.WaitPool {
			continue
		}
		if _, ok := index[limiter.ID]; !ok {
			// A limiter hands a slot straight to a waiter, so it has none free while it has one.
			index[limiter.ID] = len(pools)
			pools = append(pools, dump.Pool{
				Kind: limiterKind, Object: task.Wait.Object, Name: limiter.Name,
				Size: limiter.Limit, InUse: limiter.Limit, Setting: "task.NewLimiter",
			})
		}
		pools[index[limiter.ID]].Waiting++
	}
	for id, i := range index {
		// Tasks are read one after another, so a slot that was handed on meanwhile shows twice.
		if len(holders[id]) <= pools[i].Size {
			pools[i].Holders = holders[id]
		}
	}
	return pools
}
