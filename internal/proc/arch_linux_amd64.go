package proc

import "golang.org/x/sys/unix"

// sampledRegisters selects BP, SP, IP and R14, in which Go keeps the goroutine. A
// sample holds them in that order, which is that of their PERF_REG_X86 numbers.
const sampledRegisters = 1<<6 | 1<<7 | 1<<8 | 1<<22

func (s *Sample) registers() []*uint64 { return []*uint64{&s.FP, &s.SP, &s.PC, &s.G} }

// archSyscalls holds the calls that newer architectures do without.
var archSyscalls = map[int]syscallInfo{
	unix.SYS_ACCESS:     {"access", onPath},
	unix.SYS_CREAT:      {"creat", onPath},
	unix.SYS_EPOLL_WAIT: {"epoll_wait", onFile},
	unix.SYS_GETDENTS:   {"getdents", onFile},
	unix.SYS_LSTAT:      {"lstat", onPath},
	unix.SYS_MKDIR:      {"mkdir", onPath},
	unix.SYS_OPEN:       {"open", onPath},
	unix.SYS_PAUSE:      {"pause", onNothing},
	unix.SYS_POLL:       {"poll", onPoll},
	unix.SYS_READLINK:   {"readlink", onPath},
	unix.SYS_RENAME:     {"rename", onPath},
	unix.SYS_RMDIR:      {"rmdir", onPath},
	unix.SYS_SELECT:     {"select", onNothing},
	unix.SYS_STAT:       {"stat", onPath},
	unix.SYS_UNLINK:     {"unlink", onPath},
	unix.SYS_VFORK:      {"vfork", onNothing},
}

// isStoppedInSyscall is false, since the kernel goes on naming the call of a stopped thread.
func (*Process) isStoppedInSyscall(uint64) bool { return false }
