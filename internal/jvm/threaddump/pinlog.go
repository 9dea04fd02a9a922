package threaddump

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const pinLogNote = "The log of -Djdk.tracePinnedThreads is of no one moment. It has each stack that pinned a task " +
	"once, and does not say how often or for how long. It leaves out waits to enter a monitor, and Object.wait."

// A PinLog takes what -Djdk.tracePinnedThreads prints on JDK 21 to 23, a line at a time.
// Each pin becomes a task. The zero value is ready.
type PinLog struct {
	tasks  []dump.Task
	traces traces

	// header is nil before the first pin, and else holds the submatches of [pinHeaderPattern].
	header []string
	frames frameText
	size   int
}

// The first builds of JDK 21 name the carrier. Later ones name the task, and give a reason.
var pinHeaderPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`VirtualThread\[#(\d+),?(.*)\]/\S.* reason:([A-Z_]+)$|Thread\[#\d+,.*,CarrierThreads\]$`)
})

// PinHeaderIn returns the part of line that is the first line of a pin, or nil.
func PinHeaderIn(line []byte) []byte {
	if !bytes.Contains(line, []byte("Thread[#")) {
		return nil
	}
	return pinHeaderPattern().Find(line)
}

// Line takes the next line, without its end. It reports whether that is part of a pin.
func (l *PinLog) Line(line []byte) bool {
	if header := PinHeaderIn(line); header != nil {
		l.flush()
		l.header = pinHeaderPattern().FindStringSubmatch(string(header))
		l.size += len(header)
		return true
	}
	text := bytes.TrimSpace(line)
	frame, _, _ := bytes.Cut(text, []byte(monitorsMark))
	if l.header == nil || !isFrame(frame) {
		return false
	}
	// The stack is taken within the JDK's report of the pin.
	if !bytes.Contains(frame, []byte("Continuation.onPinned")) {
		l.frames.add(text)
	}
	return true
}

func (l *PinLog) flush() {
	if l.header != nil && len(l.frames.text) > 0 {
		stack, reason := l.traces.get(l.frames.text, splitLines).Stack, l.header[3]
		pin := java.WaitPin(stack, java.Wait{Kind: java.Parks, MonitorsPin: reason == "" || reason == "MONITOR"})
		id, _ := strconv.ParseUint(l.header[1], 10, 64) // It is unknown if the header is the carrier's.
		task := MountedTask(id, stack, pin)
		task.Name = strings.Clone(l.header[2])
		l.tasks = append(l.tasks, task)
	}
	l.header = nil
	l.frames.reset()
}

// Size returns how many pins have been read, and about how many bytes they take.
func (l *PinLog) Size() (pins, bytes int) { return len(l.tasks), l.size + l.traces.TotalBytes() }

// Dump ends the text, and returns its pins. It returns nil if there are none.
func (l *PinLog) Dump() *dump.Dump {
	l.flush()
	if len(l.tasks) == 0 {
		return nil
	}
	d := &dump.Dump{Process: dump.Process{Runtime: dump.JVM}, Notes: []string{pinLogNote}, Tasks: l.tasks}
	snapshot.Finish(d)
	return d
}
