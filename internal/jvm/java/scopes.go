package java

import (
	"cmp"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// ScopeName is what a dump calls each scope of structured concurrency.
const ScopeName = "StructuredTaskScope"

// A Scope is a StructuredTaskScope.
type Scope struct {
	// Owner is the id of the thread that opened it, and Members are those of the threads that it forked.
	Owner   uint64
	Members []uint64
}

// AddScopes gives the tasks of d their places in the tree of scopes. A scope must come after
// the one that forked its owner, and after those that its owner opened before it. Scopes
// are numbered from firstID, which must be above the id of every thread.
func AddScopes(d *dump.Dump, scopes []*Scope, firstID uint64) {
	if len(scopes) == 0 {
		return
	}
	byThread := scopesByThread(scopes, firstID)
	identify := func(id uint64, identity *dump.Identity) {
		if own := byThread[id]; own != nil {
			own[len(own)-1].Name = cmp.Or(identity.Name, "virtual thread")
			identity.Scopes = own
		}
	}
	for i := range d.Tasks {
		identify(d.Tasks[i].ID, &d.Tasks[i].Identity)
	}
	for i := range d.Unmounted {
		g := &d.Unmounted[i]
		if g.Identities == nil && slices.ContainsFunc(g.IDs, func(id uint64) bool { return byThread[id] != nil }) {
			g.Identities = make([]dump.Identity, len(g.IDs))
		}
		for j := range g.Identities {
			identify(g.IDs[j], &g.Identities[j])
		}
	}
}

// scopesByThread returns the scopes that each thread owns, innermost first, and then one for the thread itself.
func scopesByThread(scopes []*Scope, firstID uint64) map[uint64][]dump.Scope {
	byThread := map[uint64][]dump.Scope{}
	for i, s := range scopes {
		enclosing := byThread[s.Owner]
		if enclosing == nil {
			enclosing = []dump.Scope{{ID: s.Owner}}
		}
		scope := dump.Scope{ID: firstID + uint64(i), Name: ScopeName, Parent: enclosing[0].ID, Group: true}
		byThread[s.Owner] = slices.Insert(enclosing, 0, scope)
		for _, id := range s.Members {
			byThread[id] = []dump.Scope{{ID: id, Parent: scope.ID, ParentName: ScopeName, Spawned: true}}
		}
	}
	return byThread
}
