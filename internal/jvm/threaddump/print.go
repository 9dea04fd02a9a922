package threaddump

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// PrintTitle begins the output of Thread.print.
const PrintTitle = "Full thread dump "

// A Print takes the output of Thread.print or jstack a line at a time. It also reads the imitations
// that Spring's Actuator and ThreadInfo.toString write. The zero value is ready.
type Print struct {
	version  string
	hasTitle bool
	// isImitation says that the threads were listed through JMX, which writes no last line.
	isImitation bool
	// ended says that the list of threads is over. Only the report of deadlocks can follow.
	ended bool
	// listsLocks says that the threads have their locks of java.util.concurrent, as with -l.
	listsLocks bool

	entries []*entry
	ids     map[uint64]bool
	report  report
	traces  traces
	size    int

	current *entry // nil between threads
	section section
	frames  frameText
	// afterBlank says that the last line was empty.
	afterBlank bool
}

// An entry is a platform thread. For a carrier, all but the name and tid are those of the mounted task.
type entry struct {
	Thread
	// tid is the thread's id in the JVM's own pid namespace, if the dump has it.
	tid int
}

// A section is a part of a thread's lines.
type section int

const (
	inStack        section = iota
	inCarrierStack         // a carrier's own frames, which are of no interest
	inLocks                // the list of its locks of java.util.concurrent
	pastStack
)

var (
	versionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^Full thread dump .*\((\d[^ ,)]*)`)
	})
	hotSpotPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+)\.(\d+)-b\d+`) })
	// The alternatives are those of HotSpot, Spring and ThreadInfo.
	headerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^"(.*?)" (?:` +
			`(?:#(\d+) )?(?:\[(\d+)\] )?(?:daemon )?prio=\d+ (?:os_prio|cpu|tid)=|` +
			`- Thread t@(\d+)|` +
			`(?:daemon )?(?:prio=\d+ )?Id=(\d+) ([A-Z_]+))`)
	})
)

// parseVersion returns the JDK's version from the title. Up to JDK 8 that has HotSpot's
// own instead: "25.91-b14" is JDK 8, update 91.
func parseVersion(title []byte) string {
	match := versionPattern().FindSubmatch(title)
	if match == nil {
		return ""
	}
	switch old := hotSpotPattern().FindSubmatch(match[1]); {
	case old == nil:
		return string(match[1])
	case string(old[1]) == "25":
		return "1.8.0_" + string(old[2])
	default:
		return ""
	}
}

// IsPrintHeader reports whether line is the first of a thread.
func IsPrintHeader(line []byte) bool {
	// These searches spare the pattern nearly all lines of a log.
	mayBe := bytes.Contains(line, []byte(" prio=")) || bytes.Contains(line, []byte(" t@")) ||
		bytes.Contains(line, []byte(" Id="))
	return mayBe && headerPattern().Match(line)
}

// Line takes the next line, without its end. It reports whether that is part of this dump.
func (p *Print) Line(line []byte) bool {
	text := bytes.TrimSpace(line)
	afterBlank := p.afterBlank
	p.afterBlank = len(text) == 0
	switch {
	case len(text) == 0:
		return true
	case bytes.Contains(text, []byte(PrintTitle)):
		return p.title(text)
	case p.reportLine(text), !p.ended && p.listLine(text), p.current != nil && p.threadLine(text):
		p.size += len(text)
		return true
	case afterBlank && p.section == inStack:
		p.section = pastStack // The log goes on, and the frames of its exceptions are not this thread's.
	}
	return false
}

func (p *Print) title(text []byte) bool {
	if p.size > 0 {
		return false
	}
	p.version, p.hasTitle, p.size = parseVersion(text), true, len(text)
	return true
}

