//go:build linux

package golang

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const (
	maxLabels    = 256
	maxLabelSize = 4096
	stringSize   = 2 * wordSize
)

// A stringRef is the header of a string in the target.
type stringRef struct{ addr, size uint64 }

func parseString(data []byte) stringRef {
	return stringRef{order.Uint64(data), order.Uint64(data[wordSize:])}
}

// readLabelsOf returns the profiler labels of gs, by g.labels. The runtime never
// changes a set of labels, so one is sound if its g still points to it.
//
// A server may give each request its own labels, so they are read in batches.
func (r *reader) readLabelsOf(gs []g) map[uint64]map[string]string {
	var addrs []uint64
	for i := range gs {
		if addr := gs[i].labels; addr != 0 && gs[i].alive() {
			addrs = append(addrs, addr)
		}
	}
	if addrs == nil {
		return nil
	}
	slices.Sort(addrs)
	addrs = slices.Compact(addrs)

	sets := make(map[uint64]map[string]string, len(addrs))
	refs := r.labelRefs(addrs)
	for start, end := 0, 0; start < len(addrs); start = end {
		r.batch.Reset()
		for ; end < len(addrs) && r.batch.Size() < stackBatchBytes; end++ {
			for _, ref := range refs[end] {
				r.batch.Add(ref.addr, int(min(ref.size, maxLabelSize)))
			}
		}
		if !r.read() {
			break
		}
		piece := -1
		text := func(ref stringRef) string {
			piece++
			if ref.size > maxLabelSize {
				return string(r.batch.Piece(piece)) + "…"
			}
			return string(r.batch.Piece(piece))
		}
		for i := start; i < end; i++ {
			sets[addrs[i]] = make(map[string]string, len(refs[i])/2)
			for pair := range slices.Chunk(refs[i], 2) {
				key := text(pair[0])
				sets[addrs[i]][key] = text(pair[1])
			}
		}
	}
	return sets
}

// labelRefs returns the keys and values, in turn, of the set of labels at each address.
func (r *reader) labelRefs(addrs []uint64) [][]stringRef {
	refs := make([][]stringRef, len(addrs))
	if r.binary.Layout.LabelsInMap {
		for i, addr := range addrs {
			refs[i] = r.labelsInMap(r.word(addr))
		}
		return refs
	}

	// A set is a []struct{ key, value string }.
	lists := make([]stringRef, len(addrs))
	r.each(addrs, gobinary.Extent{End: stringSize}, func(i int, data []byte) {
		if len(data) > 0 {
			lists[i] = parseString(data)
		}
	})
	r.batch.Reset()
	for _, list := range lists {
		r.batch.Add(list.addr, int(min(list.size, maxLabels))*2*stringSize)
	}
	if r.read() {
		for i := range lists {
			for raw := range slices.Chunk(r.batch.Piece(i), stringSize) {
				refs[i] = append(refs[i], parseString(raw))
			}
		}
	}
	return refs
}

// labelsInMap reads a map[string]string of Go 1.23 or earlier: a runtime.hmap,
// whose buckets hold eight hashes, keys and values, and a link to the next.
func (r *reader) labelsInMap(addr uint64) []stringRef {
	const (
		slots      = 8
		keys       = slots
		values     = keys + slots*stringSize
		overflow   = values + slots*stringSize
		bucketSize = overflow + wordSize
		// Lower hashes mark a slot that is empty, or has moved to the new buckets.
		minHash      = 5
		sameSizeGrow = 8
	)
	header := r.bytes(addr, 4*wordSize)
	flags, count := header[8], uint64(1)<<min(header[9], 8)
	buckets, old := order.Uint64(header[16:]), order.Uint64(header[24:])

	var queue []uint64
	for i := range count {
		queue = append(queue, buckets+i*bucketSize)
		if old != 0 && (i < count/2 || flags&sameSizeGrow != 0) {
			queue = append(queue, old+i*bucketSize)
		}
	}
	var refs []stringRef
	for i := 0; i < min(len(queue), maxLabels) && len(refs) < 2*maxLabels; i++ {
		bucket := r.bytes(queue[i], bucketSize)
		for slot, hash := range bucket[:slots] {
			if hash >= minHash {
				refs = append(refs, parseString(bucket[keys+slot*stringSize:]), parseString(bucket[values+slot*stringSize:]))
			}
		}
		if next := order.Uint64(bucket[overflow:]); next != 0 {
			queue = append(queue, next)
		}
	}
	return refs
}
