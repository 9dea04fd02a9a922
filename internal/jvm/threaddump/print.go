package threaddump

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A Carrier is a platform thread in Thread.print that carries a virtual thread,
// or belongs to a ForkJoinPool as the scheduler's do.
type Carrier struct {
	Name string
	// TID is the thread's id in the JVM's own pid namespace.
	TID int
	// Task is the id of the virtual thread that is mounted, or zero.
	Task uint64
	// Trace is that thread's, or nil on JDK 21.
	*Trace
	// Waits is what the JVM says that the task waits for.
	Waits string
}

// A Print takes the output of Thread.print a line at a time. The zero value is ready.
type Print struct {
	Version string
	Threads int
	// Ended says that the last line of the output has been seen.
	Ended    bool
	Carriers []Carrier

	traces  traces
	current Carrier
	// mounted says that the lines are now the virtual thread's, and no longer its carrier's.
	mounted bool
	frames  []byte
}

var (
	versionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^Full thread dump .*\((\d[^ ,)]*)`)
	})
	threadPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^"(.*)" #\d+ \[(\d+)\] `)
	})
)

// PrintTitle begins the output of Thread.print.
const PrintTitle = "Full thread dump "

// Line takes the next line, without its end.
func (p *Print) Line(line []byte) {
	text := bytes.TrimSpace(line)
	if frame, ok := bytes.CutPrefix(text, []byte("at ")); ok {
		if !p.mounted {
			p.traces.learn(frame)
		} else if len(p.frames) < maxStackText {
			p.frames = append(append(p.frames, frame...), '\n')
		}
		return
	}
	switch {
	case len(text) == 0:
	case text[0] == '"':
		p.Flush()
		p.Threads++
		p.current.Name = string(text) // It is parsed only if the thread turns out to be a carrier.
	case bytes.HasPrefix(text, []byte("JNI global ref")):
		p.Flush()
		p.Ended = true
	case bytes.HasPrefix(text, []byte(PrintTitle)):
		if match := versionPattern().FindSubmatch(text); match != nil {
			p.Version = string(match[1])
		}
	case bytes.HasPrefix(text, []byte("Carrying virtual thread #")):
		p.current.Task, _ = strconv.ParseUint(string(text[bytes.IndexByte(text, '#')+1:]), 10, 64)
	case bytes.HasPrefix(text, []byte("Mounted virtual thread ")):
		p.mounted = true
	case p.mounted && isWaitLine(text) && p.current.Waits == "":
		p.current.Waits = strings.Join(strings.Fields(string(text[2:])), " ")
	}
}

// Flush ends the current thread, as the end of the text does.
func (p *Print) Flush() {
	c := p.current
	if p.mounted {
		c.Trace = p.traces.get(p.frames, splitLines)
	}
	p.current, p.mounted, p.frames = Carrier{}, false, p.frames[:0]
	if c.Task == 0 && !strings.HasPrefix(c.Name, `"`+PoolPrefix) {
		return
	}
	match := threadPattern().FindStringSubmatch(c.Name)
	if match == nil && c.Task == 0 {
		return
	}
	if match != nil {
		c.Name = match[1]
		c.TID, _ = strconv.Atoi(match[2])
	}
	p.Carriers = append(p.Carriers, c)
}

// PoolPrefix begins the names of the scheduler's threads, and of any other
// ForkJoinPool's but the common one.
const PoolPrefix = "ForkJoinPool-"

// Pool returns "ForkJoinPool-1" for "ForkJoinPool-1-worker-7". It is empty for any other
// thread, such as "ForkJoinPool-1-delayScheduler", which carries nothing.
func Pool(name string) string {
	pool, _, isWorker := strings.Cut(name, "-worker-")
	if !isWorker || !strings.HasPrefix(pool, PoolPrefix) {
		return ""
	}
	return pool
}

// Scheduler returns the pool that a virtual thread is mounted in, or "".
func (p *Print) Scheduler() string {
	for _, c := range p.Carriers {
		if c.Task != 0 {
			return Pool(c.Name)
		}
	}
	return ""
}
