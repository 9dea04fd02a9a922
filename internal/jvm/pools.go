//go:build linux

package jvm

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A poolKind is one implementation of a pool. Its functions read fields by their names, so
// a version that lacks one makes a fault, which becomes a note in the dump.
type poolKind struct {
	name string
	// read returns the pool whose waiters have a blocker, without its kind and holders. It is nil
	// if the waiter does not lead to the pool.
	read func(r *reader, blocker hotspot.Object, waiter place) *dump.Pool
	// slotsOf is nil if the holders cannot be found.
	slotsOf shareFinder
}

// poolKinds has each kind of pool that [java.CauseOf] names.
var poolKinds = []poolKind{hikariPool, semaphorePool}

func poolKindOf(q *question) poolKind {
	i := slices.IndexFunc(poolKinds, func(kind poolKind) bool { return kind.name == q.detail })
	return poolKinds[max(i, 0)]
}

// readPoolOf returns the pool that a question is about, or nil.
func (r *reader) readPoolOf(q *question, blocker hotspot.Object, waiters []place) *dump.Pool {
	kind := poolKindOf(q)
	for _, at := range waiters {
		if pool := kind.read(r, blocker, at); pool != nil {
			pool.Kind = kind.name
			return pool
		}
	}
	r.Failf("the frames of its waiters do not lead to it")
	return nil
}
