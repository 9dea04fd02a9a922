//go:build linux

package hotspot

// This file walks from a frame to its callers. A walk starts at the thread's anchor, where the JVM
// notes the last Java frame as the thread leaves Java code. It can also start at the top of a chunk
// (chunk.go), or at sampled registers (running.go). It only lists the frames; trace.go names them.
//
// The return address says which of three kinds a frame is:
//
//   - An interpreted one has a frame pointer, around which it keeps its method, its place in
//     the bytecode, its monitors, and its caller's registers.
//   - A compiled one, or a stub's, has a fixed size, which the code at its return address has recorded.
//   - Where native code or the JVM has called Java, the walk skips the native frames by the
//     anchor that was saved for that call. A null anchor is the thread's first call.
//
// A mounted virtual thread's frames end at the continuation's entry, or earlier at the
// return barrier: the JVM thaws frames only as they are needed, and the others are still in
// the heap (chunk.go). Frozen frames look the same, but their pointers are relative.

const (
	maxFrames = 1 << 17
	// codeMask removes the signature that arm64 may keep in the top of a return address.
	codeMask = 1<<48 - 1
)

// A physicalFrame is what a walk keeps of a frame: enough to tell it from any other.
type physicalFrame struct {
	// pc is the return address of a compiled frame, or the address of an interpreted one's bytecode.
	pc uint64
	// method is the address of an interpreted frame's method, and else zero.
	method   uint64
	monitors uint16
	marks    frameMarks
}

type frameMarks uint16

const (
	// interrupted is a frame that was caught while it ran, at any instruction.
	interrupted frameMarks = 1 << iota
	// calledFromNative is a frame whose caller is native code, or the JVM.
	calledFromNative
	// entering is a frame that waits to enter the last of its monitors.
	entering
)

// A walkEnd says where a walk has ended.
type walkEnd int

const (
	notYet walkEnd = iota
	atFault
	atThreadStart
	atContinuationEntry
	atReturnBarrier
	atChunkEnd
)

// A walker unwinds a copy of a stack, and appends the frames to the reader's.
type walker struct {
	*Reader
	// data is the memory from the address start on.
	start    uint64
	data     block
	isFrozen bool
	format   slotFormat
	// savedFP is the word that FP was made from. Compiled code may keep any value in that register.
	savedFP uint64
	// Registers locate the current frame. SP is where the frame ended before a callee extended it.
	Registers
}

func (w *walker) wordAt(addr uint64) uint64 {
	if !w.data.has(addr-w.start, wordSize) {
		w.Failf("%#x is outside the stack", addr)
	}
	return w.data.word(addr - w.start)
}

// slot reads a word of the current frame, at an index from its frame pointer.
func (w *walker) slot(index int) uint64 { return w.wordAt(w.FP + uint64(index*wordSize)) }

// pointerSlot reads a slot that points into the frame. Frozen frames, and with each release
// more of the others, have a number of words from the frame pointer in place of an address.
func (w *walker) pointerSlot(index int) uint64 {
	const maxWords = 1 << 24
	value := w.slot(index)
	if words := int64(value); -maxWords < words && words < maxWords {
		return w.FP + value*wordSize
	}
	return value
}

// returnFrom moves to the caller of the frame that ends at end, with its saved frame
// pointer and its return address.
func (w *walker) returnFrom(end uint64) {
	w.PC, w.FP = w.wordAt(end-wordSize)&codeMask, w.wordAt(end-2*wordSize)
	w.savedFP = w.FP
	if w.isFrozen {
		w.FP = end - 2*wordSize + w.FP*wordSize
	}
}

// resume moves to the frame of an anchor, and reports whether there is one.
func (w *walker) resume(anchor Registers) bool {
	w.Registers, w.savedFP = anchor, anchor.FP
	if anchor.SP != 0 && anchor.PC == 0 {
		w.PC = w.wordAt(anchor.SP - wordSize)
	}
	w.PC &= codeMask
	return anchor.SP != 0
}

