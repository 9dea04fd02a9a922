package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

func init() { scenarios["saved"] = saved }

// These are reachable, so their waiters have not leaked.
var (
	savedMutex   sync.Mutex
	savedRW      sync.RWMutex
	savedGroup   sync.WaitGroup
	savedChannel = make(chan int)
)

// saved writes each of the runtime's profiles of goroutines to the folder that is its argument, under names
// such as "goroutine.1" for debug=1, and the address of savedMutex to "mutex". Three tasks are in each
// function below, with that function's name as the label "in". Only those in savedSend have leaked.
func saved() {
	savedMutex.Lock()
	savedRW.Lock()
	savedGroup.Add(1)
	const each = 3
	waits := map[string]func(){
		"savedLock": savedLock, "savedRLock": savedRLock, "savedWait": savedWait, "savedSleep": savedSleep,
		"savedReceive": savedReceive, "savedSend": savedSend, "savedRead": savedRead,
	}
	for name, wait := range waits {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("in", name, "odd", `a: "b", c`)))
		for i := 0; i < each; i++ {
			go wait()
		}
	}
	pprof.SetGoroutineLabels(context.Background())
	blocked := regexp.MustCompile(`\[(?:sync|sema|sleep|chan|syscall).*\n(?:.+\n)*?main\.saved[A-Z]`)
	for len(blocked.FindAllString(allStacks(), -1)) < each*len(waits) {
		time.Sleep(time.Millisecond)
	}

	save := func(name string, content []byte) { check(os.WriteFile(filepath.Join(arg(1), name), content, 0o600)) }
	save("mutex", []byte(fmt.Sprintf("%p", &savedMutex)))
	for _, name := range []string{"goroutine", "goroutineleak"} {
		for debug := 0; debug <= 2 && pprof.Lookup(name) != nil; debug++ {
			var content bytes.Buffer
			check(pprof.Lookup(name).WriteTo(&content, debug))
			save(fmt.Sprint(name, ".", debug), content.Bytes())
		}
	}
	ready()
}

func savedLock()    { savedMutex.Lock() }
func savedRLock()   { savedRW.RLock() }
func savedWait()    { savedGroup.Wait() }
func savedSleep()   { time.Sleep(time.Hour) }
func savedReceive() { <-savedChannel }
func savedSend()    { make(chan int) <- 1 }

func savedRead() {
	var pipe [2]int
	check(syscall.Pipe(pipe[:]))
	must(syscall.Read(pipe[0], make([]byte, 1)))
}
