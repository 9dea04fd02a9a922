// Locks takes locks in ways that are hard to record, says which task should then hold or await which, and waits.
// Its first line is "ready", and the facts as LOCK:ROLE:TASK, joined by commas.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

var (
	contended, handedOver, tried, busy sync.Mutex
	rw, readersLeft                    sync.RWMutex

	facts = make(chan string, 100)
)

// expect states a fact about the calling task.
func expect[Lock sync.Mutex | sync.RWMutex](l *Lock, role string) {
	stack := make([]byte, 64)
	facts <- fmt.Sprintf("%p:%s:%s", l, role, strings.Fields(string(stack[:runtime.Stack(stack, false)]))[1])
}

// park starts a task, and returns once it is in a state that no other task is in.
func park(state string, task func()) {
	go task()
	for all := make([]byte, 1<<16); !strings.Contains(string(all[:runtime.Stack(all, true)]), "["+state+"]"); {
		time.Sleep(time.Millisecond)
	}
}

func main() {
	// All of these end up free. Holding busy for a millisecond takes it through its starvation mode.
	var tasks sync.WaitGroup
	handedOver.Lock()
	tasks.Go(handedOver.Unlock)
	readersLeft.RLock()
	tasks.Go(readersLeft.RUnlock)
	for range 8 {
		tasks.Go(func() {
			for range 10 {
				busy.Lock()
				time.Sleep(time.Millisecond)
				busy.Unlock()
				readersLeft.RLock()
				readersLeft.RUnlock()
				readersLeft.Lock()
				readersLeft.Unlock()
			}
		})
	}
	tasks.Wait()

	tried.TryLock()
	expect(&tried, "holds")
	contended.Lock()
	expect(&contended, "holds")
	park("sync.Mutex.Lock", func() {
		expect(&contended, "awaits-holder")
		contended.Lock()
	})
	rw.RLock()
	expect(&rw, "reads")
	rw.TryRLock()
	expect(&rw, "reads")
	park("sync.RWMutex.Lock", func() {
		expect(&rw, "holds")
		expect(&rw, "awaits-readers")
		rw.Lock()
	})
	park("sync.RWMutex.RLock", func() {
		expect(&rw, "awaits-holder")
		rw.RLock()
	})

	close(facts)
	var all []string
	for fact := range facts {
		all = append(all, fact)
	}
	fmt.Println("ready", strings.Join(all, ","))
	_, _ = io.Copy(io.Discard, os.Stdin)
}
