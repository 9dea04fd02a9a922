package target

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A Series is the looks at one program, each compared with the one before. It has the steps from which
// "why" and a watch's census are both made. Only one goroutine may use it.
type Series struct {
	program Program
	// last is nil before the first look, and after one that failed. usage was read right after it.
	last  *snapshot.Look
	usage usage
	// hogs are those that have been found since.
	hogs []uint64
}

// NewSeries returns a series that has no look yet.
func NewSeries(program Program) *Series { return &Series{program: program} }

// Look looks at every task, and records what has stood still since the look before, if there was one.
// At least interval must have passed since that ended.
func (s *Series) Look(ctx context.Context, interval time.Duration) (*snapshot.Look, error) {
	earlier, before, hogs := s.last.AsEarlier(), s.usage, s.hogs
	s.last, s.hogs = nil, nil
	look, err := s.program.Look(ctx)
	if err != nil {
		return nil, err
	}
	s.usage, err = readUsage(look.Process.PID)
	if err != nil {
		return nil, err
	}
	s.last = look
	if earlier == nil {
		return look, nil
	}
	look.Stopped = before.isStopped && s.usage.isStopped
	if !look.Stopped {
		look.CPU, look.Notes = cpuOf(s.usage.quotaSince(before), hogs), append(look.Notes, s.usage.notes...)
		snapshot.Compare(earlier, look, interval)
	}
	return look, nil
}

// WatchCarriers finds, for the next look, the tasks that keep every carrier for the whole interval until then.
// It returns as soon as it is clear that there are none, which is mostly at once.
func (s *Series) WatchCarriers(ctx context.Context, interval time.Duration) (err error) {
	if s.last != nil {
		s.hogs, err = findHogs(ctx, s.program, s.last.Dump, time.Now().Add(interval))
	}
	return err
}

// FindHolders adds the pools, and the holders of those and of locks, to the latest look.
// Before any holder is blamed, a further look confirms that nothing has moved meanwhile.
func (s *Series) FindHolders(ctx context.Context, progress func(step string)) error {
	progress("Finding who holds what")
	err := s.program.Explain(ctx, s.last.Dump)
	if err != nil || s.last.Stopped || !diagnose.BlamesHolder(s.last.Dump) {
		return err
	}
	progress("Confirming the holders")
	further, err := s.program.Look(ctx)
	if err == nil {
		snapshot.Confirm(s.last, further)
	}
	return err
}

// FindLeaks marks the tasks of the latest look that have leaked, and takes about limit at most.
// The holders of locks must be known by then.
func (s *Series) FindLeaks(ctx context.Context, limit time.Duration) error {
	return findLeaks(ctx, s.program, s.last, limit)
}
