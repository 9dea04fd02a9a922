//go:build linux

package hotspot

import (
	"errors"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A Reader reads one JVM, on one goroutine. It remembers classes, code and stacks, so
// it pays to keep one. All that it reads must be read within [Reader.Attempt].
type Reader struct {
	*VM
	memory
	objects *proc.Cache
	// loads has the parts of the heap that this attempt has relied on.
	loads []load
	// unforwarded has the slots in ZGC's tables that were empty, and must stay so.
	unforwarded []uint64

	epoch    epoch
	attempts int
	batch    proc.Batch

	// boot holds for the life of the JVM, and learned only for an epoch.
	boot bootClasses
	learned
	// chunkClass is nil until chunks has been read.
	chunkClass *Class
	chunks     chunkLayout
	text       textLayout
	// walked and key are reused for each stack.
	walked []physicalFrame
	key    []byte
	// inspection is nil unless the current walk is to gather calls.
	inspection *inspection
}

// learned is what holds until classes are unloaded or redefined, or code is freed.
type learned struct {
	classByAddr  map[uint64]*Class
	methodByAddr map[uint64]*method
	codeByPC     map[uint64]*code
	traceByKey   snapshot.Stacks[*Trace]
	// These two spare most look-ups in a map, of which each object and frame would take one.
	recentClasses [recentSize]*Class
	recentCode    [recentSize]*code
	// hasGrown says that some of it is newer than the last call of [Reader.TakeFault].
	hasGrown bool
	// size is about how many bytes it takes.
	size int
}

// maxLearned bounds what a reader remembers. A JVM that never pauses would else never make it forget.
const maxLearned = 64 << 20

// recentSize is a prime, since classes are aligned to a power of two.
const recentSize = 251

// A load is a part of the heap that an attempt has read, by its place in the cache.
type load struct {
	addr  uint64
	place proc.Place
	size  int
}

// NewReader returns a reader of the JVM. raw is as in [proc.Batch].
func (vm *VM) NewReader(raw bool) *Reader {
	r := &Reader{VM: vm, native: vm.process.NewCache(), objects: vm.process.NewCache()}
	r.native.Raw, r.objects.Raw, r.batch.Raw = raw, raw, raw
	r.boot = bootClasses{addrByName: map[string]uint64{}, classByAddr: map[uint64]*Class{}}
	r.learned = learned{
		classByAddr: map[uint64]*Class{}, methodByAddr: map[uint64]*method{},
		codeByPC: map[uint64]*code{},
	}
	return r
}

// makeRoom must precede each new entry, which takes about size bytes besides its fixed part.
func (l *learned) makeRoom(size int) {
	const fixedPart = 256
	if l.size > maxLearned {
		l.forget()
	}
	l.size += fixedPart + size
	l.hasGrown = true
}

func (l *learned) forget() {
	l.size = 0
	clear(l.recentClasses[:])
	clear(l.recentCode[:])
	clear(l.classByAddr)
	clear(l.methodByAddr)
	clear(l.codeByPC)
	l.traceByKey = snapshot.Stacks[*Trace]{}
}

// ErrCollecting means that the collector may have moved what an attempt has read.
var ErrCollecting = errors.New("the JVM is collecting garbage")

// A FaultError says what made no sense. Mostly the JVM changed it while it was read.
type FaultError struct{ error }

func (f FaultError) Unwrap() error { return f.error }

// Attempt calls read on the JVM's memory as it is now. What read has found is to be used
// only if the error is nil. After [ErrCollecting] or a [FaultError], another attempt may succeed.
func (r *Reader) Attempt(read func()) error {
	r.native.Reset()
	r.objects.Reset()
	r.loads, r.unforwarded, r.fault = r.loads[:0], r.unforwarded[:0], r.fatal
	r.attempts++

	steady := r.beginEpoch()
	var fault error
	if steady {
		read()
		fault = r.TakeFault()
		steady = r.IsSteady()
	}
	switch {
	case r.fatal != nil:
		return r.fatal
	case !steady:
		return ErrCollecting
	default:
		return fault
	}
}

// IsSteady reports whether all that the attempt has read so far is sound: there is no
// fault, and the collector has moved nothing.
func (r *Reader) IsSteady() bool { return r.OK() && r.stayedInPlace() && r.readEpoch() == r.epoch }

// TakeFault returns the [FaultError], or nil, and lets the attempt go on to something else.
func (r *Reader) TakeFault() error {
	fault, grown := r.fault, r.hasGrown
	r.fault, r.hasGrown = r.fatal, false
	if fault == nil {
		return nil
	}
	if grown {
		r.forget() // A stale pointer may have led to a class or method that is gone.
	}
	return FaultError{fault}
}

// Attempts numbers the current attempt.
func (r *Reader) Attempts() int { return r.attempts }

// Size returns how many bytes of the heap the last attempt has copied.
func (r *Reader) Size() int { return r.objects.Size() }

// A Mark is a point in the sequence of objects that an attempt reads.
type Mark int

// Mark returns the point that the attempt has reached.
func (r *Reader) Mark() Mark { return Mark(len(r.loads)) }

// Reread reads all objects of this attempt a second time, for [Reader.Changed].
func (r *Reader) Reread() { r.check(r.objects.Reread()) }

// Changed reports whether any object that was read between two marks differed when it was
// read again. If none did, they all had those values at one instant, between the two reads.
func (r *Reader) Changed(from, to Mark) bool {
	for _, l := range r.loads[from:to] {
		if r.objects.Changed(l.place, l.size) {
			return true
		}
	}
	return false
}
