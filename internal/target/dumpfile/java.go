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

// A javaReader takes the lines of one of the JDK's two formats of text.
type javaReader struct {
	// line takes the next line, and reports whether it is part of the dump.
	line      func([]byte) bool
	checkSize func() error
	end       func()
}

// recognizeJava reports whether a line of the log begins one of the JVM's formats, and if so starts to read that.
func (s *scanner) recognizeJava(raw []byte) (bool, error) {
	if title := from(raw, threaddump.PrintTitle); title != nil {
		s.end()
		s.learnPrefix(raw, title)
		s.java = newPrintReader(s, title)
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

func newPrintReader(s *scanner, title []byte) *javaReader {
	var p threaddump.Print
	p.Line(title)
	start, size := s.number, 0
	return &javaReader{
		line: func(line []byte) bool {
			// Syslog writes a tab as #011.
			text := bytes.TrimPrefix(bytes.TrimSpace(line), []byte("#011"))
			if p.Ended || bytes.Contains(text, []byte(threaddump.PrintTitle)) {
				return false
			}
			p.Line(text)
			size += len(text)
			return true
		},
		// It lists only platform threads, so its whole size is the measure.
		checkSize: func() error { return checkSize(0, len(p.Carriers), size/4) },
		end: func() {
			p.Flush()
			d := p.Dump()
			if !p.Ended {
				d.Notes = append(d.Notes, cutNote)
			}
			s.found(d, start)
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
	all := threaddump.NewSaved()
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
		checkSize: func() error { return checkSize(all.Tasks, len(all.Mounted), all.Distinct()) },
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

func readJavaJSON(r io.Reader) (*dump.Dump, error) {
	all := threaddump.NewSaved()
	all.Check = func() error { return checkSize(all.Tasks, len(all.Mounted), all.Distinct()) }
	err := all.ReadJSON(r)
	return all.Dump(), err
}
