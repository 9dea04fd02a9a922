package library

// golang.org/x/sync/semaphore. Its size and use count units of weight, of which a holder may have several.

import "github.com/vtdiag/vtdiag/dump"

const (
	weightedPackage = "golang.org/x/sync/semaphore."
	weightedAcquire = weightedPackage + "(*Weighted).Acquire"
	weightedRelease = weightedPackage + "(*Weighted).Release"
)

var weightedRule = &Rule{Function: weightedAcquire, parkedIn: dump.WaitSelect, Pool: weightedPool}

var weightedPool = &PoolKind{
	Name: "x/sync/semaphore", setting: "semaphore.NewWeighted",
	count: (*Reader).countWeight, find: (*Reader).findTokens,
}

func (r *Reader) countWeight(addr uint64, pool *dump.Pool) {
	s := r.view.Struct(weightedPackage+"Weighted", addr)
	pool.Size, pool.InUse, pool.Waiting = s.Field("size").Int(), s.Field("cur").Int(), s.Field("waiters.len").Int()
}
