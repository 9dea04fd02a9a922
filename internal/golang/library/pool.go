package library

import (
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// A PoolKind is one implementation of pools.
type PoolKind struct {
	// Name is the kind of its pools, and the detail of the waits for them.
	Name    string
	setting string
	// count sets the counters that the pool at an address keeps.
	count func(r *Reader, addr uint64, pool *dump.Pool)
	// find returns the slots of the pool at an address that a goroutine holds.
	find func(r *Reader, s *Stack, addr uint64) []Hold
}

var poolKinds = []*PoolKind{sqlPool, weightedPool, channelPool, errgroupPool}

// PoolKindNamed returns the kind with this name, or nil.
func PoolKindNamed(name string) *PoolKind {
	if i := slices.IndexFunc(poolKinds, func(k *PoolKind) bool { return k.Name == name }); i >= 0 {
		return poolKinds[i]
	}
	return nil
}

// A Pool is one pool in a process.
type Pool struct {
	Kind *PoolKind
	Addr uint64
}

// A Hold says that a goroutine has a slot of a pool, alone or with others.
type Hold struct {
	// Slot is the address of what was taken, or zero if the pool's slots are all alike.
	Slot uint64
	// InCall says that the goroutine is in a call of the library that uses the slot.
	InCall bool
}

// Count sets the setting and the counters of out, as far as the pool keeps them.
func (r *Reader) Count(pool Pool, out *dump.Pool) {
	counted := *out
	pool.Kind.count(r, pool.Addr, &counted)
	if r.view.Missing() == nil && min(counted.Size, counted.InUse, counted.Waiting) >= 0 {
		*out = counted
	}
	out.Setting = pool.Kind.setting
}

// Holds returns what a goroutine holds of a pool.
func (r *Reader) Holds(s *Stack, pool Pool) []Hold { return pool.Kind.find(r, s, pool.Addr) }

// Holders returns, in order, the goroutines that hold the slots of a pool, given the holds of each by its id.
//
// It names one goroutine for a slot at most. Of several that share it, that is the only one which
// uses it just now, and otherwise none. If there are more slots than the pool has in use, some
// inference has failed, and it names nobody.
func Holders(holds map[uint64][]Hold, inUse int) []uint64 {
	type sharers struct{ all, inCall map[uint64]bool }
	var holders []uint64
	slots := map[uint64]sharers{}
	for id, own := range holds {
		for _, hold := range own {
			if hold.Slot == 0 {
				holders = append(holders, id)
				continue
			}
			if _, ok := slots[hold.Slot]; !ok {
				slots[hold.Slot] = sharers{map[uint64]bool{}, map[uint64]bool{}}
			}
			slots[hold.Slot].all[id] = true
			if hold.InCall {
				slots[hold.Slot].inCall[id] = true
			}
		}
	}
	if len(holders)+len(slots) > inUse {
		return nil
	}
	for _, slot := range slots {
		candidates := slot.all
		if len(slot.inCall) > 0 {
			candidates = slot.inCall
		}
		if len(candidates) == 1 {
			holders = slices.AppendSeq(holders, maps.Keys(candidates))
		}
	}
	slices.Sort(holders)
	return holders
}
