//go:build linux

package flight

import (
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	readInterval = 250 * time.Millisecond
	// maxStarts bounds the starts that wait for their ends, and maxEarlyEnds the reverse.
	maxStarts    = 1 << 21
	maxEarlyEnds = 1 << 16
)

// A publisher passes the recorder's events on to a watch, and gives each end its task's duration.
type publisher struct {
	process *proc.Process
	opts    poll.Options
	since   time.Time

	// starts has the time at which each live task started, in nanoseconds.
	starts map[uint64]int64
	// earlyEnds were read before their starts, which may be in another carrier's buffer.
	earlyEnds []events.Event
}

func newPublisher(process *proc.Process, opts poll.Options, since time.Time) *publisher {
	opts.Sink.CountTasks("virtual-thread", opts.Lifecycle)
	return &publisher{process: process, opts: opts, since: since, starts: map[uint64]int64{}}
}

// publishNew publishes what the JVM has written since the last call.
func (p *publisher) publishNew(follower *jfrchunk.Follower) error {
	defer p.publishEarlyEnds()
	return follower.Poll(p.add)
}

// add takes an event. The JVM's own recordings share the repository, so it may be
// older than the watch, or of a kind that was not asked for.
func (p *publisher) add(e *events.Event) {
	wanted := e.Kind == events.SubmitFailed || (p.opts.Lifecycle && (e.Kind == events.Start || e.Kind == events.End))
	if !wanted || e.Time.Before(p.since) {
		return
	}
	e.PID = p.process.PID
	e.Carrier.TID = p.process.Translate(e.Carrier.TID)

	_, started := p.starts[e.Task.ID]
	switch {
	case e.Kind == events.SubmitFailed:
		p.opts.Sink.Publish(*e)
	case e.Kind == events.Start:
		if len(p.starts) == maxStarts {
			clear(p.starts)
		}
		p.starts[e.Task.ID] = e.Time.UnixNano()
		p.opts.Sink.Publish(*e)
	case started || len(p.earlyEnds) == maxEarlyEnds:
		p.publishEnd(*e)
	default:
		p.earlyEnds = append(p.earlyEnds, *e)
	}
}

// publishEnd publishes an end, with a duration if the start is known.
func (p *publisher) publishEnd(e events.Event) {
	if start, ok := p.starts[e.Task.ID]; ok {
		e.Duration = max(time.Duration(e.Time.UnixNano()-start), 1)
		delete(p.starts, e.Task.ID)
	}
	p.opts.Sink.Publish(e)
}

func (p *publisher) publishEarlyEnds() {
	for _, e := range p.earlyEnds {
		p.publishEnd(e)
	}
	p.earlyEnds = nil
}
