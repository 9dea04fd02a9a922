package diagnose

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
)

// withMembers gives each task that waits for a group of its own, such as one of package task or a
// StructuredTaskScope, the group's members as holders. A chain of waits then leads on through them.
// It returns new groups, and leaves the dump as it is.
func withMembers(groups []dump.Group) []dump.Group {
	members := map[uint64][]dump.Holder{}
	for _, group := range groups {
		for i, identity := range group.Identities {
			if n := len(identity.Scopes); n > 0 && identity.Scopes[n-1].Spawned {
				parent := identity.Scopes[n-1].Parent
				members[parent] = append(members[parent], dump.Holder{Task: group.IDs[i]})
			}
		}
	}
	if len(members) == 0 {
		return groups
	}

	var linked []dump.Group
	for _, group := range groups {
		if group.Task.Wait == nil || group.Task.Wait.Kind != dump.WaitGroup || group.Identities == nil {
			linked = append(linked, group)
			continue
		}
		for i, identity := range group.Identities {
			owner := dump.Group{Task: group.Task, IDs: group.IDs[i : i+1], Identities: group.Identities[i : i+1]}
			if len(identity.Scopes) > 0 && identity.Scopes[0].Group {
				scope, wait := identity.Scopes[0].ID, *group.Task.Wait
				wait.Object, wait.Holders = "scope "+strconv.FormatUint(scope, 10), members[scope]
				slices.SortFunc(wait.Holders, func(a, b dump.Holder) int { return cmp.Compare(a.Task, b.Task) })
				owner.Task.Wait = &wait
			}
			linked = append(linked, owner)
		}
	}
	return linked
}
