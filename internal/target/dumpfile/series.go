package dumpfile

// This file makes one series of the dumps in one or more files.
//
//  1. The dumps of a file are split into runs, wherever one cannot be of the same process as the one before.
//     Lone traces and parts of dumps are passed over. related.go has those tests.
//  2. A file gives the run that has its largest dump. Only that run and the current one are kept in memory.
//  3. The dumps of all files are put in order. They must then be one run, since the user has said that they are.
//  4. The last is compared with the others.

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

const (
	// MaxSeries is the most dumps that are compared.
	MaxSeries = 10
	// maxSeriesSize bounds the memory of those dumps, in bytes.
	maxSeriesSize = 512 << 20
)

// A Series gathers the dumps of one process from files. The zero value is empty.
type Series struct {
	// Prepare, unless it is nil, is given each dump before they are compared.
	Prepare func(*dump.Dump)

	dumps run
	notes []string
}

// A savedDump is a dump, and where it was found.
type savedDump struct {
	*dump.Dump
	file string
	// number counts from 1 within the file, as -nth does. It is zero if the file gives no other dump.
	number int
	// size is about what the dump takes in memory.
	size int
}

func (d savedDump) String() string {
	if d.number == 0 {
		return d.file
	}
	return fmt.Sprintf("dump %d of %s", d.number, d.file)
}

// A run is dumps of one process.
type run []savedDump

func (r run) isTooLarge() bool {
	size := 0
	for _, d := range r {
		size += d.size
	}
	return len(r) > MaxSeries || (len(r) > 1 && size > maxSeriesSize)
}

// memoryOf estimates the memory that a dump takes, with the tables that compare it.
func memoryOf(d *dump.Dump) (size int) {
	const groupSize, frameSize, taskSize, identitySize = 512, 64, 48, 128
	for _, group := range d.Groups() {
		size += groupSize + frameSize*len(group.Task.Stack) + taskSize*len(group.IDs) + identitySize*len(group.Identities)
	}
	return size
}

// A runFinder keeps, of the dumps of one file, the run that has the largest. Of a long run it keeps the end.
type runFinder struct {
	file  string
	dumps int

	current, best run
	// currentTasks and bestTasks count the tasks of the largest dump of each.
	currentTasks, bestTasks int
}

func (f *runFinder) add(d *dump.Dump, _ int) {
	f.dumps++
	if whyUnfit(d) != "" {
		if d.HasCrashed() {
			f.endRun()
		}
		return
	}
	if n := len(f.current); n > 0 {
		switch previous := f.current[n-1].Dump; {
		case whyUnrelated(previous, d) != "":
			f.endRun()
		case isSameMoment(previous, d):
			f.current = f.current[:n-1]
		}
	}
	f.current = append(f.current, savedDump{Dump: d, file: f.file, number: f.dumps, size: memoryOf(d)})
	f.currentTasks = max(f.currentTasks, countListed(d))
	for f.current.isTooLarge() {
		f.current = slices.Delete(f.current, 0, 1)
	}
}

func (f *runFinder) endRun() {
	if f.currentTasks >= f.bestTasks {
		f.best, f.bestTasks = f.current, f.currentTasks
	}
	f.current, f.currentTasks = nil, 0
}

// Read adds the dumps of a file, which notes and errors call name. With an error it may have added
// what came before the fault.
func (s *Series) Read(name string, r io.Reader) error {
	finder := runFinder{file: name}
	largest, err := readEach(r, 0, finder.add)
	finder.endRun()
	// A crash says more than the dumps before it, even if it is cut off.
	hidesCrash := largest != nil && largest.HasCrashed() && whyUnfit(largest) != ""
	switch found := finder.best; {
	case largest == nil:
	case len(found) > 1 && !hidesCrash:
		s.dumps = append(s.dumps, found...)
		// The note that says which of the dumps was chosen does not apply.
		largest.Notes = slices.DeleteFunc(largest.Notes, func(note string) bool { return strings.Contains(note, "-nth") })
		if len(found) < finder.dumps {
			s.notes = append(s.notes, fmt.Sprintf("Of the %s in %s, %d from number %d to %d were compared. The others are "+
				"lone traces, cut off, repeated, of another run, or past the limit of %d dumps and 512 MiB; -nth shows each.",
				printable.Count(finder.dumps, "dump"), name, len(found), found[0].number, found[len(found)-1].number, MaxSeries))
		}
	default:
		s.dumps = append(s.dumps, savedDump{Dump: largest, file: name, size: memoryOf(largest)})
	}
	if err == nil && s.dumps.isTooLarge() {
		s.dumps = nil
		return fmt.Errorf("with it the files have more than %d dumps, or those take more than 512 MiB; give fewer", MaxSeries)
	}
	return err
}

