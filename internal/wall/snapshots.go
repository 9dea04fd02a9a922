package wall

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

var snapshotRate = rate{period: time.Second / 49, budget: 0.05}

const snapshotsLack = "Waiting for a CPU counts as running, and threads without a task as idle; " +
	"running can be taken for what follows it if it is brief or the machine is overloaded, and C that computes has no symbol."

// snapshots is the method that takes dumps, and needs no more privilege than they do.
type snapshots struct {
	ctx     context.Context
	program target.Program
	profile *Profile
	last    []*Sample // one for each carrier
}

func (s *snapshots) sleep(d time.Duration) { pace.Sleep(s.ctx, d) }

// look gives the time to what the last dump showed. A dump of a running task can
// be slow, and the next would otherwise get that task's time.
func (s *snapshots) look(elapsed time.Duration) error {
	d, err := s.program.Dump(s.ctx, false)
	if err != nil {
		return err
	}
	for _, sample := range s.last {
		sample.Time += elapsed
	}
	s.last = s.last[:0]
	for i := range d.Tasks {
		if task := &d.Tasks[i]; task.Pin != nil {
			s.last = append(s.last, s.profile.At(State(task.Pin.Reason), task, task.Pin.Call))
		} else {
			s.last = append(s.last, s.profile.At(runningState(task), task, ""))
		}
	}
	for idle := s.profile.At(Idle, &dump.Task{}, ""); len(s.last) < d.Summary.Threads; {
		s.last = append(s.last, idle)
	}
	return nil
}

func (*snapshots) finish() {}
