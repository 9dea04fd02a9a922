package proc

// sampledRegisters selects X28, in which Go keeps the goroutine, FP, LR, SP and PC. A
// sample holds them in that order, which is that of their PERF_REG_ARM64 numbers.
const sampledRegisters = 1<<28 | 1<<29 | 1<<30 | 1<<31 | 1<<32

func (s *Sample) registers() []*uint64 { return []*uint64{&s.G, &s.FP, &s.LR, &s.SP, &s.PC} }

var archSyscalls map[int]syscallInfo

// isStoppedInSyscall reports whether a thread that the kernel names no call for
// was in one when it was stopped. It is then at the call's instruction, to make
// it anew, or just past it.
func (p *Process) isStoppedInSyscall(pc uint64) bool {
	const svc = "\x01\x00\x00\xd4"
	var code [2 * len(svc)]byte
	_, err := p.ReadAt(code[:], int64(pc)-int64(len(svc)))
	return err == nil && (string(code[:len(svc)]) == svc || string(code[len(svc):]) == svc)
}