// listLine takes a line that begins a thread, or ends the list of them.
func (p *Print) listLine(text []byte) bool {
	if bytes.HasPrefix(text, []byte("JNI global ref")) {
		p.flush()
		p.ended = true
		return true
	}
	if text[0] != '"' {
		return false
	}
	p.flush()
	match := headerPattern().FindStringSubmatch(string(text))
	if match == nil {
		return false // The JVM's own threads have no priority, and run no Java code.
	}
	name, imitatedID := match[1], match[4]+match[5]
	id, _ := strconv.ParseUint(match[2]+imitatedID, 10, 64) // A thread without one is numbered at the end.
	tid, _ := strconv.Atoi(match[3])
	if p.ids[id] {
		p.ended = true // The next dump has begun, without a title.
		return false
	}
	if p.ids == nil {
		p.ids = map[uint64]bool{}
	}
	p.ids[id] = id != 0
	p.isImitation = imitatedID != ""
	p.current = &entry{ID: id, Name: name, State: match[6], tid: tid}
	p.current.awaited.owner = parseOwner(string(text))
	if _, rest, ok := strings.Cut(string(text[len(name):]), " cpu="); ok {
		used, _, _ := strings.Cut(rest, " ")
		p.current.cpuTime, _ = time.ParseDuration(strings.Replace(used, ",", ".", 1)) // Some locales write a comma.
	}
	return true
}

// threadLine takes a line under a thread's header.
func (p *Print) threadLine(text []byte) bool {
	t := p.current
	if frame, ok := bytes.CutPrefix(text, []byte("at ")); ok {
		if p.section == inStack {
			p.traces.learn(frame, t.Virtual)
			p.frames.add(frame)
		}
		return true
	}
	line := string(text)
	if state, ok := strings.CutPrefix(line, "java.lang.Thread.State: "); ok {
		t.State, _, _ = strings.Cut(state, " ")
		return true
	}
	if number, ok := strings.CutPrefix(line, "Carrying virtual thread #"); ok {
		t.ID, _ = strconv.ParseUint(number, 10, 64)
		t.Virtual, t.State, p.section = true, "", inCarrierStack
		return true
	}
	switch {
	case strings.HasPrefix(line, "Mounted virtual thread "):
		p.section = inStack
	case line == "Locked ownable synchronizers:", strings.HasPrefix(line, "Number of locked synchronizers"):
		p.section, p.listsLocks = inLocks, true
	case !strings.HasPrefix(line, "- "):
		return false
	case p.section == inLocks && !t.Virtual:
		t.lockLine(line, noFrame)
		p.size += lockOverhead
	case p.section == inStack:
		if t.lockLine(line, p.frames.depth()) && t.Virtual {
			t.Waits = strings.Join(strings.Fields(line[2:]), " ")
		}
		p.size += lockOverhead
	}
	return true
}

// lockOverhead is about what a lock of a thread takes besides its text, in bytes.
const lockOverhead = 128

// flush ends the current thread.
func (p *Print) flush() {
	if p.current != nil {
		p.current.Trace = p.traces.get(p.frames.text, splitLines)
		p.entries = append(p.entries, p.current)
	}
	p.current, p.section = nil, inStack
	p.frames.reset()
}

// Size returns how many threads have been read, and about how many bytes.
func (p *Print) Size() (threads, bytes int) { return len(p.entries) + len(p.report.steps), p.size }

// IsCutOff reports whether the text had a title, and has not come to its last line.
func (p *Print) IsCutOff() bool { return p.hasTitle && !p.ended && !p.isImitation }

// poolOf returns "ForkJoinPool-1" for "ForkJoinPool-1-worker-7". It is empty for any other
// thread, such as "ForkJoinPool-1-delayScheduler", which carries nothing.
func poolOf(name string) string {
	pool, _, isWorker := strings.Cut(name, "-worker-")
	if !isWorker || !strings.HasPrefix(pool, "ForkJoinPool-") {
		return ""
	}
	return pool
}

// scheduler returns the pool that a virtual thread is mounted in, or "".
func (p *Print) scheduler() string {
	for _, e := range p.entries {
		if e.Virtual {
			return poolOf(e.Name)
		}
	}
	return ""
}
