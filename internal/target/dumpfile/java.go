package dumpfile

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/threaddump"
)

// A javaReader takes the lines of one of the JVM's formats of text.
type javaReader struct {
	// line takes the next line, and reports whether it is part of the dump.
	line      func([]byte) bool
	checkSize func() error
	end       func()
}

// recognizeJava reports whether a line of the log begins one of the JVM's formats, and if so starts to read that.
func (s *scanner) recognizeJava(raw []byte) (bool, error) {
	if first := printStartIn(raw); first != nil {
		s.end()
		s.learnPrefix(raw, first)
		s.java = newPrintReader(s, first)
		return true, nil
	}
	if header := threaddump.PinHeaderIn(raw); header != nil {
		s.end()
		s.learnPrefix(raw, header)
		s.java = newPinLogReader(s, header)
		return true, nil
	}
	if header := plainHeaderIn(raw); header != nil {
		s.end()
		s.learnPrefix(raw, header)
		s.java = newPlainReader(s, header)
		return true, nil
	}
	if start := from(raw, `  "threadDump": {`); start != nil {
		s.end()
		s.learnPrefix(raw, start)
		return true, s.readJSON(readJavaJSON, &jsonLines{&s.lines, append([]byte("{"), start...)})
	}
	return false, nil
}

// printStartIn returns the part of a line with which Thread.print, or a part of it that was pasted, begins.
func printStartIn(line []byte) []byte {
	if title := from(line, threaddump.PrintTitle); title != nil {
		return title
	}
	if header := from(line, `"`); threaddump.IsPrintHeader(header) {
		return header
	}
	if bytes.HasSuffix(line, []byte(threaddump.ReportTitle)) {
		return from(line, threaddump.ReportTitle)
	}
	return nil
}

func newPrintReader(s *scanner, first []byte) *javaReader {
	var p threaddump.Print
	p.Line(first)
	start := s.number
	return &javaReader{
		// Syslog writes a tab as #011.
		line: func(line []byte) bool { return p.Line(bytes.TrimPrefix(bytes.TrimSpace(line), []byte("#011"))) },
		// Each of its threads has one of the kernel's, and most of its text repeats.
		checkSize: func() error {
			threads, size := p.Size()
			return checkSize(0, threads, size/4)
		},
		end: func() {
			d := p.Dump()
			if d == nil {
				return
			}
			if p.IsCutOff() {
				d.Notes = append(d.Notes, cutNote)
			}
			s.found(d, start)
		},
	}
}

func newPinLogReader(s *scanner, header []byte) *javaReader {
	var log threaddump.PinLog
	log.Line(header)
	start := s.number
	return &javaReader{
		line: log.Line,
		checkSize: func() error {
			pins, size := log.Size()
			return checkSize(0, pins, size)
		},
		end: func() {
			if d := log.Dump(); d != nil {
				s.found(d, start)
			}
		},
	}
}

// plainHeaderIn returns the part of a line that would be the first of Thread.dump_to_file's threads.
func plainHeaderIn(line []byte) []byte {
	quote := bytes.Index(line, []byte(` "`))
	i := bytes.LastIndexByte(line[:max(quote, 0)], '#')
	if i >= 0 && threaddump.IsPlainHeader(line[i:]) && isFirstThread(line[i:]) {
		return line[i:]
	}
	return nil
}

// isFirstThread keeps a log's own `#12 "title"` from being taken for a dump. That
// begins with the main thread, or the next if that has ended.
func isFirstThread(header []byte) bool {
	return bytes.Contains(header, []byte(` "main"`)) || bytes.Contains(header, []byte(` "Reference Handler"`))
}

func newPlainReader(s *scanner, header []byte) *javaReader {
	all := newSavedThreads()
	// Its title is three lines: the pid, the time and the version.
	for i := range s.recent {
		text := string(s.strip(s.recent[(s.otherLines+1+i)%len(s.recent)]))
		if pid, err := strconv.ParseUint(text, 10, 32); err == nil && all.Time.IsZero() {
			all.PID = pid
		} else if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
			all.Time = t
		} else if !all.Time.IsZero() && threaddump.Release(text) > 0 && !strings.Contains(text, " ") {
			all.Version = text
		}
	}
	p := threaddump.Plain{All: all}
	p.Line(header)
	// The first thread's number comes again only in the next dump.
	start, first := s.number, string(header[:bytes.IndexByte(header, ' ')+1])
	return &javaReader{
		line:      func(line []byte) bool { return !bytes.HasPrefix(line, []byte(first)) && p.Line(line) },
		checkSize: all.Check,
		end: func() {
			cut := p.Flush()
			d := all.Dump()
			if cut {
				d.Notes = append(d.Notes, "The dump ends within a thread, so it may be cut off.")
			}
			s.found(d, start)
		},
	}
}

// newSavedThreads returns an empty list of threads that checks the limits of a dump.
func newSavedThreads() *threaddump.All {
	all := threaddump.NewSaved()
	all.Check = func() error { return checkSize(all.Threads(), len(all.Mounted), all.Distinct()) }
	return all
}

func readActuatorJSON(r io.Reader) (*dump.Dump, error) { return newSavedThreads().ReadActuator(r) }

func readJavaJSON(r io.Reader) (*dump.Dump, error) {
	all := newSavedThreads()
	err := all.ReadJSON(r)
	return all.Dump(), err
}
