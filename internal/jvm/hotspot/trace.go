//go:build linux

package hotspot

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// This file turns the frames that a walk has found (unwind.go) into a stack:
//
//  1. The frames' addresses are joined into a key. A million tasks have few distinct keys, so
//     most stacks end here, with the [Trace] that the key gave before.
//  2. Each frame is decoded into its calls: one if it is interpreted, and else one for each
//     method that is inlined at its return address (code.go). Hidden methods are left out.
//  3. The stack must be whole. A task's ends in Continuation.enter, and if it is unmounted it
//     begins where it yielded or was preempted. Anything else is a torn read, and a fault.

const (
	// maxStackCopy is far above the 1 MB that a thread's stack has by default.
	maxStackCopy = 32 << 20
	// maxKeptKeys bounds, in bytes, the keys of the stacks that a VM remembers. It allows about a million frames.
	maxKeptKeys = 8 << 20
)

// A Trace is a stack, with the frames that Java's own stack traces show. Equal stacks
// of one VM are the same Trace, unless there have been very many.
type Trace struct {
	Stack events.Stack
	// Hash is equal for equal stacks.
	Hash uint64

	// The rest is what the hidden frames tell.

	// InDowncall says that the innermost frame has called a foreign function.
	InDowncall bool
	// UnderNativeCall says that native code, or the JVM, has called one of the frames.
	UnderNativeCall bool
	// isTask says that the outermost frame is a continuation's first, and yields that the innermost unmounts it.
	isTask, yields bool
}

// A Task says where the frames of a virtual thread are.
type Task struct {
	Continuation Ref
	// Tail is the first of the chunks with its frozen frames.
	Tail Ref
}

// UnmountedTrace returns the stack of a virtual thread that is not mounted, or nil after a
// fault. isEntering says that it waits to enter a monitor, which it therefore does not hold.
func (r *Reader) UnmountedTrace(task Task, isEntering bool) *Trace {
	r.walked = r.walked[:0]
	preempted := r.walkChunks(task.Tail, enteringIf(isEntering))
	trace := r.trace()
	if trace != nil && (!trace.isTask || (!trace.yields && !preempted)) {
		r.Failf("the frozen frames are not those of a whole stack")
		return nil
	}
	return trace
}

// AnchoredTrace returns the stack of a thread that stays outside Java code, or nil after a
// fault. For a carrier that is the stack of its task, whose frozen frames are part of it.
func (r *Reader) AnchoredTrace(t Thread, task Task) *Trace {
	start := t.Anchor.SP - wordSize
	if !t.stack.contains(start) || t.stack.end-start > maxStackCopy {
		r.Failf("thread %d has no Java frame to start from", t.TID)
	}
	w := walker{Reader: r, start: start, data: r.bytes(start, int(t.stack.end-start))}
	w.resume(t.Anchor)
	return w.finish(task, enteringIf(t.Entering != 0))
}

func enteringIf(isEntering bool) frameMarks {
	if isEntering {
		return entering
	}
	return 0
}

// finish walks a thread's stack from the current frame. It must be that of task, unless that is zero.
func (w *walker) finish(task Task, marks frameMarks) *Trace {
	w.walked = w.walked[:0]
	end := w.walk(marks)
	if end == atReturnBarrier {
		w.walkChunks(task.Tail, 0)
	}
	trace := w.trace()
	if isTask := task.Continuation != 0; trace != nil && (trace.isTask != isTask || (end == atThreadStart) == isTask) {
		w.Failf("the frames are not those of a whole stack")
		return nil
	}
	return trace
}

