package main

import (
	"context"
	"flag"
	"io"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

func init() { scenarios["leak-cases"] = leakCases }

// sleepers has "NAME=ID" for each task that sleepIn has started.
var sleepers []string

// leakCases starts tasks whose names begin with "leak" if they can never wake, and with "decoy" if they can.
// With the argument "busy" another task computes. A step has the runtime look for leaks, if it can.
func leakCases() {
	// All of a running task's stack counts as live, so this one gets a stack that no case has used.
	compute := make(chan struct{})
	go func() {
		for <-compute; ; {
		}
	}()
	keptAlive["compute"] = compute
	for _, start := range leakStarters {
		start()
	}
	debug.FreeOSMemory() // Garbage is gone, and the runtime's background work is done.
	if flag.Arg(1) == "busy" {
		close(compute)
	}
	step = func() {
		if profile := pprof.Lookup("goroutineleak"); profile != nil {
			check(profile.WriteTo(io.Discard, 1))
		}
	}
	ready(sleepers...)
}

var leakStarters = []func(){leakOnChannels, leakInSync, decoysInHeap, decoysOnStacks, decoysOfTheRuntime}

// sleepIn runs f on a new task, and returns once that waits.
func sleepIn(name string, f func()) {
	ids := make(chan string, 1)
	go func() {
		id := goroutineID()
		sleepers = append(sleepers, name+"="+id)
		ids <- id
		f()
	}()
	id := <-ids
	poll(func() bool {
		_, stack, _ := strings.Cut(allStacks(), "goroutine "+id+" [")
		stack, _, _ = strings.Cut(stack, "\n\n")
		// The task may be here itself, to start another.
		return !strings.Contains(stack, "main.sleepIn(") && !strings.Contains(stack, "main.goroutineID(") &&
			(strings.HasPrefix(stack, "chan") || strings.HasPrefix(stack, "s")) // as "select", "sync" and "sleep" do
	})
}

// awaited returns a channel on which a new task waits.
//
//go:noinline
func awaited(name string) chan int {
	c := make(chan int)
	sleepIn(name, func() { <-c })
	return c
}

//go:noinline
func leakOnChannels() {
	awaited("leak-receive")
	sleepIn("leak-send", func() { make(chan *int) <- new(int) })
	sleepIn("leak-nil", func() { <-context.Background().Done() })
	sleepIn("leak-select", func() {
		ctx, cancel := context.WithCancel(context.Background())
		_ = cancel
		select {
		case <-ctx.Done():
		case make(chan int) <- 1:
		}
	})
	sleepIn("leak-select-nil", func() {
		var a, b chan int
		select {
		case <-a:
		case <-b:
		}
	})
	first, second := awaited("leak-behind-leak"), make(chan int)
	sleepIn("leak-before-leak", func() { first <- <-second })

	// The frame that once had this channel lives on, but does not use it again.
	sleepIn("decoy-forgetful", func() {
		runtime.KeepAlive(awaited("leak-dead-variable"))
		time.Sleep(forever)
	})
}

// A paddedLock is too large to share the block of the allocator for tiny objects.
type paddedLock struct {
	sync.RWMutex
	mutex sync.Mutex
	group sync.WaitGroup
}

//go:noinline
func leakInSync() {
	l := new(paddedLock)
	l.mutex.Lock()
	l.RLock()
	l.group.Add(1)
	sleepIn("leak-mutex", l.mutex.Lock)
	sleepIn("leak-writer", l.Lock)
	sleepIn("leak-reader", l.RLock)
	sleepIn("leak-group", l.group.Wait)
	sleepIn("leak-cond", func() {
		cond := sync.NewCond(new(paddedLock))
		cond.L.Lock()
		cond.Wait()
	})
}

type inboxChain struct {
	next  *inboxChain
	inbox chan int
}

// keptAlive is the root of the decoys in the heap.
var keptAlive = map[string]any{}

//go:noinline
func decoysInHeap() {
	sleepIn("decoy-global", park)
	chain := &inboxChain{inbox: awaited("decoy-end-of-list")}
	for i := 0; i < 100_000; i++ {
		chain = &inboxChain{next: chain}
	}
	large := make([]chan int, 100_000)
	large[len(large)-1] = awaited("decoy-large-object")
	buffer := make(chan chan int, 1)
	buffer <- awaited("decoy-in-buffer")
	l := new(paddedLock)
	l.group.Add(1)
	sleepIn("decoy-interior", l.group.Wait)
	one := make(chan int)
	sleepIn("decoy-one-case", func() {
		select {
		case <-make(chan int):
		case <-one:
		}
	})
	keptAlive["all"] = []any{chain, large[:1], buffer, &l.mutex, one}

	many := make([]reflect.SelectCase, 100)
	for i := range many {
		many[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(make(chan int))}
	}
	keptAlive["last case"] = many[len(many)-1].Chan
	sleepIn("decoy-many-cases", func() { reflect.Select(many) })
}

//go:noinline
func closeLater(link *inboxChain) {
	time.Sleep(forever)
	close(link.inbox)
}

//go:noinline
func decoysOnStacks() {
	sleepIn("decoy-sleeper", func() { closeLater(&inboxChain{inbox: awaited("decoy-stack-object")}) })
	sleepIn("decoy-waker", func() {
		c := awaited("decoy-behind-waiter")
		park()
		close(c)
	})
	sleepIn("decoy-deferrer", func() {
		c := awaited("decoy-open-defer")
		defer func() { close(c) }()
		park()
	})
	sleepIn("decoy-loop-deferrer", func() {
		for _, name := range []string{"decoy-first-defer", "decoy-second-defer"} {
			c := awaited(name)
			defer func() { close(c) }()
		}
		park()
	})
	sleepIn("decoy-panicker", func() {
		defer func() { park(); close(recover().(chan int)) }()
		panic(awaited("decoy-panic-value"))
	})
	sleepIn("decoy-sender", func() {
		outer := make(chan chan int)
		keptAlive["outer"] = outer
		outer <- awaited("decoy-being-sent")
	})
	sleepIn("decoy-reflector", func() {
		var later func(chan int)
		body := func(args []reflect.Value) []reflect.Value { park(); args[0].Close(); return nil }
		reflect.ValueOf(&later).Elem().Set(reflect.MakeFunc(reflect.TypeOf(later), body))
		later(awaited("decoy-reflected"))
	})
	sleepIn("decoy-reader", func() {
		c := awaited("decoy-behind-system-call")
		readEmptyPipe()
		close(c)
	})
}

//go:noinline
func decoysOfTheRuntime() {
	sleepIn("decoy-timer", func() { <-time.After(forever) })
	c := awaited("decoy-timer-func")
	time.AfterFunc(forever, func() { close(c) })
	sleepIn("decoy-signal", func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR2)
		<-signals
	})
	owner, finalized := new(inboxChain), awaited("decoy-finalizer")
	runtime.SetFinalizer(owner, func(*inboxChain) { close(finalized) })
	keptAlive["finalizer"] = owner
}
