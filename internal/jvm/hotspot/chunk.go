//go:build linux

package hotspot

import "hash/maphash"

// The frames of an unmounted virtual thread are in the heap, in a list of chunks, innermost
// first. A chunk is an object whose fields are followed by a piece of stack.

const (
	chunkClass = "jdk.internal.vm.StackChunk"
	maxChunks  = 1 << 14
	// usualChunk is the size that is read of a chunk before its header is known.
	usualChunk = 256
)

// chunk reads the header of the chunk at ref.
func (r *Reader) chunk(ref Ref) Object {
	if r.chunkClass == nil {
		class := r.BootClass(chunkClass)
		if class == nil {
			r.Failf("there is no class %s", chunkClass)
		}
		r.chunks = r.readChunkLayout(class)
		if !r.OK() {
			return Object{reader: r}
		}
		r.chunkClass = class
	}
	return r.Instance(ref, r.chunkClass)
}

// liveFrames returns the offset and size of a chunk's frames. They begin with two words that
// belong to the callee of the first: the saved frame pointer, and the return address.
func (r *Reader) liveFrames(chunk Object) (offset, size int) {
	const linkWords = 2
	sp, bottom := chunk.Int(r.chunks.sp), r.chunks.bottom(chunk)
	if sp >= bottom {
		return 0, 0
	}
	if sp < linkWords || bottom > chunk.Int(r.chunks.size) {
		r.Failf("the chunk at %#x has frames outside it", chunk.Ref)
		return 0, 0
	}
	return chunk.Class.Size + (sp-linkWords)*wordSize, (bottom - sp + linkWords) * wordSize
}

// walkChunks appends the frames of a chunk and its parents. It reports whether the JVM
// unmounted the task itself, where other tasks yield.
func (r *Reader) walkChunks(tail Ref, marks frameMarks) (preempted bool) {
	for count := 0; tail != 0 && r.OK(); count++ {
		if count == maxChunks || len(r.walked) > maxFrames {
			r.Failf("the list of chunks has no end")
		}
		chunk := r.chunk(tail)
		if chunk.IsNull() {
			break
		}
		if count == 0 {
			preempted = chunk.data.uint8(uint64(r.chunks.flags))&preemptedChunkFlag != 0
		}
		if offset, size := r.liveFrames(chunk); size > 0 {
			w := walker{Reader: r, start: uint64(chunk.Ref) + uint64(offset), data: chunk.part(offset, size), isFrozen: true}
			w.SP, w.format = w.start+2*wordSize, r.slotFormatOf(chunk)
			w.returnFrom(w.SP)
			if w.walk(marks) != atChunkEnd {
				r.Failf("the chunk at %#x has a frame that cannot be frozen", chunk.Ref)
			}
			marks = 0
		}
		tail = chunk.RefAt(r.chunks.parent)
	}
	return preempted
}

// Fingerprint returns a hash of the place and the bytes of an unmounted task's newest frames. It changes only
// if the task runs, and nearly always then. isFresh is false once the collector has been at those frames, and
// may have changed them. They are then at least as old as that collection.
func (r *Reader) Fingerprint(task Task) (hash uint64, isFresh bool) {
	chunk := r.chunk(task.Tail)
	if chunk.IsNull() || chunk.data.uint8(uint64(r.chunks.flags))&collectedChunkFlag != 0 {
		return 0, false
	}
	return maphash.Bytes(hashSeed, chunk.part(r.liveFrames(chunk))) ^ uint64(chunk.Ref), true
}

// PrefetchChunks copies the chunks of many tasks in few system calls, as [Reader.Prefetch] does. It overwrites tails.
func (r *Reader) PrefetchChunks(tails []Ref) {
	const maxDepth = 8
	r.chunk(0)
	for depth := 0; len(tails) > 0 && depth < maxDepth && r.OK(); depth++ {
		r.Prefetch(tails, usualChunk)
		for _, ref := range tails {
			header, _ := r.objects.Peek(uint64(ref), r.chunkClass.Size)
			chunk := Object{Ref: ref, Class: r.chunkClass, data: header}
			offset, size := r.liveFrames(chunk)
			r.objects.Want(uint64(ref)+uint64(offset), size)
			r.fault = r.fatal // A fault is dropped here, and found again when the chunk is read.
		}
		r.check(r.objects.Fetch())
		tails = r.Gather(tails[:0], tails, r.chunks.parent)
	}
}
