package gobinary

// The unwinder: turning a copy of a goroutine's stack into the addresses of its calls.
//
// For each instruction, Go's function table gives the size of the frame at that point. That is all it
// takes to get from a frame to its caller's, as in runtime/traceback.go. From the innermost frame on:
//
//  1. Look up the step for the pc, which is cached. An address that is not Go code ends the walk.
//  2. Find the return address. On amd64 the call has pushed it just above the frame. On arm64 it is in
//     the frame's lowest word, or still in the link register if the function has no frame.
//  3. Move up by the frame's size. Take one from the return address, so that it lies within the call,
//     unless a signal handler faked that call.
//
// The copy may be torn, since the goroutine was not stopped. The test of a sound stack is that the walk
// reaches a function that nothing calls, at exactly the stack pointer that the runtime recorded for the
// goroutine's first frame. Names, lines and inlined calls are looked up later, in location.go.

import "github.com/vtdiag/vtdiag/internal/golang/taskmark"

// MaxDepth bounds the calls of one stack, not counting inlined ones.
const MaxDepth = 20_000

// A step says how to get from an instruction to its caller.
type step struct {
	// frameSize is the distance from the stack pointer to the one before the call, less a return
	// address that the call has pushed. It is negative if the tables do not give one.
	frameSize     int32
	top           bool // nothing called this function
	switchesStack bool
	// injected marks a call that a signal handler faked. Its return address is
	// the interrupted instruction, and not the one after a call.
	injected bool
	// marked says that the frame holds a mark of package task.
	marked bool
}

func newStep(f function, name string, pc uint64) step {
	return step{
		frameSize:     f.value(f.spTable, pc),
		top:           f.flags&flagTopFrame != 0,
		switchesStack: f.flags&flagSPWrite != 0,
		marked:        taskmark.HasMark(name),
		injected:      name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.debugCallV2",
	}
}

// An Origin is the innermost frame of a stack.
type Origin struct {
	PC, SP uint64
	// LR is the link register, or zero. Only a function without a frame needs it.
	LR uint64
	// OuterSP, if set, stands in for an unknown LR. It is the stack pointer of the
	// caller's caller, and the caller is then left out. Nothing is lost by that, since the caller of
	// a system call's stub is a wrapper, which is hidden anyway.
	OuterSP uint64
	// Exact says that PC is the next instruction to run, as in a register, and
	// not an address that a call returns to, as in what the runtime saves.
	Exact bool
}

// An Outcome says how far a stack could be followed.
type Outcome uint8

// The outcomes of unwinding.
const (
	Broken   Outcome = iota // the data are no stack: torn or corrupt
	Complete                // reached the goroutine's first frame
	Cut                     // sound, until the data or MaxDepth ran out
)

// An Unwinder follows stacks with the frame sizes in the function table. Frame
// pointers would lose the caller of a leaf and the frames under a callback from C.
//
// It keeps a cache that needs no lock, so use one for each goroutine.
type Unwinder struct {
	binary *Binary
	steps  map[uint64]step
	// recent is in front of steps, and indexed by the low bits of a pc.
	recent [recentSteps]cachedStep
	pcs    []uint64
	marked []Extent
}

const recentSteps = 256

type cachedStep struct {
	pc   uint64
	step step
}

// NewUnwinder returns an Unwinder for b's stacks.
func (b *Binary) NewUnwinder() *Unwinder {
	return &Unwinder{binary: b, steps: map[uint64]step{}}
}

// Unwind returns an address within each call on a stack, innermost first; they
// are valid until the next call. data is a copy of the stack from the origin's
// SP, and top is the stack pointer of the goroutine's first frame.
func (u *Unwinder) Unwind(from Origin, data []byte, top uint64) ([]uint64, Outcome) {
	u.pcs, u.marked = u.pcs[:0], u.marked[:0]
	pc, lr, offset := from.PC, from.LR, uint64(0)
	if !from.Exact {
		pc--
	}
	word := func(at uint64) uint64 {
		if at+wordSize > uint64(len(data)) {
			return 0
		}
		return order.Uint64(data[at:])
	}
	for len(u.pcs) < MaxDepth {
		s := u.stepAt(pc)
		if s.frameSize < 0 || (s.switchesStack && from.Exact && len(u.pcs) == 0) {
			return u.pcs, Broken
		}
		u.pcs = append(u.pcs, pc)
		if s.top && from.SP+offset == top {
			return u.pcs, Complete
		}

		frame := Extent{offset, offset + uint64(s.frameSize)}
		switch {
		case !hasLinkRegister:
			pc, frame.End = word(frame.End), frame.End+wordSize
		case s.frameSize > 0:
			pc = word(frame.Start)
		case lr == 0 && len(u.pcs) == 1 && from.OuterSP > from.SP:
			pc, frame.End = word(0), from.OuterSP-from.SP
		default:
			pc = lr
		}
		offset, lr = frame.End, 0
		if hasLinkRegister && s.injected {
			// The signal handler has pushed the interrupted function's link register.
			lr, offset = word(offset), offset+2*wordSize
		}
		if s.top || from.SP+offset > top {
			return u.pcs, Broken
		}
		if offset > uint64(len(data)) || (hasLinkRegister && offset+wordSize > uint64(len(data))) {
			break
		}
		if s.marked {
			u.marked = append(u.marked, frame)
		}
		if !s.injected {
			pc--
		}
	}
	return u.pcs, Cut
}

// MarkedFrames returns the frames of the last stack that hold a mark of package
// task, innermost first, as parts of its data.
func (u *Unwinder) MarkedFrames() []Extent { return u.marked }

func (u *Unwinder) stepAt(pc uint64) step {
	recent := &u.recent[pc%recentSteps]
	if recent.pc == pc && pc != 0 {
		return recent.step
	}
	s, ok := u.steps[pc]
	if ok {
		*recent = cachedStep{pc, s}
		return s
	}
	loc := u.binary.locate(pc)
	if loc == nil {
		return step{frameSize: -1}
	}
	if len(u.steps) == maxLocations {
		clear(u.steps)
	}
	u.steps[pc] = loc.step
	return loc.step
}
