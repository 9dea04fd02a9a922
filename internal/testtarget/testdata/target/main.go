// Command target is a process whose right diagnosis is known.
//
//	target SCENARIO [ARG...]
//
// It prints "ready" and the scenario's details once it is set up, and exits
// when stdin closes. Each line on stdin is a command:
//
//   - "stack" prints runtime.Stack of all goroutines, and then "end".
//   - "control" starts a task that stays pinned in control, and prints "done".
//   - An empty line runs the scenario's next step, if it has steps, and prints "done".
//
// It must build with Go 1.20, in which a loop's closures share its variable.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A scenario sets itself up, calls ready, and returns.
var scenarios = map[string]func(){
	"after-crowd":  afterCrowd,
	"blockers":     blockers,
	"brief":        brief,
	"callback":     callback,
	"children":     children,
	"churn":        churn,
	"compute":      compute,
	"deep":         deep,
	"exhaust":      exhaust,
	"fifo-leak":    fifoLeak,
	"foreign":      foreign,
	"hostile":      hostile,
	"idle":         func() { ready() },
	"limit":        limit,
	"mixed":        mixed,
	"mixed-steady": mixedSteady,
	"periodic":     periodic,
	"pinned":       pinned,
	"raw":          raw,
	"replace":      replace,
	"residue":      residue,
	"rounds":       rounds,
	"semaphore":    semaphore,
	"short":        short,
	"split":        split,
	"stacks":       stacks,
	"wedged":       wedged,

	// The scenarios above start these as their children.
	"announce-wedged": announceWedged,
	"hold-locks":      holdLocks,
}

// A build with more files adds to these.
var (
	preparations = []func(){allowReaders, startNoise}
	beforeExit   = func() {}
)

// A scenario that has steps sets this.
var step = func() {}

func main() {
	flag.Parse()
	scenario, ok := scenarios[flag.Arg(0)]
	if !ok {
		fmt.Fprintln(os.Stderr, "usage: target SCENARIO [ARG...]")
		os.Exit(2)
	}
	for _, prepare := range preparations {
		prepare()
	}
	scenario()
	serveStdin()
	beforeExit()
}

// allowReaders lets the user's other processes read this one under Yama, which
// otherwise admits only ancestors. Without Yama the call fails, harmlessly.
func allowReaders() {
	const anyProcess = ^uintptr(0) // PR_SET_PTRACER_ANY
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PTRACER, anyProcess, 0)
}

// serveStdin waits in the network poller, because a blocking read would add a
// pin to every scenario.
func serveStdin() {
	check(syscall.SetNonblock(syscall.Stdin, true))
	lines := bufio.NewScanner(os.NewFile(uintptr(syscall.Stdin), "stdin"))
	for lines.Scan() {
		switch lines.Text() {
		case "stack":
			fmt.Printf("%send\n", allStacks())
		case "control":
			go control()
			fmt.Println("done")
		case "":
			step()
			fmt.Println("done")
		}
	}
}

func ready(details ...string) {
	fmt.Println(strings.Join(append([]string{"ready"}, details...), " "))
}

// arg returns the scenario's nth argument, counting from 1.
func arg(n int) string {
	if n >= flag.NArg() {
		check(fmt.Errorf("%s needs argument %d", flag.Arg(0), n))
	}
	return flag.Arg(n)
}

func intArg(n int) int { return must(strconv.Atoi(arg(n))) }

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "target:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