// Dump returns the last dump, compared with the others if there are any, and diagnosed.
func (s *Series) Dump() (*dump.Dump, error) {
	switch len(s.dumps) {
	case 0:
		return nil, errors.New("no dump has been read")
	case 1:
		return s.dumps[0].Dump, nil
	}
	span := s.order()
	if err := s.check(); err != nil {
		return nil, err
	}
	var dumps []*dump.Dump
	for _, d := range s.dumps {
		if s.Prepare != nil {
			s.Prepare(d.Dump)
		}
		dumps = append(dumps, d.Dump)
	}
	last := dumps[len(dumps)-1]
	// The findings that it has are of one look, and are made anew.
	sites := map[string]bool{}
	for _, f := range last.Findings {
		sites[f.Site] = true
	}
	diagnose.Withdraw(last, sites)
	snapshot.CompareSaved(dumps, span)
	diagnose.Snapshot(last)
	s.noteEndedFindings(last)
	last.Notes = append(s.notes, last.Notes...)
	return last, nil
}

// order sorts the dumps, and returns the time from the first to the last, or zero if one has no time.
func (s *Series) order() time.Duration {
	lastIndex := len(s.dumps) - 1
	if !slices.ContainsFunc(s.dumps, func(d savedDump) bool { return d.Time.IsZero() }) {
		slices.SortStableFunc(s.dumps, func(a, b savedDump) int { return a.Time.Compare(b.Time) })
		return s.dumps[lastIndex].Time.Sub(s.dumps[0].Time)
	}
	order := "in the order given"
	if snapshot.AgesRunBackwards(s.dumps[0].Dump, s.dumps[lastIndex].Dump) {
		slices.Reverse(s.dumps)
		order = "in reverse, as the ages of their waits show"
	}
	s.notes = append(s.notes, "The dumps have no times. They are taken "+order+", and to be seconds or more apart.")
	return 0
}

// check fails unless the dumps, which are in order, are one run.
func (s *Series) check() error {
	for i, d := range s.dumps {
		if why := whyUnfit(d.Dump); why != "" {
			return fmt.Errorf("%s cannot be compared with other dumps, since %s; give it alone", d, why)
		}
		if i == 0 {
			continue
		}
		previous := s.dumps[i-1]
		if why := whyUnrelated(previous.Dump, d.Dump); why != "" {
			return fmt.Errorf("%s and %s are not of one run of one process, since %s; give each alone", previous, d, why)
		}
		if isSameMoment(previous.Dump, d.Dump) {
			return fmt.Errorf("%s and %s have the same time; leave one out", previous, d)
		}
	}
	return nil
}

// noteEndedFindings notes the serious findings that an earlier dump has by itself, and the last has not.
// A hang that has ended must not pass for health.
func (s *Series) noteEndedFindings(last *dump.Dump) {
	isTold := map[dump.FindingKind]bool{}
	for _, f := range last.Findings {
		isTold[f.Kind] = isTold[f.Kind] || f.Severity != dump.Info
	}
	for _, d := range s.dumps[:len(s.dumps)-1] {
		diagnose.Snapshot(d.Dump)
		for _, f := range d.Findings {
			if f.Severity != dump.Info && !isTold[f.Kind] {
				isTold[f.Kind] = true
				s.notes = append(s.notes, fmt.Sprintf("By itself, %s has a %s %s, which the last has not.", d, f.Severity, f.Kind))
			}
		}
	}
}
