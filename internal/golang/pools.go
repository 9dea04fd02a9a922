//go:build linux

package golang

// Pools: their counters, and who holds their slots.
//
//  1. The waits of a dump name the pools.
//  2. Every goroutine is searched for what it holds of them, through a cache of the heap.
//  3. Those that hold something are read again, without the cache. A hold counts if both reads have it.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/library"
)

const (
	// maxSearchedPools bounds the pools whose holders are looked for, since each goroutine is searched for each.
	maxSearchedPools = 16
	// maxCaughtHolders bounds the running goroutines that are sampled.
	maxCaughtHolders = 32
)

// An awaitedPool is a pool that tasks of a dump wait for.
type awaitedPool struct {
	library.Pool
	out dump.Pool
}

// findPools sets d.Pools.
func (p *Process) findPools(ctx context.Context, d *dump.Dump) error {
	d.Pools = library.Limiters(d)
	pools := awaitedPools(d)
	if len(pools) == 0 {
		return nil
	}
	searched := pools[:min(len(pools), maxSearchedPools)]
	if len(searched) < len(pools) {
		d.Notes = append(d.Notes,
			fmt.Sprintf("Holders were looked for only in the %d pools with the most waiters.", len(searched)))
	}
	search := &poolSearch{Process: p, pools: searched, d: d}
	holders, err := search.findHolds(ctx)
	if err != nil {
		return err
	}
	keepListed(holders, d)
	for i, pool := range pools {
		holds := map[uint64][]library.Hold{}
		for id, holder := range holders {
			if i < len(searched) && len(holder.holds[i]) > 0 {
				holds[id] = holder.holds[i]
			}
		}
		d.Pools = append(d.Pools, search.describe(pool, holds))
	}
	return nil
}

// A poolSearch looks for the holders of some of the pools of a dump.
type poolSearch struct {
	*Process
	pools []*awaitedPool
	d     *dump.Dump
}

// describe returns a pool with its counters, and with holders only if they agree with those.
func (s *poolSearch) describe(pool *awaitedPool, holds map[uint64][]library.Hold) dump.Pool {
	r, out := library.NewReader(s.binary, s.catalog().NewView()), pool.out
	r.Count(pool.Pool, &out)
	s.d.Notes = appendNew(s.d.Notes, r.Notes()...)
	for _, id := range library.Holders(holds, out.InUse) {
		out.Holders = append(out.Holders, dump.Holder{Task: id, Inferred: true})
	}
	return out
}

// appendNew appends the notes that the list lacks.
func appendNew(list []string, notes ...string) []string {
	for _, note := range notes {
		if !slices.Contains(list, note) {
			list = append(list, note)
		}
	}
	return list
}

// awaitedPools returns the pools that d's tasks wait for, other than limiters, with the most waiters first.
func awaitedPools(d *dump.Dump) []*awaitedPool {
	var pools []*awaitedPool
	byObject := map[string]*awaitedPool{}
	add := func(wait *dump.Wait, tasks int) {
		if wait == nil || wait.Kind != dump.WaitPool {
			return
		}
		kind := library.PoolKindNamed(wait.Detail)
		addr, err := strconv.ParseUint(wait.Object, 0, 64)
		if kind == nil || err != nil {
			return
		}
		if byObject[wait.Object] == nil {
			pool := &awaitedPool{library.Pool{Kind: kind, Addr: addr}, dump.Pool{Kind: kind.Name, Object: wait.Object}}
			pools, byObject[wait.Object] = append(pools, pool), pool
		}
		byObject[wait.Object].out.Waiting += tasks
	}
	for i := range d.Tasks {
		add(d.Tasks[i].Wait, 1)
	}
	for i := range d.Unmounted {
		add(d.Unmounted[i].Task.Wait, len(d.Unmounted[i].IDs))
	}
	slices.SortStableFunc(pools, func(a, b *awaitedPool) int { return b.out.Waiting - a.out.Waiting })
	return pools
}

// A slotHolder is a goroutine that holds something of a pool.
type slotHolder struct {
	addr uint64 // of the g
	// holds has an element for each pool.
	holds [maxSearchedPools][]library.Hold
}

// findHolds returns, by id, the goroutines that hold something of the pools in each of two reads.
func (s *poolSearch) findHolds(ctx context.Context) (map[uint64]*slotHolder, error) {
	first, err := s.readHolds(ctx, s.newReader().allGoroutines(), s.catalog().NewCachedView)
	if err != nil {
		return nil, err
	}
	var addrs []uint64
	for _, holder := range first {
		addrs = append(addrs, holder.addr)
	}
	second, err := s.readHolds(ctx, addrs, s.catalog().NewView)
	maps.DeleteFunc(second, func(id uint64, _ *slotHolder) bool { return first[id] == nil })
	for id, holder := range second {
		for i := range s.pools {
			holder.holds[i] = slices.DeleteFunc(holder.holds[i], func(hold library.Hold) bool {
				return !slices.ContainsFunc(first[id].holds[i], func(h library.Hold) bool { return h.Slot == hold.Slot })
			})
		}
	}
	return second, err
}

// readHolds reads once what the goroutines at addrs hold.
func (s *poolSearch) readHolds(
	ctx context.Context, addrs []uint64, newView func() *gobinary.View,
) (map[uint64]*slotHolder, error) {
	var readers [maxWorkers]*library.Reader
	var found [maxWorkers]map[uint64]*slotHolder
	for i := range readers {
		readers[i], found[i] = library.NewReader(s.binary, newView()), map[uint64]*slotHolder{}
	}
	visit := func(_ *reader, worker int, stack *stackCopy) {
		if stack.trace.system {
			return
		}
		for i, pool := range s.pools {
			holds := readers[worker].Holds(stack.forLibrary(), pool.Pool)
			if len(holds) == 0 {
				continue
			}
			if found[worker][stack.g.id] == nil {
				found[worker][stack.g.id] = &slotHolder{addr: stack.addr}
			}
			found[worker][stack.g.id].holds[i] = holds
		}
	}
	moved, err := s.eachStack(ctx, addrs, visit)
	r := s.newReader()
	for _, addr := range moved[:min(len(moved), maxCaughtHolders)] {
		if stack := r.catchStack(ctx, addr); stack != nil {
			visit(r, 0, stack)
		}
	}
	all := map[uint64]*slotHolder{}
	for i := range found {
		maps.Copy(all, found[i])
		s.d.Notes = appendNew(s.d.Notes, readers[i].Notes()...)
	}
	return all, cmp.Or(err, r.err)
}

// keepListed drops the holders that have started since d was taken.
func keepListed(holders map[uint64]*slotHolder, d *dump.Dump) {
	isListed := map[uint64]bool{}
	for task := range d.All() {
		if holders[task.ID] != nil {
			isListed[task.ID] = true
		}
	}
	maps.DeleteFunc(holders, func(id uint64, _ *slotHolder) bool { return !isListed[id] })
}

func (s *stackCopy) forLibrary() *library.Stack {
	return &library.Stack{Frames: s.frames, Data: s.data, Sudog: s.g.sudog}
}
