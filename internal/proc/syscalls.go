//go:build linux

package proc

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// A syscallInfo names a system call and says where to find what it waits on.
type syscallInfo struct {
	name    string
	subject subject
}

// A subject is the kind of thing that a call's first arguments name.
type subject uint8

const (
	onNothing  subject = iota
	onFile             // a descriptor
	onTwoFiles         // descriptors to copy between: the first two arguments
	onSplice           // likewise: the first and the third
	onPath             // a path
	onPathAt           // a directory's descriptor, and a path from it
	onPoll             // an array of struct pollfd, and its length
	onChild            // a pid
	onChildID          // a type of id, and the id
	onFlock            // a descriptor to lock
	onFcntl            // a descriptor, and a command that may be a lock
)

// lookupSyscall knows the calls that can block for long, and those that Go programs make most.
func lookupSyscall(number int) syscallInfo {
	info, ok := commonSyscalls[number]
	if !ok {
		info, ok = archSyscalls[number]
	}
	if !ok && number >= 0 {
		info.name = "system call " + strconv.Itoa(number)
	}
	return info
}

var commonSyscalls = map[int]syscallInfo{
	unix.SYS_ACCEPT:          {"accept", onFile},
	unix.SYS_ACCEPT4:         {"accept4", onFile},
	unix.SYS_BIND:            {"bind", onNothing},
	unix.SYS_CHDIR:           {"chdir", onPath},
	unix.SYS_CLOCK_GETTIME:   {"clock_gettime", onNothing},
	unix.SYS_CLOCK_NANOSLEEP: {"clock_nanosleep", onNothing},
	unix.SYS_CLONE:           {"clone", onNothing},
	unix.SYS_CLONE3:          {"clone3", onNothing},
	unix.SYS_CLOSE:           {"close", onFile},
	unix.SYS_CONNECT:         {"connect", onFile},
	unix.SYS_COPY_FILE_RANGE: {"copy_file_range", onSplice},
	unix.SYS_EPOLL_CTL:       {"epoll_ctl", onNothing},
	unix.SYS_EPOLL_PWAIT:     {"epoll_pwait", onFile},
	unix.SYS_EPOLL_PWAIT2:    {"epoll_pwait2", onFile},
	unix.SYS_EXECVE:          {"execve", onPath},
	unix.SYS_FACCESSAT:       {"faccessat", onPathAt},
	unix.SYS_FACCESSAT2:      {"faccessat2", onPathAt},
	unix.SYS_FALLOCATE:       {"fallocate", onFile},
	unix.SYS_FCHMOD:          {"fchmod", onFile},
	unix.SYS_FCHMODAT:        {"fchmodat", onPathAt},
	unix.SYS_FCHOWN:          {"fchown", onFile},
	unix.SYS_FCHOWNAT:        {"fchownat", onPathAt},
	unix.SYS_FCNTL:           {"fcntl", onFcntl},
	unix.SYS_FDATASYNC:       {"fdatasync", onFile},
	unix.SYS_FLOCK:           {"flock", onFlock},
	unix.SYS_FSTAT:           {"fstat", onFile},
	unix.SYS_FSTATFS:         {"fstatfs", onFile},
	unix.SYS_FSYNC:           {"fsync", onFile},
	unix.SYS_FTRUNCATE:       {"ftruncate", onFile},
	unix.SYS_FUTEX:           {"futex", onNothing},
	unix.SYS_FUTEX_WAITV:     {"futex_waitv", onNothing},
	unix.SYS_GETDENTS64:      {"getdents64", onFile},
	unix.SYS_GETPEERNAME:     {"getpeername", onNothing},
	unix.SYS_GETPID:          {"getpid", onNothing},
	unix.SYS_GETRANDOM:       {"getrandom", onNothing},
	unix.SYS_GETSOCKNAME:     {"getsockname", onNothing},
	unix.SYS_GETSOCKOPT:      {"getsockopt", onNothing},
	unix.SYS_GETTID:          {"gettid", onNothing},
	unix.SYS_GETXATTR:        {"getxattr", onPath},
	unix.SYS_IOCTL:           {"ioctl", onFile},
	unix.SYS_IO_GETEVENTS:    {"io_getevents", onNothing},
	unix.SYS_IO_URING_ENTER:  {"io_uring_enter", onFile},
	unix.SYS_LGETXATTR:       {"lgetxattr", onPath},
	unix.SYS_LINKAT:          {"linkat", onPathAt},
	unix.SYS_LISTXATTR:       {"listxattr", onPath},
	unix.SYS_LSEEK:           {"lseek", onFile},
	unix.SYS_MADVISE:         {"madvise", onNothing},
	unix.SYS_MKDIRAT:         {"mkdirat", onPathAt},
	unix.SYS_MKNODAT:         {"mknodat", onPathAt},
	unix.SYS_MLOCK:           {"mlock", onNothing},
	unix.SYS_MMAP:            {"mmap", onNothing},
	unix.SYS_MOUNT:           {"mount", onPath},
	unix.SYS_MPROTECT:        {"mprotect", onNothing},
	unix.SYS_MQ_TIMEDRECEIVE: {"mq_timedreceive", onNothing},
	unix.SYS_MQ_TIMEDSEND:    {"mq_timedsend", onNothing},
	unix.SYS_MSGRCV:          {"msgrcv", onNothing},
	unix.SYS_MSGSND:          {"msgsnd", onNothing},
	unix.SYS_MSYNC:           {"msync", onNothing},
	unix.SYS_MUNMAP:          {"munmap", onNothing},
	unix.SYS_NANOSLEEP:       {"nanosleep", onNothing},
	unix.SYS_NEWFSTATAT:      {"newfstatat", onPathAt},
	unix.SYS_OPENAT:          {"openat", onPathAt},
	unix.SYS_OPENAT2:         {"openat2", onPathAt},
	unix.SYS_PIPE2:           {"pipe2", onNothing},
	unix.SYS_PPOLL:           {"ppoll", onPoll},
	unix.SYS_PREAD64:         {"pread64", onFile},
	unix.SYS_PREADV:          {"preadv", onFile},
	unix.SYS_PREADV2:         {"preadv2", onFile},
	unix.SYS_PSELECT6:        {"pselect6", onNothing},
	unix.SYS_PWRITE64:        {"pwrite64", onFile},
	unix.SYS_PWRITEV:         {"pwritev", onFile},
	unix.SYS_PWRITEV2:        {"pwritev2", onFile},
	unix.SYS_READ:            {"read", onFile},
	unix.SYS_READAHEAD:       {"readahead", onFile},
	unix.SYS_READLINKAT:      {"readlinkat", onPathAt},
	unix.SYS_READV:           {"readv", onFile},
	unix.SYS_RECVFROM:        {"recvfrom", onFile},
	unix.SYS_RECVMMSG:        {"recvmmsg", onFile},
	unix.SYS_RECVMSG:         {"recvmsg", onFile},
	unix.SYS_RENAMEAT:        {"renameat", onPathAt},
	unix.SYS_RENAMEAT2:       {"renameat2", onPathAt},
	unix.SYS_RESTART_SYSCALL: {"restart_syscall", onNothing},
	unix.SYS_RT_SIGPROCMASK:  {"rt_sigprocmask", onNothing},
	unix.SYS_RT_SIGRETURN:    {"rt_sigreturn", onNothing},
	unix.SYS_RT_SIGSUSPEND:   {"rt_sigsuspend", onNothing},
	unix.SYS_RT_SIGTIMEDWAIT: {"rt_sigtimedwait", onNothing},
	unix.SYS_SCHED_YIELD:     {"sched_yield", onNothing},
	unix.SYS_SEMOP:           {"semop", onNothing},
	unix.SYS_SEMTIMEDOP:      {"semtimedop", onNothing},
	unix.SYS_SENDFILE:        {"sendfile", onTwoFiles},
	unix.SYS_SENDMMSG:        {"sendmmsg", onFile},
	unix.SYS_SENDMSG:         {"sendmsg", onFile},
	unix.SYS_SENDTO:          {"sendto", onFile},
	unix.SYS_SETSOCKOPT:      {"setsockopt", onNothing},
	unix.SYS_SETXATTR:        {"setxattr", onPath},
	unix.SYS_SHUTDOWN:        {"shutdown", onNothing},
	unix.SYS_SOCKET:          {"socket", onNothing},
	unix.SYS_SPLICE:          {"splice", onSplice},
	unix.SYS_STATFS:          {"statfs", onPath},
	unix.SYS_STATX:           {"statx", onPathAt},
	unix.SYS_SYNC:            {"sync", onNothing},
	unix.SYS_SYNCFS:          {"syncfs", onFile},
	unix.SYS_SYNC_FILE_RANGE: {"sync_file_range", onFile},
	unix.SYS_TEE:             {"tee", onTwoFiles},
	unix.SYS_TGKILL:          {"tgkill", onNothing},
	unix.SYS_TRUNCATE:        {"truncate", onPath},
	unix.SYS_UMOUNT2:         {"umount2", onPath},
	unix.SYS_UNLINKAT:        {"unlinkat", onPathAt},
	unix.SYS_UTIMENSAT:       {"utimensat", onPathAt},
	unix.SYS_WAIT4:           {"wait4", onChild},
	unix.SYS_WAITID:          {"waitid", onChildID},
	unix.SYS_WRITE:           {"write", onFile},
	unix.SYS_WRITEV:          {"writev", onFile},
}
