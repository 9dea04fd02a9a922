package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

func init() {
	scenarios["every-wait"] = everyWait
	scenarios["wait-crowd"] = waitCrowd
	scenarios["lock-crowd"] = lockCrowd
	scenarios["turning"] = turning
}

type parcel struct{ _ [3]int }

// everyWait has a goroutine in each kind of wait. Its labels are the program's own record of that: "case"
// names it, and "object" has the address of what it waits for. Each step shrinks all their stacks.
func everyWait() {
	startChannelWaits()
	startSyncWaits()
	details := append(startNetworkWaits(), startConnectWait()...)
	startWait("sleep", "", func() { time.Sleep(time.Hour) })
	step = runtime.GC
	ready(details...)
}

// startWait returns once a new goroutine is parked in wait, on a stack that is far too large.
func startWait(name, object string, wait func()) {
	go pprof.Do(context.Background(), pprof.Labels("case", name, "object", object), func(context.Context) {
		useStack(1000)
		var local [4]int
		waitBelow(&local, wait)
	})
	poll(func() bool { return !isAnyOtherBusy() })
}

// isAnyOtherBusy reports whether a goroutine is in a system call, from which it may yet go on to its wait.
func isAnyOtherBusy() bool {
	stacks := allStacks()
	return strings.Contains(stacks, " [syscall") || strings.Contains(stacks, " [runnable")
}

//go:noinline
func useStack(depth int) int {
	var padding [64]int
	if depth > 0 {
		padding[depth%64] = useStack(depth - 1)
	}
	return padding[depth%7]
}

// waitBelow keeps a pointer into its own stack, which the runtime rewrites when it moves that.
//
//go:noinline
func waitBelow(local *[4]int, wait func()) {
	wait()
	local[0]++
}

func addressOf(pointer any) string { return fmt.Sprintf("%p", pointer) }

func startChannelWaits() {
	unbuffered, empty, full := make(chan int), make(chan *parcel, 5), make(chan parcel, 2)
	full <- parcel{}
	full <- parcel{}
	done, both := make(chan struct{}), make(chan string)
	var none chan int

	startWait("receive", addressOf(unbuffered), func() { <-unbuffered })
	startWait("receive buffered", addressOf(empty), func() { <-empty })
	startWait("send", addressOf(full), func() { full <- parcel{} })
	startWait("receive nil", "", func() { <-none })
	startWait("send nil", "", func() { none <- 1 })
	startWait("select nothing", "", func() { select {} })
	startWait("select receives", "", func() {
		select {
		case <-empty:
		case <-done:
		case <-none:
		}
	})
	startWait("select send", addressOf(full), func() {
		select {
		case full <- parcel{}:
		case <-done:
		}
	})
	startWait("select both ways", addressOf(both), func() {
		select {
		case both <- "":
		case <-both:
		}
	})
	startWait("select many", "", func() {
		cases := make([]reflect.SelectCase, 100)
		for i := range cases {
			cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(make(chan bool))}
		}
		reflect.Select(cases)
	})
	startWait("locked receive", addressOf(unbuffered), func() {
		runtime.LockOSThread()
		<-unbuffered
	})
}

func startSyncWaits() {
	// The locks are fields, so that their addresses are not those of allocations.
	s := new(struct {
		_       int
		mutex   sync.Mutex
		rw      sync.RWMutex
		pending sync.WaitGroup
	})
	s.mutex.Lock()
	startWait("mutex", addressOf(&s.mutex), func() { s.mutex.Lock() })
	startWait("locked mutex", addressOf(&s.mutex), func() {
		runtime.LockOSThread()
		sync.Locker(&s.mutex).Lock()
	})

	s.rw.RLock()
	s.rw.RLock()
	startWait("writer", addressOf(&s.rw), func() { s.rw.Lock() })
	startWait("second writer", addressOf(&s.rw), func() { s.rw.Lock() })
	startWait("reader", addressOf(&s.rw), func() { s.rw.RLock() })

	s.pending.Add(3)
	startWait("group", addressOf(&s.pending), s.pending.Wait)

	cond := sync.NewCond(new(sync.Mutex))
	startWait("cond", addressOf(cond), func() {
		cond.L.Lock()
		cond.Wait()
	})
}

