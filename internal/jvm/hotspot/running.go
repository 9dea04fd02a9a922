//go:build linux

package hotspot

import (
	"bytes"
	"runtime"
)

// A thread that runs Java code has no anchor, so its registers must come from the kernel.
// It can be at any instruction, where the JVM's records do not hold: in a stub, in C, or
// where a method sets up or removes its frame. So several frames are tried as the innermost.
// One counts if the walk from it ends at the very continuation that is expected. Frames
// above it are left out, so such a stack may lack its innermost frames, but has no wrong one.

// A Capture is a thread's registers and stack, copied at one instant.
type Capture struct {
	// Registers has a zero FP if that is unknown.
	Registers
	// Stack is the memory from SP on.
	Stack []byte
}

// CaptureStopped returns the capture of a thread that is stopped with these registers.
func (r *Reader) CaptureStopped(t Thread, at Registers) Capture {
	if !t.stack.contains(at.SP) || t.stack.end-at.SP > maxStackCopy {
		r.Failf("thread %d is outside its stack", t.TID)
	}
	return Capture{at, r.bytes(at.SP, int(t.stack.end-at.SP))}
}

// CapturedTrace returns the stack of the task that was running in a capture of its carrier t,
// or nil if the capture is of no use. That is no fault. If task is zero, it is the thread's own stack.
func (r *Reader) CapturedTrace(t Thread, task Task, capture Capture) *Trace {
	if !r.OK() {
		return nil
	}
	try := func(from Registers, marks frameMarks) *Trace {
		w := walker{Reader: r, start: capture.SP, data: capture.Stack}
		w.resume(from)
		trace := w.finish(task, marks)
		if r.TakeFault() != nil || (task.Continuation != 0 && !w.isEntryOf(task)) {
			return nil
		}
		return trace
	}
	if t.State == InNative && t.Anchor.SP > capture.SP && !r.isJavaCode(capture.PC) {
		return try(t.Anchor, 0)
	}
	for _, from := range r.innermostFrames(capture) {
		if trace := try(from, interrupted); trace != nil {
			return trace
		}
	}
	return nil
}

// innermostFrames returns what may be the innermost Java frame of a capture.
func (r *Reader) innermostFrames(capture Capture) (frames []Registers) {
	const maxNativeFrames, maxInterpretedFrame = 16, 2048
	at, stack := capture.Registers, block(capture.Stack)
	// Stubs and the JVM's own functions keep a chain of frame pointers.
	for hops := 0; !r.isJavaCode(at.PC); hops++ {
		saved := at.FP - capture.SP
		if hops == maxNativeFrames || !stack.has(saved, 2*wordSize) {
			return nil
		}
		at = Registers{PC: stack.word(saved+wordSize) & codeMask, SP: at.FP + 2*wordSize, FP: stack.word(saved)}
	}
	switch {
	case !r.interpreter.contains(at.PC):
		if !r.codeAt(at.PC).hasFrame || at.SP%(2*wordSize) != 0 || r.isLeavingFrame(at.PC) {
			return nil
		}
		return []Registers{at}
	case at.FP != 0:
		return []Registers{at}
	}
	// Of a stopped thread the kernel gives no frame pointer, so each word above the stack pointer is tried.
	for at.FP = at.SP; at.FP < at.SP+maxInterpretedFrame; at.FP += wordSize {
		frames = append(frames, at)
	}
	return frames
}

// isJavaCode reports whether pc is in the interpreter or a compiled method.
func (r *Reader) isJavaCode(pc uint64) bool {
	if r.interpreter.contains(pc) {
		return true
	}
	if r.findBlob(pc) == 0 {
		return false
	}
	c := r.codeAt(pc)
	return r.TakeFault() == nil && c.role == compiledMethod
}

// isLeavingFrame reports whether a compiled method may have removed its frame by pc, while its
// stack pointer is aligned as within a frame.
func (r *Reader) isLeavingFrame(pc uint64) bool {
	if runtime.GOARCH == "amd64" {
		const popFramePointer = 0x5d
		return r.uint8(pc) == popFramePointer
	}
	// A poll for a safepoint, of three instructions, lies between the frame's removal and the return.
	const instruction, ret = 4, "\xc0\x03\x5f\xd6"
	return bytes.Contains(r.bytes(pc, 4*instruction), []byte(ret))
}

// isEntryOf reports whether the walk has ended at the entry of task's continuation, and not at
// that of a task which was mounted in between. The entry's second word refers to it, and a few
// arguments may lie before the entry.
func (w *walker) isEntryOf(task Task) bool {
	const reach = 6
	for i := range uint64(reach) {
		if Ref(w.data.word(w.SP-w.start+i*wordSize)) == task.Continuation {
			return true
		}
	}
	return false
}
