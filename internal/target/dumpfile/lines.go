package dumpfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/vtdiag/vtdiag/internal/target/unwrap"
)

// bufferSize is how much of a file is read at once.
const bufferSize = 1 << 20

// lines yields the lines that a program printed, from the log that holds them.
type lines struct {
	r *bufio.Reader
	// log is nil until the first line is asked for, since the file may begin with JSON that is read whole.
	log *unwrap.Reader
	// number is the current line's in the file, and count says how many have been unwrapped.
	number, count int
	err           error
	// endsWithinLine says that the lines have ended, and that the file's last line has no end.
	endsWithinLine bool
	prefix         unwrap.Prefix
}

// next returns the next line without its end, but with the log's prefix. It is valid until the next call.
func (l *lines) next() ([]byte, bool) {
	if l.log == nil {
		l.log = unwrap.NewReader(l.r, l.number)
	}
	line, ok := l.log.Next()
	if !ok {
		l.number, l.err, l.endsWithinLine = max(l.log.LinesRead(), 1), l.log.Err(), l.log.EndsWithinLine()
		return nil, false
	}
	l.number, l.count = line.Number, l.count+1
	return trimEnd(line.Text), true
}

func trimEnd(line []byte) []byte { return unwrap.TrimEnd(line) }

// learnPrefix takes what stands in line before start, the first text of a dump, as the log's prefix.
func (l *lines) learnPrefix(line, start []byte) {
	l.prefix = append(l.prefix[:0], line[:len(line)-len(start)]...)
}

// strip returns line without the log's prefix, or whole if it has another.
func (l *lines) strip(line []byte) []byte { return l.prefix.Strip(line) }

// failure returns why the lines have ended, unless the file has.
func (l *lines) failure() error {
	if errors.Is(l.err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut off")
	} else if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}

// A rawLines reads the file as it is. It gives at most a line to each Read, so
// that a decoder takes none past the end of its value.
type rawLines struct{ *lines }

func (r rawLines) Read(p []byte) (int, error) {
	const most = 256 << 10
	text, err := r.r.Peek(min(len(p), most))
	if len(text) == 0 {
		return 0, err
	}
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		text, r.number = text[:end+1], r.number+1
	}
	return r.r.Discard(copy(p, text))
}

// A jsonLines reads JSON that spans lines of a log, also a line at a time.
type jsonLines struct {
	*lines
	pending []byte
}

func (j *jsonLines) Read(p []byte) (int, error) {
	for len(j.pending) == 0 {
		line, ok := j.next()
		if !ok {
			return 0, j.err
		}
		line = bytes.TrimLeft(j.strip(line), " \t")
		if isDumpJSON(line) {
			j.pending = line
		}
	}
	n := copy(p, j.pending)
	j.pending = j.pending[n:]
	return n, nil
}

// isDumpJSON tells a line of indented JSON, or of vtdiag's own, from the log's other lines.
func isDumpJSON(line []byte) bool {
	if len(line) == 0 {
		return false
	}
	return line[0] == '"' || line[0] == '}' || line[0] == ']' ||
		string(line) == "{" || bytes.HasPrefix(line, []byte(`{"id":`))
}
