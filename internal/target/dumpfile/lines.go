package dumpfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// maxLine bounds a line. A longer one is not part of a dump, and is passed over.
const maxLine = 1 << 20

// lines yields the lines that a program printed, from the log that holds them.
type lines struct {
	r      *bufio.Reader
	number int
	err    error
	// endsWithinLine says that the file's last line has no end.
	endsWithinLine bool
	// prefix is what the log had before the first line of a dump, as a sample of
	// what it has before each.
	prefix []byte
	// rest holds further lines of one JSON record.
	rest []byte
}

// next returns the next line without its end, as the log has it. It is valid until the next call.
func (l *lines) next() (line []byte, ok bool) {
	if len(l.rest) == 0 {
		if line, ok = l.read(); !ok || !bytes.HasPrefix(line, []byte(`{"`)) {
			return line, ok
		}
		// These are the fields of Docker, journald and Google's logging.
		var record struct{ Log, Message, TextPayload *string }
		if json.Unmarshal(line, &record) != nil {
			return line, true
		}
		for _, text := range []*string{record.Log, record.Message, record.TextPayload} {
			if text != nil {
				line = []byte(*text)
			}
		}
		l.rest = line
	}
	line, l.rest, _ = bytes.Cut(l.rest, []byte("\n"))
	return trimEnd(line), true
}

// read returns the next line of the file that is within [maxLine].
func (l *lines) read() ([]byte, bool) {
	for l.err == nil {
		line, err := l.r.ReadSlice('\n')
		l.number++
		for errors.Is(err, bufio.ErrBufferFull) {
			line = nil
			_, err = l.r.ReadSlice('\n')
		}
		l.err = err
		if len(line) > 0 {
			l.endsWithinLine = err != nil
			return trimEnd(line), true
		}
	}
	l.number = max(l.number-1, 1)
	return nil, false
}

func trimEnd(line []byte) []byte {
	for len(line) > 0 && line[len(line)-1] <= ' ' {
		line = line[:len(line)-1]
	}
	return line
}

// learnPrefix takes what stands in line before start, the first text of a dump, as the log's prefix.
func (l *lines) learnPrefix(line, start []byte) {
	l.prefix = append(l.prefix[:0], line[:len(line)-len(start)]...)
}

// strip returns line without the log's prefix, or whole if it has another. Two
// prefixes are the same if they differ only in numbers, such as times.
func (l *lines) strip(line []byte) []byte {
	i, j := 0, 0
	for i < len(l.prefix) && j < len(line) {
		switch {
		case isDigit(l.prefix[i]) && isDigit(line[j]):
			i, j = skipNumber(l.prefix, i), skipNumber(line, j)
		case l.prefix[i] == line[j]:
			i, j = i+1, j+1
		default:
			return line
		}
	}
	if len(trimEnd(l.prefix[i:])) > 0 {
		return line
	}
	return line[j:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func skipNumber(text []byte, i int) int {
	for i < len(text) && (isDigit(text[i]) || text[i] == '.') {
		i++
	}
	return i
}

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