// trace returns the stack of the frames that have been walked. It decodes each sequence of frames once.
func (r *Reader) trace() *Trace {
	if !r.OK() {
		return nil
	}
	r.key = r.key[:0]
	for _, f := range r.walked {
		r.key = binary.LittleEndian.AppendUint64(r.key, f.pc^uint64(f.marks)<<56)
		if f.method != 0 {
			r.key = binary.LittleEndian.AppendUint64(r.key, f.method^uint64(f.monitors)<<48)
		}
	}
	if trace, ok := r.traceByKey.Find(r.key); ok {
		return trace
	}
	trace := new(Trace)
	for i, f := range r.walked {
		r.addFrame(trace, f, i == 0)
	}
	if !r.OK() {
		return nil
	}
	// A frame lists a monitor from when it begins to wait for it.
	if len(trace.Stack) > 0 && r.walked[0].marks&entering != 0 {
		trace.Stack[0].Monitors = max(trace.Stack[0].Monitors-1, 0)
	}
	trace = r.traces.intern(trace)
	r.makeRoom(len(r.key) + len(trace.Stack)*int(unsafe.Sizeof(events.Frame{})))
	r.traceByKey.Add(string(r.key), trace)
	return trace
}

// addFrame appends the calls that a frame stands for, and notes what the hidden ones tell.
func (r *Reader) addFrame(trace *Trace, f physicalFrame, isInnermost bool) {
	trace.UnderNativeCall = trace.UnderNativeCall || f.marks&calledFromNative != 0
	var calls []call
	if f.method != 0 {
		calls = r.interpretedCall(f)
	} else if c := r.codeAt(f.pc); c != nil {
		calls = r.compiledCalls(c, f)
		trace.InDowncall = trace.InDowncall || (isInnermost && c.role == downcallStub)
	}
	// One physical frame can stand for many inlined calls, so the walk's own bound is not enough.
	if len(trace.Stack)+len(calls) > maxFrames {
		r.Failf("the stack has over %d frames", maxFrames)
	}
	for _, c := range calls {
		if !r.OK() {
			return
		}
		trace.isTask = c.method.function == continuationClass+".enter"
		trace.yields = trace.yields || (isInnermost && c.method.function == continuationClass+".yield0")
		if !c.method.isHidden {
			trace.Stack = append(trace.Stack, r.frameOf(c))
		}
	}
}

func (r *Reader) interpretedCall(f physicalFrame) []call {
	m := r.methodAt(f.method)
	switch {
	case m == nil:
		return nil
	case !m.isNative && !m.bytecode.contains(f.pc):
		r.Failf("a frame of %s is outside its bytecode", m.function)
		return nil
	case f.marks&interrupted != 0: // The interpreter has the true place in a register.
		return []call{{method: m, index: unknownIndex, monitors: int(f.monitors)}}
	default:
		return []call{{method: m, index: int(f.pc - m.bytecode.start), monitors: int(f.monitors)}}
	}
}

func (r *Reader) compiledCalls(c *code, f physicalFrame) []call {
	switch {
	case c.method == nil || c.calls != nil:
		return c.calls
	case f.marks&interrupted != 0: // The JVM has not recorded which calls are inlined here.
		return []call{{method: c.method, index: unknownIndex}}
	default:
		r.Failf("no call in %s returns to %#x", c.method.function, f.pc)
		return nil
	}
}

var hashSeed = maphash.MakeSeed()

// A traceSet keeps one of each stack for all readers of a VM. Code that is compiled anew,
// or differently, has other addresses but gives equal stacks.
type traceSet struct {
	mu     sync.Mutex
	traces snapshot.Stacks[*Trace]
	key    []byte
}

func (s *traceSet) intern(trace *Trace) *Trace {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = s.key[:0]
	for _, fact := range []bool{trace.InDowncall, trace.UnderNativeCall, trace.isTask, trace.yields} {
		s.key = strconv.AppendBool(s.key, fact)
	}
	s.key = snapshot.AppendFrames(s.key, trace.Stack)
	s.traces.MaxBytes = maxKeptKeys
	return s.traces.Intern(s.key, func(key string) *Trace {
		trace.Hash = maphash.String(hashSeed, key)
		trace.Stack = slices.Clone(trace.Stack) // The copy has no spare capacity.
		return trace
	})
}
