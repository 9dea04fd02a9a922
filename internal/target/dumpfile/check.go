package dumpfile

// This file checks a parse against itself, so that damage to a log which could not be undone is told.

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target/unwrap"
)

const (
	startNote = "The start of the dump is missing, so tasks may be too. Take more of the log."
	damage    = "The log may have cut, wrapped or reordered lines, or mixed those of several programs."
)

// maxStrayDistance bounds the lines between frames and the dump of which they may have been part.
const maxStrayDistance = 20

// strays counts the frames that no reader has taken since the last dump.
type strays struct {
	count, firstLine int
	// distance counts the other lines since the last of them.
	distance int
	// total counts those of the whole file.
	total int
	// expectedAt is the last line of a stack that Go prints outside any goroutine, or zero.
	expectedAt int
}

// take is given each line that is part of no dump.
func (s *strays) take(line []byte, at *lines, isWithinDump bool) {
	if bytes.HasSuffix(line, []byte("runtime stack:")) || bytes.Contains(line, []byte("[originating from goroutine ")) {
		s.expectedAt = at.count
	}
	// The lines of such a stack follow each other.
	isExpected := s.expectedAt > 0 && at.count-s.expectedAt == 1
	shape := unwrap.ShapeOf(line)
	switch {
	case isExpected:
		s.expectedAt = at.count
	case shape == unwrap.GoPosition || shape == unwrap.JavaFrame:
		if s.count == 0 {
			s.firstLine = at.number
		}
		s.count, s.total, s.distance = s.count+1, s.total+1, 0
	case !isWithinDump:
		s.distance++
		if s.distance > maxStrayDistance {
			s.count = 0
		}
	}
}

// hint ends the error for a file without a dump, if it has frames.
func (s *strays) hint() string {
	if s.total == 0 {
		return ""
	}
	return fmt.Sprintf("; it has %s outside any task, so a dump's start may be cut off or its lines damaged; "+
		"take more of the log, as the program wrote it", printable.Count(s.total, "frame"))
}

// check adds notes on what does not fit in a dump that has just been read.
func (s *scanner) check(d *dump.Dump) {
	if s.log == nil {
		return
	}
	note := func(text string) {
		if !slices.Contains(d.Notes, text) {
			d.Notes = append(d.Notes, text)
		}
	}
	if s.dumps == 0 && s.log.StartsWithinDump() {
		note(startNote)
	}
	if s.strays.count > 0 {
		note(fmt.Sprintf("Left out: %s outside any task, from line %d on. %s",
			printable.Count(s.strays.count, "frame"), s.strays.firstLine, damage))
		s.strays.count = 0
	}
	if count := countWithoutStack(d); count > 0 {
		note(fmt.Sprintf("No stack was found for %s. %s", printable.Count(count, "waiting task"), damage))
	}
}

// countWithoutStack counts the goroutines that lack a stack although Go prints one for all that do not run.
func countWithoutStack(d *dump.Dump) (count int) {
	if d.Process.Runtime != dump.Go {
		return 0
	}
	for _, task := range d.Tasks {
		if len(task.Stack) == 0 && task.State != "running" {
			count++
		}
	}
	for _, group := range d.Unmounted {
		if len(group.Task.Stack) == 0 && group.Task.State != "running" {
			count += len(group.IDs)
		}
	}
	return count
}

// explainBrokenJSON adds the likely cause to the error for a line end within a string.
func explainBrokenJSON(err error) error {
	if strings.Contains(err.Error(), `'\n' in string`) {
		return fmt.Errorf("%w; its lines seem to have been wrapped, so take the file as the program wrote it", err)
	}
	return err
}

// reportSkipped tells of a line that was too long, in a note of the chosen dump or else in the error.
func (s *scanner) reportSkipped(err error) error {
	if s.log == nil || s.log.FirstSkipped() == 0 {
		return err
	}
	text := fmt.Sprintf("%d is longer than %d MiB and was not read; split it", s.log.FirstSkipped(), unwrap.MaxRecord>>20)
	if s.chosen == nil {
		return fmt.Errorf("%w; line %s", err, text)
	}
	s.chosen.Notes = append(s.chosen.Notes, "Line "+text+".")
	return err
}
