//go:build linux

package hotspot

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/threaddump"
)

// maxRemembered bounds the starts that wait for their ends, and the pins that wait for their twins.
const maxRemembered = 1 << 21

const (
	// recorderLag covers a pin that polling leaves to the recorder, the JVM's flush, and our read.
	recorderLag = lasting + time.Second + readEvery
	maxLately   = 1 << 15
)

// A merger publishes the flight recorder's events, so that a pin which polling
// sees too counts once: for whichever side gets to it first.
type merger struct {
	pin.Options
	process *Process
	since   time.Time

	starts map[uint64]int64 // by task, in nanoseconds
	ends   []events.Event   // that came before their starts

	mu sync.Mutex
	// polled has, by task, the moments at which polling has seen it pinned.
	polled map[uint64][]time.Time
	// recorded has the latest pin of each task that the recorder has reported lately.
	recorded map[uint64]span
	// lately has those pins whole, and all of them.
	lately []events.Event
}

type span struct{ began, ended time.Time }

func (s span) contains(t time.Time) bool { return !t.Before(s.began) && !t.After(s.ended) }

// claim reports whether polling may report the pin that task has been in since
// some time. The recorder's event for it is then dropped.
func (m *merger) claim(task uint64, since time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The carrier's clock stops just after the pin begins, and was read later still.
	if m.recorded[task].contains(since) {
		return false
	}
	if m.polled == nil || len(m.polled) >= maxRemembered {
		m.polled = map[uint64][]time.Time{}
	}
	const maxEach = 8 // those of pins that the recorder never sees would pile up
	m.polled[task] = append(m.polled[task][max(len(m.polled[task])-maxEach, 0):], since)
	return true
}

// yield reports whether the recorder may report a pin that has ended.
func (m *merger) yield(e *events.Event) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	pin := span{e.Began(), e.Time}
	if slices.ContainsFunc(m.polled[e.Task.ID], pin.contains) {
		if m.polled[e.Task.ID] = slices.DeleteFunc(m.polled[e.Task.ID], pin.contains); len(m.polled[e.Task.ID]) == 0 {
			delete(m.polled, e.Task.ID)
		}
		return false
	}
	if m.recorded == nil {
		m.recorded = map[uint64]span{}
	}
	if pin.ended.After(m.recorded[e.Task.ID].ended) {
		m.recorded[e.Task.ID] = pin
	}
	if m.Counts(e) && len(m.lately) < maxLately {
		m.lately = append(m.lately, *e)
	}
	return true
}

// pinnedLately returns the tasks that the recorder has shown to be pinned at the
// latest moment of which it has told. Short pins are over by the time it does, and
// yet can hold every carrier.
func (m *merger) pinnedLately() (tasks []dump.Task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	moment := time.Now().Add(-recorderLag)
	for _, e := range m.lately {
		if (span{e.Began(), e.Time}).contains(moment) {
			tasks = append(tasks, threaddump.MountedTask(e.Task.ID, e.Stack, &dump.Pin{Reason: e.Reason, BlockedOn: e.BlockedOn, Site: e.Site}))
		}
	}
	return tasks
}

// add takes an event. The JVM's own recordings share the repository, so it may
// be older, shorter or of another kind than was asked for.
func (m *merger) add(e *events.Event) {
	if e.Time.Before(m.since) {
		return
	}
	e.PID, e.Carrier.TID = m.process.kernel.PID, m.process.kernel.Translate(e.Carrier.TID)
	switch {
	case e.Kind == events.Pinned:
		if m.yield(e) {
			m.PublishEnded(*e)
		}
	case e.Kind == events.SubmitFailed:
		m.Publish(*e)
	case m.Lifecycle && e.Kind == events.Start:
		if m.starts == nil || len(m.starts) >= maxRemembered {
			m.starts = map[uint64]int64{}
		}
		m.starts[e.Task.ID] = e.Time.UnixNano()
		m.Publish(*e)
	case m.Lifecycle && m.starts[e.Task.ID] == 0:
		m.ends = append(m.ends, *e) // its start may be in another carrier's buffer
	case m.Lifecycle:
		m.end(e)
	}
}

// end publishes an end, with a duration if the start is known.
func (m *merger) end(e *events.Event) {
	if start, ok := m.starts[e.Task.ID]; ok {
		e.Duration = max(time.Duration(e.Time.UnixNano()-start), 1)
		delete(m.starts, e.Task.ID)
	}
	m.Publish(*e)
}

// flush ends a batch of events.
func (m *merger) flush() {
	for i := range m.ends {
		m.end(&m.ends[i])
	}
	m.ends = nil
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.recorded, func(_ uint64, pin span) bool { return time.Since(pin.ended) > recorderLag })
	m.lately = slices.DeleteFunc(m.lately, func(e events.Event) bool { return time.Since(e.Time) > recorderLag })
}
