package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	dumpTimeout = time.Minute
	// lastDumpTimeout is for a dump that may hold up a shutdown.
	lastDumpTimeout = 2 * time.Second
)

var errOtherProgram = errors.New("the process has started another program")

// An incident is the findings that wait to be saved, and what the watch knew when the latest appeared.
type incident struct {
	// appeared is the first of the most severe findings that are new.
	appeared dump.Finding
	// findings has the new ones, and those that stood with them.
	findings []dump.Finding
	// census is the dump in which a new finding was made, if one has come from the census. Unlike a dump
	// that is taken later, it has what stood still, the holders and the leaks.
	census *dump.Dump

	time    time.Time
	process dump.Process
	gauges  *events.WatchStats // or nil
	pins    []*events.Event    // the first event of each pin that went on
}

// addLatePin adds a pin that was reported before the incident. Events can arrive after the finding that they caused.
func (in *incident) addLatePin(e *events.Event) {
	if !e.Time.After(in.time) {
		in.pins = append(in.pins, e)
	}
}

// dumpOf returns the fullest dump that can be had: that of the census, or a new one of every task or
// of the mounted ones, or one from the watch's memory.
func (k *keeper) dumpOf(ctx context.Context, in *incident) *dump.Dump {
	if in.census != nil {
		d := *in.census
		d.Findings = mostSevere(slices.Concat(d.Findings, in.findings))
		return &d
	}
	read := func(ctx context.Context, timeout time.Duration, all bool) (*dump.Dump, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		d, err := k.read(ctx, in.process.PID, all)
		if err == nil && !isSameProgram(d.Process, in.process) {
			return nil, errOtherProgram
		}
		return d, err
	}
	d, err := read(ctx, dumpTimeout, true)
	if err != nil && ctx.Err() != nil {
		d, err = read(context.WithoutCancel(ctx), lastDumpTimeout, true)
	}
	if err != nil {
		note := fmt.Sprintf("Only the mounted tasks could be read: %v.", err)
		if d, err = read(context.WithoutCancel(ctx), lastDumpTimeout, false); err == nil {
			d.Notes = append(d.Notes, note)
		}
	}
	if err != nil {
		d = in.remembered(err)
	}
	d.Findings = mostSevere(append(d.Findings, in.findings...))
	diagnose.Snapshot(d)
	return d
}

// isSameProgram ignores the mark that an executable's path gets when an upgrade replaces the file.
func isSameProgram(a, b dump.Process) bool {
	const mark = " (deleted)"
	return strings.TrimSuffix(a.Executable, mark) == strings.TrimSuffix(b.Executable, mark)
}

// remembered returns a dump of what the watch knew, for a process that cannot be read any more.
func (in *incident) remembered(cause error) *dump.Dump {
	d := &dump.Dump{
		Version: dump.Version, Time: in.time.UTC(), Process: in.process,
		Notes: []string{fmt.Sprintf("The process could not be read (%v). This is what the watch knew when "+
			"the last finding appeared: only the pinned tasks are listed, and counted as mounted.", cause)},
	}
	for _, e := range in.pins {
		d.Tasks = append(d.Tasks, sites.TaskOf(e, in.time))
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	if g := in.gauges; g != nil {
		d.Summary = dump.Summary{
			Threads: g.Threads, Tasks: g.Tasks, Carriers: g.Carriers, Parallelism: g.Parallelism,
			Queued: g.Queued, Limit: g.Limit,
		}
	}
	d.Summary.Mounted, d.Summary.Pinned = len(d.Tasks), len(d.Tasks)
	return d
}

// mostSevere sorts findings by severity. Of those with one kind and site, it keeps the first of the most severe.
func mostSevere(findings []dump.Finding) (kept []dump.Finding) {
	slices.SortStableFunc(findings, func(a, b dump.Finding) int { return a.Severity.Compare(b.Severity) })
	for _, f := range findings {
		isSame := func(other dump.Finding) bool { return other.Kind == f.Kind && other.Site == f.Site }
		if !slices.ContainsFunc(kept, isSame) {
			kept = append(kept, f)
		}
	}
	return kept
}
