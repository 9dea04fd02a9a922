package gobinary

// A Frame is one call on a stack, as the machine has it: inlined calls share a frame.
type Frame struct {
	// PC is within the call that the frame is in. If Exact is set it is the next instruction to run.
	PC    uint64
	Exact bool
	// SP is the stack pointer, and EntrySP what that was at the function's first instruction.
	SP, EntrySP uint64
}

// AppendFrames appends the frames of a stack, innermost first. pcs is what [Unwinder.Unwind] returned for from.
func (u *Unwinder) AppendFrames(frames []Frame, from Origin, pcs []uint64) []Frame {
	sp, exact := from.SP, from.Exact
	for i, pc := range pcs {
		s := u.stepAt(pc)
		frame := Frame{PC: pc, Exact: exact, SP: sp, EntrySP: sp + uint64(s.frameSize)}
		frames = append(frames, frame)

		sp, exact = frame.EntrySP, s.injected
		switch {
		case !hasLinkRegister:
			sp += wordSize
		case s.injected:
			sp += 2 * wordSize
		case i == 0 && s.frameSize == 0 && from.LR == 0 && from.OuterSP > from.SP:
			sp = from.OuterSP
		}
	}
	return frames
}
