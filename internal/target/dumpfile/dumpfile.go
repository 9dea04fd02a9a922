// Package dumpfile finds a dump in a file: vtdiag's JSON, Go's tracebacks or a
// JDK's thread dumps, alone or within a log.
//
// Package unwrap undoes what the log has done to the lines.
// A scanner reads those once, one at a time, and offers each line to the reader of the
// dump that it is in. A line that no reader takes is searched for the start of a dump. What
// stands before that start is taken as the log's prefix, and is stripped from the lines that
// follow. Only the wanted dump is kept, so the size of the log does not matter.
package dumpfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// The limits of one dump keep the memory under about a gigabyte.
const (
	maxTasks    = 20_000_000
	maxMounted  = 200_000
	maxDistinct = 128 << 20
)

// sniffSize is how much of the file is looked at to recognize its format.
const sniffSize = 4 << 10

var errTooLarge = errors.New("the dump has more than 20,000,000 tasks, 200,000 mounted ones, " +
	"or 128 MiB of distinct stacks; cut out a part")

func checkSize(tasks, mounted, distinct int) error {
	if tasks > maxTasks || mounted > maxMounted || distinct > maxDistinct {
		return errTooLarge
	}
	return nil
}

// Read returns dump number nth of r, from 1, or for zero the one with the most
// tasks, and diagnoses it. With an error it may return a dump too, of what came before the fault.
func Read(r io.Reader, nth int) (*dump.Dump, error) {
	return readEach(r, nth, func(*dump.Dump, int) {})
}

// readEach is like [Read], and also gives each dump that it finds to each, with the line at which it begins.
func readEach(r io.Reader, nth int, each func(d *dump.Dump, line int)) (*dump.Dump, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bufferSize)
	s := scanner{r: text, nth: nth, each: each}
	s.goroutines = newGoReader(&s)
	start, _ := text.Peek(sniffSize)
	if bytes.HasPrefix(start, []byte("FLR\x00")) {
		return nil, errors.New("it is a flight recording, which vtdiag print reads")
	}
	empty := len(bytes.TrimSpace(start)) == 0
	d, err := s.result(s.scan(start), empty)
	if d != nil {
		diagnose.Snapshot(d)
	}
	return d, err
}

// A scanner goes through a file, and keeps the dump that is wanted.
type scanner struct {
	lines
	nth  int
	each func(d *dump.Dump, line int)

	goroutines *goReader
	java       *javaReader // nil outside a JDK's dump
	// otherLines counts the lines that were part of no dump, and recent is a ring of the last of them.
	otherLines int
	recent     [16][]byte
	// hint ends the error for a file without a dump, if it has something like one.
	hint   string
	strays strays

	// dumps counts those found so far, of which chosen is the wanted one.
	dumps                    int
	chosen                   *dump.Dump
	chosenNumber, chosenLine int
}

func (s *scanner) scan(start []byte) error {
	if read := binaryFormat(start); read != nil {
		return s.readJSON(read, s.r)
	}
	// A file of JSON can be one long line, so it is not read by lines.
	for read := jsonFormat(start); read != nil; read = jsonFormat(start) {
		if err := s.readJSON(read, rawLines{&s.lines}); err != nil {
			return explainBrokenJSON(err)
		}
		start, _ = s.r.Peek(sniffSize)
	}
	defer s.end()
	for {
		raw, ok := s.next()
		if !ok {
			return s.atLine(s.failure())
		}
		line := raw
		if len(s.prefix) > 0 {
			line = s.strip(raw)
		}
		var err error
		switch {
		case s.java != nil && s.java.line(line):
			err = s.java.checkSize()
		case s.java == nil && s.goroutines.Line(line):
			err = s.goroutines.checkSize()
		case len(line) > 0:
			err = s.otherLine(raw, line)
		}
		if err != nil {
			return s.atLine(err)
		}
	}
}

// atLine adds the number of the current line to an error.
func (s *scanner) atLine(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("at line %d: %w", s.number, err)
}

// otherLine looks for the start of a dump in a line that is part of none, and learns
// the log's prefix from it. line is raw without the prefix that was known before.
func (s *scanner) otherLine(raw, line []byte) error {
	if isStart, err := s.recognizeGo(raw); isStart || err != nil {
		return err
	}
	if isStart, err := s.recognizeJava(raw); isStart || err != nil {
		return err
	}
	if start := from(raw, `{"version":`); bytes.HasSuffix(start, []byte(`"tasks":[`)) {
		s.end()
		s.learnPrefix(raw, start)
		return s.readJSON(readOwnJSON, &jsonLines{&s.lines, start})
	}

	s.goroutines.otherLine(raw, line)
	s.strays.take(line, &s.lines, s.java != nil || s.goroutines.current != nil)
	s.otherLines++
	slot := &s.recent[s.otherLines%len(s.recent)]
	*slot = append((*slot)[:0], raw[:min(len(raw), 1<<10)]...)
	return nil
}

// from returns the part of line that begins with marker, or nil.
func from(line []byte, marker string) []byte {
	if i := bytes.Index(line, []byte(marker)); i >= 0 {
		return line[i:]
	}
	return nil
}

// end ends the dump that is being read, if there is one.
func (s *scanner) end() {
	s.goroutines.end()
	s.endJava()
}

func (s *scanner) endJava() {
	if s.java != nil {
		s.java.end()
		s.java = nil
	}
}

// found is told of each dump, and of the line at which it begins.
func (s *scanner) found(d *dump.Dump, line int) {
	s.check(d)
	s.each(d, line)
	s.dumps++
	if s.dumps == s.nth || (s.nth == 0 && (s.chosen == nil || sizeOf(d) >= sizeOf(s.chosen))) {
		s.chosen, s.chosenNumber, s.chosenLine = d, s.dumps, line
	}
}

// result returns the chosen dump, or says why there is none.
func (s *scanner) result(err error, empty bool) (*dump.Dump, error) {
	switch {
	case s.chosen != nil && s.dumps > 1:
		s.chosen.Notes = append(s.chosen.Notes, fmt.Sprintf(
			"The file has %s. This is number %d, from line %d; -nth picks another.",
			printable.Count(s.dumps, "dump"), s.chosenNumber, s.chosenLine))
	case s.chosen != nil, err != nil:
	case empty:
		err = errors.New("it is empty")
	case s.dumps > 0:
		err = fmt.Errorf("it has only %s; give -nth from 1 to that", printable.Count(s.dumps, "dump"))
	default:
		const formats = "; vtdiag reads its own JSON, Go's tracebacks and goroutine profiles, " +
			"and the JVM's thread dumps"
		err = fmt.Errorf("no dump in its %s%s", printable.Count(s.number, "line"), cmp.Or(s.hint, s.strays.hint(), formats))
	}
	err = s.reportSkipped(err)
	return s.chosen, err
}

// sizeOf counts the tasks of a dump, with the platform threads that its summary leaves out.
func sizeOf(d *dump.Dump) int {
	size := max(d.Summary.Tasks, d.Summary.Mounted)
	for i := range d.Unmounted {
		if d.Unmounted[i].Task.Kind == dump.PlatformThread {
			size += len(d.Unmounted[i].IDs)
		}
	}
	return size
}
