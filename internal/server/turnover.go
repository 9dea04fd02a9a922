package server

import (
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// taskNames have the value of the label "task" for all tasks of a runtime. A JVM's is
// that of its flight recording too, so that its failed submits and its starts match.
var taskNames = map[dump.Runtime]string{dump.Go: "goroutine", dump.JVM: "virtual-thread"}

// A turnover counts the starts and ends of a process's tasks from two facts that need no help from it:
// how many ids its runtime has handed out, and how many tasks live. The zero value is ready.
//
// The two are not read at one instant, so their difference can fall a little. A counter must not, since
// Prometheus would take that for a restart and count all of it again.
type turnover struct {
	mu sync.Mutex
	// ids is the last count of the present program, and earlierIDs the sum of those before an exec.
	ids, earlierIDs uint64
	started, ended  uint64
}

// count returns the status that read gives, with the starts and ends among its counters.
// It calls read in turn with other scrapes, so that it sees the counts in their order.
func (c *turnover) count(read func() status) status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := read()
	tasks := events.TaskStats{Name: taskNames[s.process.Runtime]}
	if len(s.stats.Tasks) > 0 {
		tasks = s.stats.Tasks[0] // It is from the flight recording.
	}
	if tasks.Ended != nil {
		return s // With -lifecycle, the recording has every start and end.
	}
	if w := s.stats.Watch; w != nil && w.Started > 0 {
		c.update(w, tasks.SubmitFailed[events.SubmitRejected])
	}
	if c.ids > 0 {
		tasks.Started, tasks.Ended, tasks.Untimed = c.started, map[events.Outcome]uint64{events.Ended: c.ended}, true
		s.stats.Tasks = []events.TaskStats{tasks}
	}
	return s
}

// update takes the counts of a review. A task that was rejected has an id, but has not started.
func (c *turnover) update(w *events.WatchStats, rejected uint64) {
	if w.Started < c.ids { // Only a new program counts from the start again.
		c.earlierIDs += c.ids
	}
	c.ids = w.Started
	started := less(c.earlierIDs+c.ids, rejected)
	c.started = max(c.started, started)
	c.ended = max(c.ended, less(started, uint64(w.Tasks)))
}

// less returns a - b, or zero if b is the larger.
func less(a, b uint64) uint64 { return a - min(a, b) }
