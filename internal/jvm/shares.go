//go:build linux

package jvm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// A pool's slots and a lock's readers are not recorded in the pool or the lock. Each holder knows of its own
// share, so the tasks are asked one by one. A task counts as a holder if it claims a share in two reads,
// and no other task claims that share.

// maxSuspects bounds the tasks that are asked of one pool or lock. All together get maxSearches times as many.
const maxSuspects, maxSearches = 10_000, 4

// A shareFinder returns the shares that a task holds of the pool or lock with a blocker.
// It numbers them alike in every attempt.
type shareFinder func(r *reader, blocker hotspot.Object, task place) []int

// shareFinderOf returns that for a question, or nil.
func shareFinderOf(q *question) shareFinder {
	switch {
	case q.kind == dump.WaitPool:
		return poolKindOf(q).slotsOf
	case q.kind == dump.WaitWriteLock && q.detail == java.ReadWriteLock:
		return readShareOf
	default:
		return nil
	}
}

// readShareOf is for a ReentrantReadWriteLock, which counts each reader but the first in a ThreadLocal.
func readShareOf(r *reader, sync hotspot.Object, task place) []int {
	const maxProbes = 256
	key, table := followIfThere(sync, "readHolds"), task.task.Follow("threadLocals", "table")
	holds := sync.Follow("firstReader").IsSame(task.task)
	for probe := range min(table.Len(), maxProbes) {
		entry := r.Object(element(table, (key.Int(key.Field("threadLocalHashCode"))+probe)&(table.Len()-1)))
		if entry.IsNull() {
			break
		}
		if entry.Follow("referent").IsSame(key) {
			counter := entry.Follow("value")
			holds = holds || counter.Int(counter.Field("count")) > 0
		}
	}
	if !holds {
		return nil
	}
	return []int{int(r.idOf(task.task))}
}

// suspectsIn returns the tasks that may hold a share. Those are few, so those with the rarest stacks come first.
func suspectsIn(d *dump.Dump) (ids []uint64) {
	groups := slices.Clone(d.Groups())
	slices.SortStableFunc(groups, func(a, b dump.Group) int { return cmp.Compare(len(a.IDs), len(b.IDs)) })
	isOutsideJDK := func(f events.Frame) bool { return f.Kind != events.RuntimeFrame }
	for _, g := range groups {
		if slices.ContainsFunc(g.Task.Stack, isOutsideJDK) {
			ids = append(ids, g.IDs[:min(len(g.IDs), maxSuspects-len(ids))]...)
		}
	}
	return ids
}

// findShareHolders gives holders to the questions that have shares.
func (s *search) findShareHolders(ctx context.Context, r *reader, questions []*question) error {
	budget := maxSuspects * maxSearches
	for _, q := range questions {
		if shareFinderOf(q) == nil || q.answers == 0 || len(q.holders) > 0 {
			continue
		}
		suspects := s.suspects[:min(len(s.suspects), budget)]
		budget -= len(suspects)
		first, err := s.claims(ctx, r, q, suspects)
		if err != nil {
			return err
		}
		claimants := slices.Concat(slices.Collect(maps.Values(first))...)
		second, err := s.claims(ctx, r, q, slices.Compact(slices.Sorted(slices.Values(claimants))))
		if err != nil {
			return err
		}
		for share, tasks := range second {
			if len(tasks) == 1 && slices.Equal(tasks, first[share]) && !hasHolder(q.holders, tasks[0]) {
				q.holders = append(q.holders, dump.Holder{Task: tasks[0], Inferred: q.kind == dump.WaitPool})
			}
		}
		slices.SortFunc(q.holders, func(a, b dump.Holder) int { return cmp.Compare(a.Task, b.Task) })
		isWhole := q.pool != nil && len(first) >= q.pool.InUse
		q.wasCutShort = !isWhole && (len(suspects) == maxSuspects || len(suspects) < len(s.suspects))
	}
	return nil
}

// claims returns, for each share of a question's pool or lock, those of the tasks that claim it.
func (s *search) claims(ctx context.Context, r *reader, q *question, tasks []uint64) (map[int][]uint64, error) {
	const tasksAtOnce = 16
	claims := map[int][]uint64{}
	for some := range slices.Chunk(tasks, tasksAtOnce) {
		shares := make([][]int, len(some))
		err := r.steadily(ctx, func() {
			blocker := r.blockerOfMost(r.waitersOf(q, s))
			for i, id := range some {
				shares[i] = shareFinderOf(q)(r, blocker, s.find(r, id))
				fault := r.TakeFault()
				if fault != nil {
					shares[i] = nil // Mostly it has run meanwhile.
				}
				if errors.Is(fault, hotspot.ErrNoField) {
					q.shareFault = fault
				}
			}
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i, id := range some {
			for _, share := range slices.Compact(slices.Sorted(slices.Values(shares[i]))) {
				claims[share] = append(claims[share], id)
			}
		}
	}
	return claims, nil
}
