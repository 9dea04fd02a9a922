//go:build agent && go1.27

package main

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/events"
)

// With -tags agent the target watches itself.
func init() {
	var a agent.Agent
	a.RegisterFlags(flag.CommandLine)
	eventFile := flag.String("events", os.DevNull, "write the agent's events to this file, as JSON")
	sandbox := flag.Bool("sandbox", false, "forbid process_vm_readv")

	preparations = append(preparations, func() {
		if *sandbox {
			forbidReadingMemory()
		}
		out := json.NewEncoder(must(os.Create(*eventFile)))
		sub := a.Subscribe(events.Filter{})
		ctx, cancel := context.WithCancel(context.Background())
		done := make(chan struct{})
		go func() {
			defer sub.Close()
			check(a.Run(ctx))
		}()
		go func() {
			defer close(done)
			for e := range sub.Events() {
				check(out.Encode(e))
			}
		}()
		beforeExit = func() {
			cancel()
			<-done
		}
	})
}

// forbidReadingMemory installs a seccomp filter on every thread, as a strict sandbox does.
func forbidReadingMemory() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // This loads the call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := syscall.Syscall(
		unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		check(errno)
	}
}
