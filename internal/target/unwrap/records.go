package unwrap

import (
	"bufio"
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// MaxRecord bounds a line of the file. It is enough for a dump of 300,000 tasks in one record.
const MaxRecord = 256 << 20

// maxDepth bounds records within records, as when Docker's JSON holds a logger's.
const maxDepth = 3

// records turns the lines of a file into the lines that they hold.
type records struct {
	file           *bufio.Reader
	number         int
	err            error
	endsWithinLine bool
	firstSkipped   int

	// checked counts the bytes ahead that have been searched for markers, and isPlain says that they have none.
	checked int
	isPlain bool

	// pending is a stack of the texts whose lines come before the file's next.
	pending []text
	// key names the field in which the start of a task was last seen.
	key            string
	hasLookedAhead bool
	// partial holds the pieces of a line that a container's runtime has split.
	partial []byte
	// tests holds the output of the packages that go test has not finished, which takes held bytes.
	tests map[string][]text
	held  int
}

// A text is one or more lines out of a record.
type text struct {
	Line
	depth int
}

// markers holds a piece of everything that wraps or marks up a line. Plain Go tracebacks have none.
var markers = [][]byte{{'"'}, {'\\'}, {'#'}, {'<'}, {'\x1b'}, []byte("]("), []byte("P "), noBreakSpace}

// noBreakSpace is what text that is copied from a web page may have for a space.
var noBreakSpace = []byte("\u00a0")

// next is a [source].
func (r *records) next() (Line, bool) {
	for {
		var t text
		if len(r.pending) > 0 {
			t = r.pop()
		} else if line, isPlain, ok := r.read(); ok {
			t.Line = Line{line, r.number}
			if isPlain && r.key == "" && r.partial == nil {
				return t.Line, true
			}
		} else if r.flush() {
			continue
		} else {
			return Line{}, false
		}
		if bytes.Contains(t.Text, noBreakSpace) {
			t.Text = bytes.ReplaceAll(t.Text, noBreakSpace, []byte(" "))
		}
		if t.depth == maxDepth || !r.open(t) {
			return Line{removeMarkup(t.Text), t.Number}, true
		}
	}
}

// read returns the file's next line within [MaxRecord]. It is plain if it surely has no marker.
func (r *records) read() (line []byte, isPlain, ok bool) {
	for r.err == nil {
		line, r.err = r.file.ReadSlice('\n')
		if errors.Is(r.err, bufio.ErrBufferFull) {
			line = r.readLong(line)
		}
		if len(line) == 0 {
			continue
		}
		r.number++
		r.endsWithinLine = r.err != nil && line[len(line)-1] != '\r'
		r.checked -= len(line)
		isPlain = r.isPlain && r.checked >= 0
		if r.checked <= 0 {
			r.checkAhead()
		}
		return withoutEnd(line), isPlain, true
	}
	return nil, false, false
}

// readLong returns a line that is longer than the buffer, or nothing if it must be skipped.
func (r *records) readLong(start []byte) []byte {
	pieces, size := [][]byte{bytes.Clone(start)}, len(start)
	for errors.Is(r.err, bufio.ErrBufferFull) {
		var piece []byte
		piece, r.err = r.file.ReadSlice('\n')
		size += len(piece)
		if size <= MaxRecord {
			pieces = append(pieces, bytes.Clone(piece))
		}
	}
	if size > MaxRecord {
		r.number++
		r.checked = 0
		r.skip()
		return nil
	}
	return slices.Concat(pieces...)
}

func (r *records) skip() {
	if r.firstSkipped == 0 {
		r.firstSkipped = r.number
	}
}

// checkAhead searches many lines for markers at once, which is far faster than each alone.
func (r *records) checkAhead() {
	ahead := r.buffered(32 << 10)
	r.checked = len(ahead)
	r.isPlain = !slices.ContainsFunc(markers, func(marker []byte) bool { return bytes.Contains(ahead, marker) })
}

// buffered returns bytes that follow the current line, and leaves that valid.
func (r *records) buffered(most int) []byte {
	ahead, _ := r.file.Peek(min(r.file.Buffered(), most)) // It cannot fail for what is buffered.
	return ahead
}

func withoutEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// push puts the text that a record holds before all other lines.
func (r *records) push(record text, content []byte) {
	r.pending = append(r.pending, text{Line{content, record.Number}, record.depth + 1})
}

// pop takes the first line of the pending texts.
func (r *records) pop() text {
	top := &r.pending[len(r.pending)-1]
	first := *top
	first.Text, top.Text, _ = bytes.Cut(top.Text, []byte("\n"))
	if len(top.Text) == 0 {
		r.pending = r.pending[:len(r.pending)-1]
	}
	first.Text = withoutEnd(first.Text)
	return first
}

var (
	syslogEscapes = strings.NewReplacer("#012", "\n", "#011", "\t", "#015", "\r")
	quoteEscapes  = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\"`, `"`)
	syslogHeader  = regexp.MustCompile(`^(\w{3} [ \d]\d [\d:]{8}|\d{4}-\S+) \S+ [^\s:]+: `)
	// criPrefix is what Kubernetes puts before a line. P marks a piece of one, and F its last piece.
	criPrefix = regexp.MustCompile(`^\S+ std(?:out|err) ([PF]) `)
)

// open takes a line that wraps other text, and reports whether it is one.
func (r *records) open(t text) bool {
	// A file whose lines end in CR alone has been read as one line.
	if t.depth == 0 && r.number == 1 && r.err != nil && bytes.IndexByte(t.Text, '\r') >= 0 {
		r.push(t, append(bytes.ReplaceAll(t.Text, []byte("\r"), []byte("\n")), '\n'))
		return true
	}
	if r.joinCRI(t) || r.openFields(t) {
		return true
	}
	hasLines := bytes.Contains(t.Text, []byte("#012"))
	if hasLines {
		t.Text = t.Text[len(syslogHeader.Find(t.Text)):] // It is no prefix, since only the first line has it.
	}
	if hasLines || bytes.Contains(t.Text, []byte("#011")) {
		r.push(t, []byte(syslogEscapes.Replace(string(t.Text))))
		return true
	}
	// A record may be cut off, or of no known syntax.
	if bytes.Count(t.Text, []byte(`\n`)) > 1 {
		content := []byte(quoteEscapes.Replace(string(t.Text)))
		if hasShape(content, Shape.isOpening) && hasShape(content, Shape.isFrame) {
			r.push(t, content)
			return true
		}
	}
	return false
}

// joinCRI takes a piece of a line that Kubernetes has split, and reports whether t is one.
func (r *records) joinCRI(t text) bool {
	if t.depth > 0 || (r.partial == nil && !bytes.Contains(t.Text, []byte(" P "))) {
		return false
	}
	prefix := criPrefix.FindSubmatch(t.Text)
	if prefix == nil {
		return false
	}
	piece := t.Text
	if r.partial != nil {
		piece = piece[len(prefix[0]):]
	} else {
		// The whole line has the prefix that its neighbours have.
		piece = bytes.Replace(piece, []byte(" P "), []byte(" F "), 1)
	}
	r.addPiece(t, piece, string(prefix[1]) == "F")
	return true
}

// addPiece adds to the line that is being put together.
func (r *records) addPiece(record text, piece []byte, isLast bool) {
	if len(r.partial)+len(piece) > MaxRecord {
		r.skip()
	} else {
		r.partial = append(r.partial, piece...)
	}
	if isLast {
		r.push(record, r.partial)
		r.partial = nil
	}
}

// addTestOutput holds output of go test -json until its package ends, since those of several are interleaved.
func (r *records) addTestOutput(record text, pkg string, output []byte) {
	r.held += len(output) + lineCost
	if r.held > maxHeld {
		r.err = errTooMuchHeld
		return
	}
	if r.tests == nil {
		r.tests = map[string][]text{}
	}
	texts := r.tests[pkg]
	if last := len(texts) - 1; last >= 0 && !bytes.HasSuffix(texts[last].Text, []byte("\n")) {
		texts[last].Text = append(texts[last].Text, output...)
		r.held -= lineCost
		return
	}
	r.tests[pkg] = append(texts, text{Line{output, record.Number}, record.depth + 1})
}

// endTests releases the output of a package.
func (r *records) endTests(pkg string) {
	for _, t := range slices.Backward(r.tests[pkg]) {
		r.pending = append(r.pending, t)
		r.held -= len(t.Text) + lineCost
	}
	delete(r.tests, pkg)
}

// flush releases what is still held at the end of the file, and reports whether there was anything.
func (r *records) flush() bool {
	for _, pkg := range slices.Sorted(maps.Keys(r.tests)) {
		r.endTests(pkg)
	}
	if r.partial != nil {
		r.addPiece(text{Number: r.number}, nil, true)
	}
	return len(r.pending) > 0
}
