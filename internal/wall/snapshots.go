package wall

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A Dumper takes dumps of one program.
type Dumper interface {
	Dump(ctx context.Context, all bool) (*dump.Dump, error)
}

type snapshots struct {
	ctx          context.Context
	program      Dumper
	profile      *Profile
	runningState func(*dump.Task) State
	// last has a sample for each carrier, as the last dump showed it.
	last []*Sample
}

// NewSnapshots returns a sampler that takes dumps of program until ctx is done.
// runningState gives the state of a mounted task that is not pinned.
func NewSnapshots(ctx context.Context, program Dumper, profile *Profile, runningState func(*dump.Task) State) Sampler {
	return &snapshots{ctx: ctx, program: program, profile: profile, runningState: runningState}
}

func (*snapshots) Rate() Rate { return Rate{Period: time.Second / 49, Share: 0.05} }

func (s *snapshots) Sleep(d time.Duration) { pace.Sleep(s.ctx, d) }

// Look gives the elapsed time to what the previous dump showed. A dump of a running
// task can be slow, and the next one would otherwise get that task's time.
func (s *snapshots) Look(elapsed time.Duration) error {
	d, err := s.program.Dump(s.ctx, false)
	if err != nil {
		return err
	}
	for _, sample := range s.last {
		sample.Time += elapsed
	}
	s.last = s.last[:0]
	for i := range d.Tasks {
		s.last = append(s.last, s.sampleOf(&d.Tasks[i]))
	}
	idle := s.profile.AtState(Idle)
	for len(s.last) < d.Summary.Threads {
		s.last = append(s.last, idle)
	}
	return nil
}

func (s *snapshots) sampleOf(task *dump.Task) *Sample {
	if task.Pin != nil {
		return s.profile.At(State(task.Pin.Reason), task, task.Pin.Call)
	}
	return s.profile.At(s.runningState(task), task, "")
}

func (*snapshots) Finish() {}
