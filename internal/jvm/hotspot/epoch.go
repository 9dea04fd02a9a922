//go:build linux

package hotspot

// The collector moves objects, and the JVM frees classes and code, only in a pause or in a phase that
// a pause begins. So an attempt reads the epoch before and after its work, and counts only if the two
// are equal and outside a pause. No single counter shows every pause:
//
//   - The flag and the count of collections miss pauses that only redefine classes, and
//     Shenandoah never advances that count.
//   - The counters of safepoints show all pauses, but -XX:-UsePerfData removes them (vm.go).
//   - ZGC's good color says which references are current, so it is needed to follow any.

// An epoch is the time between two of the JVM's pauses, as far as its counters tell.
type epoch struct {
	inPause     bool
	collections uint32
	safepoints  [2]uint64
	// goodColor is that of ZGC's references that need no forwarding.
	goodColor uint64
}

// beginEpoch reads the epoch of an attempt, and reports whether it is outside a pause.
func (r *Reader) beginEpoch() bool {
	// A pause sets its flag and then counts itself. One that did both while a single read
	// was between the two would go unseen, so the epoch has to be read twice alike.
	now := r.readEpoch()
	if now != r.epoch {
		r.forget()
		r.epoch, now = now, r.readEpoch()
	}
	if r.safepoints == nil {
		r.forget() // The count of collections leaves out pauses that free classes and code.
	}
	return now == r.epoch && !now.inPause
}

// An Era is a time in which no object moves, so that an address stands for one object.
type Era struct {
	collections uint32
	// These are zero unless the collector also moves objects between its pauses.
	reader  *Reader
	attempt int
}

// Era returns that of the current attempt.
func (r *Reader) Era() Era {
	if r.heap.movesConcurrently() {
		return Era{reader: r, attempt: r.attempts}
	}
	return Era{collections: r.epoch.collections}
}

func (r *Reader) readEpoch() epoch {
	const inPause, collections, firstSafepoint = 0, 1, 2 // These number the pieces of the batch.
	b := &r.batch
	b.Reset()
	b.Add(r.heap.inPause, 1)
	b.Add(r.heap.collections, 4)
	for _, counter := range r.safepoints {
		b.Add(counter, wordSize)
	}
	if r.heap.z != nil {
		b.Add(r.heap.z.good, wordSize)
	}
	r.check(r.process.Read(b))

	e := epoch{inPause: block(b.Piece(inPause)).uint8(0) != 0, collections: block(b.Piece(collections)).uint32(0)}
	for i := range r.safepoints {
		e.safepoints[i] = block(b.Piece(firstSafepoint + i)).word(0)
	}
	if r.heap.z != nil {
		e.goodColor = block(b.Piece(firstSafepoint + len(r.safepoints))).word(0)
	}
	return e
}
