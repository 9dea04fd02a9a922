//go:build linux

package jvm

import "github.com/vtdiag/vtdiag/internal/jvm/hotspot"

// The JDK keeps threads, and containers of threads, in the key sets of ConcurrentHashMaps.
// Such a map is a table of bins, each a list of nodes. A member stays in the bin that its
// hash selects, and no collection changes a hash, so it is the way to find a member again.
// The table only ever doubles, which splits bin i of n into i and i+n.

// These hashes mark nodes that hold no member.
const (
	// movedHash is a bin that has been split into the next table.
	movedHash = -1
	// treeHash is a bin of many nodes, which form a tree but are still listed.
	treeHash = -2
)

// maxBinLength is far above what identity hashes give, which is a handful.
const maxBinLength = 4096

// tableOf returns the table of a key set, which is null while that has never had a member.
func tableOf(set hotspot.Object) hotspot.Object { return set.Follow("map", "table") }

// sizeOf returns the number of members of a key set.
func (r *reader) sizeOf(set hotspot.Object) int {
	m := set.Follow("map")
	return r.sumOf(m.Long(m.Field("baseCount")), m.Follow("counterCells"))
}

// sumOf adds up a counter that is spread over a base and an array of cells, to spare contention.
func (r *reader) sumOf(base int64, cells hotspot.Object) int {
	const maxCells = 1 << 16
	for _, ref := range cells.Elements(nil, 0, min(cells.Len(), maxCells)) {
		cell := r.Object(ref)
		base += cell.Long(cell.Field("value"))
	}
	return int(max(base, 0))
}

// eachMember calls visit for each member of the bin that has an index and begins with head.
func (r *reader) eachMember(head hotspot.Ref, index int, visit func(member hotspot.Object, hash int)) {
	budget := maxBinLength
	r.walkBin(head, index, &budget, visit)
}

// walkBin follows a bin into the tables that it has been split into. budget bounds the nodes of all of those.
func (r *reader) walkBin(ref hotspot.Ref, index int, budget *int, visit func(hotspot.Object, int)) {
	for ref != 0 && r.OK() {
		*budget--
		if *budget < 0 {
			r.Failf("a bin of a hash set has no end")
		}
		node := r.Instance(ref, r.jdk.node)
		ref = node.RefAt(r.jdk.next)
		switch hash := node.Int(r.jdk.hash); {
		case node.IsNull():
		case hash >= 0:
			visit(r.Object(node.RefAt(r.jdk.key)), hash)
		case hash == treeHash:
			ref = node.RefAt(node.Field("first"))
		case hash == movedHash:
			table := node.Follow("nextTable")
			for _, half := range []int{index, index + table.Len()/2} {
				r.walkBin(element(table, half), half, budget, visit)
			}
		}
	}
}

// element returns one element of an array, or null after a fault.
func element(array hotspot.Object, index int) hotspot.Ref {
	refs := array.Elements(nil, index, index+1)
	if len(refs) == 0 {
		return 0
	}
	return refs[0]
}

// membersWith returns the members of a key set that have a given hash.
func (r *reader) membersWith(set hotspot.Object, hash int) (members []hotspot.Object) {
	table := tableOf(set)
	if table.Len() == 0 {
		return nil
	}
	index := hash & (table.Len() - 1)
	r.eachMember(element(table, index), index, func(member hotspot.Object, memberHash int) {
		if memberHash == hash {
			members = append(members, member)
		}
	})
	return members
}