// startNetworkWaits returns the addresses of both ends of a connection, and the name of a pipe.
func startNetworkWaits() (details []string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	client := must(net.Dial("tcp", listener.Addr().String()))
	server := must(listener.Accept())
	startWait("accept", "", func() { must(listener.Accept()) })
	startWait("client", listener.Addr().String(), func() { must(client.Read(make([]byte, 1))) })
	startWait("server", "", func() { must(server.Read(make([]byte, 1))) })
	startWait("second reader", "", func() { must(server.Read(make([]byte, 1))) })

	out, in, err := os.Pipe()
	check(err)
	startWait("pipe", "", func() {
		must(in.Write(make([]byte, 2<<20)))
		runtime.KeepAlive(out)
	})
	inode := must(in.Stat()).Sys().(*syscall.Stat_t).Ino
	check(must(client.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		details = append(details, fmt.Sprint("client-fd=", fd))
	}))
	return append(details,
		"server=" + listener.Addr().String(), "client=" + client.LocalAddr().String(), fmt.Sprintf("pipe=pipe:[%d]", inode),
	)
}

// startConnectWait dials a listener whose queue is full, and returns the addresses of both ends.
func startConnectWait() (details []string) {
	deaf, bound := fullListener().String(), make(chan net.Addr, 1)
	bind := func(fd uintptr) { bound <- bindToLoopback(int(fd)) }
	dialer := net.Dialer{Control: func(_, _ string, conn syscall.RawConn) error { return conn.Control(bind) }}
	startWait("connect", deaf, func() { _, _ = dialer.Dial("tcp", deaf) }) // The kernel gives up after two minutes.
	return []string{"deaf=" + deaf, "dialer=" + (<-bound).String()}
}

// fullListener returns the address of a listener that has no room for another connection.
func fullListener() net.Addr {
	fd := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	address := bindToLoopback(fd)
	check(syscall.Listen(fd, 0))
	only := must(net.Dial("tcp", address.String()))
	time.AfterFunc(time.Hour, func() { only.Close() })
	return address
}

func bindToLoopback(fd int) net.Addr {
	check(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: must(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port}
}

// wait-crowd N CHANNELS has N goroutines that receive from that many channels.
// The detail "sum" adds up the addresses that they wait for.
func waitCrowd() {
	channels := make([]chan int, intArg(2))
	for i := range channels {
		channels[i] = make(chan int)
	}
	var started sync.WaitGroup
	var sum uintptr
	for i, n := 0, intArg(1); i < n; i++ {
		channel := channels[i%len(channels)]
		sum += reflect.ValueOf(channel).Pointer()
		started.Add(1)
		go receiveInCrowd(&started, channel)
	}
	started.Wait()
	ready(fmt.Sprint("sum=", sum))
}

func receiveInCrowd(started *sync.WaitGroup, channel chan int) {
	started.Done()
	<-channel
}

// lock-crowd N has N goroutines that each wait for a mutex of their own.
func lockCrowd() {
	locks := make([]sync.Mutex, intArg(1))
	for i := range locks {
		locks[i].Lock()
		go locks[i].Lock()
	}
	ready()
}

// turning has goroutines that come back to one wait 256 times in each step, which leaves the runtime's
// count of their turns as it was. They are named as in every-wait. The one named "plain" makes
// a single turn, and "still" never runs.
func turning() {
	var mutex sync.Mutex
	mutex.Lock()
	counted, plain := make(chan struct{}), make(chan struct{})
	startWait("mutex", "", func() {
		for {
			mutex.Lock()
		}
	})
	startWait("counter", "", func() {
		for turns := 0; turns >= 0; turns++ {
			<-counted
		}
	})
	startWait("plain", "", func() {
		for range plain {
		}
	})
	startWait("still", "", park)
	step = func() {
		plain <- struct{}{}
		for i := 0; i < 256; i++ {
			mutex.Unlock()
			counted <- struct{}{}
			for isAnyOtherBusy() {
				runtime.Gosched()
			}
		}
	}
	ready()
}
