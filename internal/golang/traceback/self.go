package traceback

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/lineage"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// Limits says what a watch through [Self] cannot do.
const Limits = "it polls runtime.Stack instead, which stops the world for at most 1% of the time; " +
	"that misses raw system calls, and takes computing in C, or repeated short calls at one site, for a pin"

const (
	// pollShare is the share of the time for which the polls may stop the world.
	pollShare = 0.01
	// maxText is the most that is read of the traceback, as in runtime/pprof.
	maxText = 64 << 20
	// typicalText is the room for one goroutine that the first try allows.
	typicalText = 1 << 10
)

// Self is the calling process as a [poll.Program], and its own source. It works on every platform.
// The zero value is ready to use.
type Self struct {
	text   []byte
	parser Parser
	pinned map[poll.Hold]poll.Inspection
}

// Info implements [poll.Program].
func (*Self) Info() dump.Process {
	return dump.Process{PID: os.Getpid(), Runtime: dump.Go, RuntimeVersion: runtime.Version()}
}

// Source implements [poll.Program].
func (s *Self) Source(context.Context, poll.Options) poll.Source { return s }

// Sleep implements [poll.Source].
func (*Self) Sleep(ctx context.Context, d time.Duration) { pace.Sleep(ctx, d) }

// Poll implements [poll.Source].
func (s *Self) Poll(context.Context) (poll.Changes, error) {
	start := time.Now()
	pinned := map[poll.Hold]poll.Inspection{}
	s.parser.Digests, s.parser.Classifier = true, goframe.OwnClassifier()
	var blocked []Goroutine
	traces := map[uint64]*Trace{}
	s.parser.Found = func(g *Goroutine) {
		traces[g.ID] = g.Trace
		if g.Task().Pin != nil {
			blocked = append(blocked, *g)
		}
	}
	for line := range bytes.SplitSeq(s.traceback(), []byte("\n")) {
		s.parser.Line(line)
	}
	s.parser.Flush()
	for _, g := range blocked {
		g.Age = 0 // A watch times its pins itself.
		task := g.Task()
		if parent := traces[g.Parent]; parent != nil {
			lineage.Adopt(&task, parent.Stack)
		}
		pinned[poll.Hold{Task: g.ID, Call: [4]uint64{g.Digest}, Waits: true}] = inspect(task)
	}
	changes := poll.Compare(s.pinned, pinned)
	cost := time.Since(start)
	s.pinned, changes.Rest = pinned, pace.Budget{Share: pollShare}.Period(cost)-cost
	return changes, nil
}

func inspect(task dump.Task) poll.Inspection {
	if goframe.IsAgent(task.Stack, task.CreatedBy) {
		return poll.Inspection{Verdict: poll.Internal}
	}
	return poll.Mounted(task)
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

// Busy implements [poll.Source].
func (*Self) Busy(poll.Hold) time.Duration { return 0 }

// Inspect implements [poll.Source].
func (s *Self) Inspect(_ context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	inspections := make([]poll.Inspection, len(holds))
	for i, hold := range holds {
		inspections[i] = s.pinned[hold]
	}
	return inspections, nil
}

// Review implements [poll.Source]. A traceback does not count threads.
func (*Self) Review(context.Context) *dump.Dump {
	return &dump.Dump{Summary: dump.Summary{Tasks: runtime.NumGoroutine(), Parallelism: runtime.GOMAXPROCS(0)}}
}

// Close implements [poll.Source].
func (*Self) Close() {}
