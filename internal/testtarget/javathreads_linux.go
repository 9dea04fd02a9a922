package testtarget

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A JavaThread is the JVM's own account of a virtual thread. It is parsed here,
// apart from the product's code, so that it is an independent truth.
type JavaThread struct {
	ID          uint64
	Name, State string
	// Container is how the JDK names the thread's executor or scope, or "" if it has none.
	Container string
	// Owner is the thread that owns its scope, or zero.
	Owner uint64
	Stack []Frame // innermost first
	// Monitors counts the monitors that are held at each index of Stack. It is empty before JDK 25.
	Monitors map[int]int
}

// jdkDump is the JSON of Thread.dump_to_file.
type jdkDump struct {
	ThreadDump struct {
		ThreadContainers []struct {
			Container string
			Owner     uint64 `json:",string"`
			Threads   []struct {
				TID           uint64 `json:",string"`
				Name          string
				Stack         []string
				MonitorsOwned []struct {
					Depth int
					Locks []string
				}
			}
		}
	}
}

// ReadJavaThreads returns the virtual threads that Truth.java has written in dir.
func ReadJavaThreads(t testing.TB, dir string) []JavaThread {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "states"))
	check(t, err)
	states := map[uint64]string{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		states[uint64(atoi(t, fields[0]))] = fields[1]
	}

	text, err = os.ReadFile(filepath.Join(dir, "threads.json"))
	check(t, err)
	var file jdkDump
	check(t, json.Unmarshal(text, &file))

	var all []JavaThread
	for _, container := range file.ThreadDump.ThreadContainers {
		for _, entry := range container.Threads {
			state, isVirtual := states[entry.TID]
			if !isVirtual {
				continue
			}
			thread := JavaThread{ID: entry.TID, Name: entry.Name, State: state, Owner: container.Owner}
			thread.Container = strings.TrimPrefix(container.Container, "<root>")
			for _, line := range entry.Stack {
				thread.Stack = append(thread.Stack, JavaFrame(t, line))
			}
			thread.Monitors = map[int]int{}
			for _, owned := range entry.MonitorsOwned {
				thread.Monitors[owned.Depth] += len(owned.Locks)
			}
			all = append(all, thread)
		}
	}
	return all
}

var javaFrame = regexp.MustCompile(`^(?:[^/(]*/){0,2}([^(]+)\(([^:]*)(?::(\d+))?\)$`)

// JavaFrame parses the text of a StackTraceElement, such as "java.base/java.lang.Thread.run(Thread.java:9)".
func JavaFrame(t testing.TB, text string) Frame {
	t.Helper()
	m := javaFrame.FindStringSubmatch(text)
	if m == nil {
		t.Fatalf("%q is no frame", text)
	}
	frame := Frame{Function: m[1], File: m[2]}
	if m[3] != "" {
		frame.Line = atoi(t, m[3])
	}
	return frame
}