// walk appends frames up to the end of the stack, or of the virtual thread's part. marks are the first frame's.
func (w *walker) walk(marks frameMarks) walkEnd {
	for range maxFrames {
		end := w.step(marks)
		if !w.OK() {
			return atFault
		}
		if end != notYet {
			return end
		}
		marks = 0
	}
	w.Failf("the stack has over %d frames", maxFrames)
	return atFault
}

// step appends the current frame, if it is a Java method's or a stub's, and moves to its caller.
func (w *walker) step(marks frameMarks) walkEnd {
	if w.interpreter.contains(w.PC) {
		return w.stepInterpreted(marks)
	}
	if w.PC == w.callStubReturn {
		wrapper := w.slot(interpreterSlots.callWrapper)
		return w.skipNative(wrapper + w.threads.callWrapperAnchor)
	}
	c := w.codeAt(w.PC)
	if c != nil && c.role == deoptHandler {
		w.PC = w.wordAt(w.SP+c.originalPC) & codeMask
		c = w.codeAt(w.PC)
	}
	switch {
	case c == nil:
		return atFault
	case c.role == continuationEntry:
		return atContinuationEntry
	case c.role == returnBarrier:
		return atReturnBarrier
	case c.role == upcallStub:
		return w.skipNative(w.SP + w.blobs.upcallAnchor(&w.memory, c.blob))
	case c.frameSize == 0:
		w.Failf("%s has no frame", c.name)
	}
	w.walked = append(w.walked, physicalFrame{pc: w.PC, marks: marks})
	if w.inspection != nil {
		w.inspectCompiled(c)
	}
	w.SP += c.frameSize
	if w.isFrozen && w.SP+2*wordSize >= w.end() {
		return atChunkEnd
	}
	w.returnFrom(w.SP)
	return notYet
}

// end returns the address past the copy of the stack.
func (w *walker) end() uint64 { return w.start + uint64(len(w.data)) }

func (w *walker) stepInterpreted(marks frameMarks) walkEnd {
	slots := &interpreterSlots
	frame := physicalFrame{pc: w.slot(slots.bytecode), method: w.slot(slots.method), marks: marks}
	if frame.method == 0 {
		w.Failf("the frame at %#x has no method", w.FP)
	}
	// A monitor is a lock and its object, which is null once the monitor has been left.
	bottom, top := w.FP+uint64(slots.monitors*wordSize), w.pointerSlot(slots.monitors)
	if bottom-top > maxMonitors*2*wordSize {
		w.Failf("the frame at %#x has too many monitors", w.FP)
	}
	for monitor := top; monitor < bottom && w.OK(); monitor += 2 * wordSize {
		if w.isObject(w.wordAt(monitor + wordSize)) {
			frame.monitors++
		}
	}
	w.walked = append(w.walked, frame)
	if w.inspection != nil && w.OK() {
		w.inspectInterpreted(frame, top, bottom)
	}
	if w.isFrozen && w.pointerSlot(slots.locals)+wordSize >= w.end() {
		return atChunkEnd
	}
	w.SP = w.pointerSlot(slots.senderSP)
	w.returnFrom(w.FP + 2*wordSize)
	return notYet
}

// isObject reports whether a word of a frame refers to an object. In frozen frames, ZGC gives null a color.
func (w *walker) isObject(word uint64) bool {
	const colorsOnly = 1 << 16
	if w.heap.z != nil {
		return word >= colorsOnly
	}
	return word != 0
}

// skipNative goes on at the anchor that was saved when native code called the last frame.
func (w *walker) skipNative(anchor uint64) walkEnd {
	if len(w.walked) == 0 {
		w.Failf("the stack has no Java frame")
		return atFault
	}
	if !w.resume(w.anchorIn(w.wordAt, anchor)) {
		return atThreadStart
	}
	w.walked[len(w.walked)-1].marks |= calledFromNative
	return notYet
}
