//go:build linux

package goproc

import "slices"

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

// readLabels returns the profiler labels that g.labels points to. The runtime
// never changes a set of labels, so they are sound if the g still points there.
func (r *reader) readLabels(addr uint64) map[string]string {
	if addr == 0 {
		return nil
	}
	var refs []stringRef // keys and values in turn
	if r.binary.Layout.LabelsInMap {
		refs = r.labelsInMap(r.word(addr))
	} else {
		refs = r.labelsInSlice(addr)
	}

	r.batch.Reset()
	for _, ref := range refs {
		r.batch.Add(ref.addr, int(min(ref.size, maxLabelSize)))
	}
	if len(refs) == 0 || !r.read() {
		return nil
	}
	text := func(i int) string {
		if refs[i].size > maxLabelSize {
			return string(r.batch.Piece(i)) + "…"
		}
		return string(r.batch.Piece(i))
	}
	labels := make(map[string]string, len(refs)/2)
	for i := 0; i < len(refs); i += 2 {
		labels[text(i)] = text(i + 1)
	}
	return labels
}

// labelsInSlice reads a []struct{ key, value string }.
func (r *reader) labelsInSlice(addr uint64) []stringRef {
	list := parseString(r.bytes(addr, stringSize))
	var refs []stringRef
	for raw := range slices.Chunk(r.bytes(list.addr, int(min(list.size, maxLabels))*2*stringSize), stringSize) {
		refs = append(refs, parseString(raw))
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
