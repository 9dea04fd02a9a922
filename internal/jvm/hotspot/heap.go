//go:build linux

package hotspot

import "cmp"

// A headerSize is that of an object's header, in bytes. An array's length follows it.
type headerSize uint64

const (
	compactHeader headerSize = 8  // the mark word has the class in its upper bits
	narrowHeader  headerSize = 12 // the class follows the mark word, compressed
	wideHeader    headerSize = 16
)

// minObject is a size that can be read at any object, and that holds its header.
const minObject = 16

// A heapLayout says how references and headers are encoded.
type heapLayout struct {
	// These two are addresses, of a counter and a flag.
	collections, inPause uint64

	refSize, refBase, refShift uint64

	header                                headerSize
	classBase, classShift, markClassShift uint64

	shenandoah bool
	z          *zLayout // nil for other collectors
}

func (h *heapLayout) movesConcurrently() bool { return h.shenandoah || h.z != nil }

// A Ref is the address of an object, or zero for null. It holds only within one attempt.
type Ref uint64

// refAt decodes the reference that an object has at offset.
func (r *Reader) refAt(data block, offset uint64) Ref {
	if r.heap.refSize == wordSize {
		return r.wideRef(data.word(offset))
	}
	return r.narrowRef(data.uint32(offset))
}

func (r *Reader) narrowRef(value uint32) Ref {
	if value == 0 {
		return 0
	}
	return Ref(r.heap.refBase + uint64(value)<<r.heap.refShift)
}

func (r *Reader) wideRef(value uint64) Ref {
	if r.heap.z != nil {
		return Ref(r.uncolor(value))
	}
	return Ref(value)
}

// A Handle is the address of a slot outside the heap in which the JVM keeps a reference.
// Unlike a [Ref], it stays right when the object moves.
type Handle uint64

// Resolve returns the reference that h holds.
func (r *Reader) Resolve(h Handle) Ref {
	if h == 0 {
		return 0
	}
	return r.wideRef(r.word(uint64(h)))
}

// movedTo returns where Shenandoah has copied the object with this header, or zero.
func (r *Reader) movedTo(header block) Ref {
	const forwarded = 0b11
	if mark := header.word(0); r.heap.shenandoah && mark&forwarded == forwarded {
		return Ref(mark &^ forwarded)
	}
	return 0
}

// Latest returns where an object is now. Shenandoah may have copied it since the attempt first read
// it, and then one object has two addresses in that attempt.
func (r *Reader) Latest(ref Ref) Ref {
	if !r.heap.shenandoah {
		return ref
	}
	return cmp.Or(r.movedTo(r.readOnce(uint64(ref), wordSize)), ref)
}

// classAddr returns the address of the class that an object's header names.
func (h *heapLayout) classAddr(header block) uint64 {
	switch h.header {
	case compactHeader:
		return h.classBase + header.word(0)>>h.markClassShift<<h.classShift
	case narrowHeader:
		return h.classBase + uint64(header.uint32(wordSize))<<h.classShift
	default:
		return header.word(wordSize)
	}
}

// Prefetch copies the first size bytes of each object in few system calls. It only saves
// time: what it has missed is read when it is needed. It may replace refs by equal ones.
func (r *Reader) Prefetch(refs []Ref, size int) {
	for _, ref := range refs {
		r.objects.Want(uint64(ref), size)
	}
	r.check(r.objects.Fetch())
	if !r.heap.shenandoah {
		return
	}
	for i, ref := range refs {
		header, _ := r.objects.Peek(uint64(ref), wordSize)
		if moved := r.movedTo(header); moved != 0 {
			refs[i] = moved
			r.objects.Want(uint64(moved), size)
		}
	}
	r.check(r.objects.Fetch())
}

// Gather appends to found what a field of each prefetched object refers to, unless that is
// null. It checks nothing, so the result is fit only for [Reader.Prefetch].
func (r *Reader) Gather(found, from []Ref, field Field) []Ref {
	fault := r.fault
	for _, ref := range from {
		data, _ := r.objects.Peek(uint64(ref), int(uint64(field)+r.heap.refSize))
		// Many objects in a row may refer to one, as threads do to the empty name.
		next := r.refAt(data, uint64(field))
		if next != 0 && (len(found) == 0 || found[len(found)-1] != next) {
			found = append(found, next)
		}
	}
	r.fault = cmp.Or(r.fatal, fault)
	return found
}
