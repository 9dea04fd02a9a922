package traceback

import (
	"bytes"
	"context"
	"runtime"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/pin"
)

// Limits says what a watch through [Self] cannot do.
const Limits = "it polls runtime.Stack instead, which stops the world for at most 1% of the time; " +
	"that misses raw system calls, and takes computing in C, or repeated short calls at one site, for a pin"

const (
	// restFactor keeps the polls within 1% of wall time.
	restFactor = 99
	// maxText is the most that is read of the traceback, as in runtime/pprof.
	maxText = 64 << 20
	// typicalText is the room for one goroutine that the first try allows.
	typicalText = 1 << 10
)

// Self is a [pin.Source] for the calling process that works on every platform.
// The zero value is ready to use.
type Self struct {
	text   []byte
	parser Parser
	pinned map[pin.Hold]dump.Task
}

// Sleep implements [pin.Source].
func (*Self) Sleep(ctx context.Context, d time.Duration) { pin.Sleep(ctx, d) }

// Poll implements [pin.Source].
func (s *Self) Poll(context.Context) (pin.Changes, error) {
	start := time.Now()
	pinned := map[pin.Hold]dump.Task{}
	s.parser.Digests = true
	s.parser.Found = func(g *Goroutine) {
		if task := g.Task(); task.Pin != nil {
			pinned[pin.Hold{Task: g.ID, Call: [4]uint64{g.Digest}, Waits: true}] = task
		}
	}
	for line := range bytes.SplitSeq(s.traceback(), []byte("\n")) {
		s.parser.Line(line)
	}
	s.parser.Flush()
	changes := pin.Compare(s.pinned, pinned)
	s.pinned, changes.Rest = pinned, restFactor*time.Since(start)
	return changes, nil
}

func (s *Self) traceback() []byte {
	for size := runtime.NumGoroutine() * typicalText; ; size = 2 * len(s.text) {
		if size = min(size, maxText); size > len(s.text) {
			s.text = make([]byte, size)
		}
		if n := runtime.Stack(s.text, true); n < len(s.text) || n == maxText {
			return s.text[:n]
		}
	}
}

// Busy implements [pin.Source].
func (*Self) Busy(pin.Hold) time.Duration { return 0 }

// Inspect implements [pin.Source].
func (s *Self) Inspect(_ context.Context, holds []pin.Hold) ([]dump.Task, error) {
	tasks := make([]dump.Task, len(holds))
	for i, hold := range holds {
		tasks[i] = s.pinned[hold]
	}
	return tasks, nil
}

// Review implements [pin.Source]. A traceback does not count threads.
func (*Self) Review(context.Context) *dump.Dump {
	return &dump.Dump{Summary: dump.Summary{Tasks: runtime.NumGoroutine(), Parallelism: runtime.GOMAXPROCS(0)}}
}

// Close implements [pin.Source].
func (*Self) Close() {}
