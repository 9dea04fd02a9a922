package unwrap

import (
	"bytes"
	"encoding/json/jsontext"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxFields bounds the fields of a record that are looked at.
	maxFields = 1000
	// dockerPiece is the size at which Docker splits a line.
	dockerPiece = 16 << 10
)

// messageKeys are the usual names of a message in JSON, such as those of Docker, journald and Google's logging.
var messageKeys = []string{"/log", "/message", "/msg", "/textpayload"}

// crashCause matches the lines with which Go begins a crash, which may come before the key is known.
var crashCause = regexp.MustCompile(`^(panic|fatal error|runtime|SIG[A-Z]+): `)

// A field is a text in a record. Its key is a JSON pointer, or a name in logfmt.
type field struct {
	key   string
	value []byte
}

type fields []field

func (f fields) get(key string) ([]byte, bool) {
	i := slices.IndexFunc(f, func(f field) bool { return strings.EqualFold(f.key, key) })
	if i < 0 {
		return nil, false
	}
	return f[i].value, true
}

// openFields takes a record of JSON or logfmt that has a message, and reports whether t is one.
func (r *records) openFields(t text) bool {
	all := parseFields(t.Text)
	if len(all) == 0 {
		return false
	}
	if r.takeTestEvent(t, all) {
		return true
	}
	if !r.hasLookedAhead {
		r.hasLookedAhead = true
		r.learnKeyAhead()
	}
	// A record may be split in the middle of anything, so Docker's are joined before they are looked at.
	if piece, ok := all.get("/log"); ok && (r.partial != nil || len(piece) == dockerPiece) {
		r.addPiece(t, piece, len(piece) < dockerPiece || bytes.HasSuffix(piece, []byte("\n")))
		return true
	}
	message, ok := r.message(all, t.Text[0] == '{')
	if ok {
		r.push(t, message)
	}
	return ok
}

// message returns the field that has the start of a task, or else the one that last had. Failing
// that, a record that is a whole line has the cause of a crash, or a message under one of the usual keys.
func (r *records) message(all fields, isWholeLine bool) ([]byte, bool) {
	if r.learnKey(all) || r.key != "" {
		if value, ok := all.get(r.key); ok {
			return value, true
		}
	}
	for _, f := range all {
		if crashCause.Match(f.value) && isWholeLine {
			return f.value, true
		}
	}
	for _, key := range messageKeys {
		if value, ok := all.get(key); ok && isWholeLine {
			return value, true
		}
	}
	return nil, false
}

// learnKey looks for the field that has the start of a task, and reports whether there is one.
func (r *records) learnKey(all fields) bool {
	for _, f := range all {
		// The JDK's and vtdiag's own JSON name threads, and are dumps themselves.
		if path.Base(f.key) != "name" && hasShape(f.value, Shape.isOpening) {
			r.key = f.key
			return true
		}
	}
	return false
}

// learnKeyAhead finds the key early, for the lines that come before a dump's first task.
func (r *records) learnKeyAhead() {
	for line := range bytes.Lines(r.buffered(windowBytes)) {
		if r.learnKey(parseFields(withoutEnd(line))) {
			return
		}
	}
}

// takeTestEvent takes a record of go test -json, and reports whether all are the fields of one.
func (r *records) takeTestEvent(t text, all fields) bool {
	action, hasAction := all.get("/Action")
	pkg, hasPackage := all.get("/Package")
	output, hasOutput := all.get("/Output")
	_, isOfTest := all.get("/Test")
	switch {
	case !hasAction || (!hasPackage && !hasOutput):
		return false
	case hasOutput:
		r.addTestOutput(t, string(pkg), output)
	case !isOfTest && slices.Contains([]string{"pass", "fail", "skip"}, string(action)):
		r.endTests(string(pkg))
	}
	return true
}

// parseFields returns the texts in a record, which may follow a prefix.
func parseFields(line []byte) fields {
	line = TrimEnd(line)
	if start := bytes.IndexByte(line, '{'); start >= 0 && bytes.HasSuffix(line, []byte("}")) {
		if all := parseJSON(line[start:]); all != nil {
			return all
		}
	}
	return parseLogfmt(line)
}

// parseJSON returns the strings in an object at any depth, or nil if it is malformed.
func parseJSON(object []byte) (all fields) {
	d := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for len(all) < maxFields {
		token, err := d.ReadToken()
		if err != nil {
			return nil
		}
		if d.StackDepth() == 0 {
			break
		}
		// In an object, names are the odd tokens.
		const maxNesting = 8
		within, count := d.StackIndex(d.StackDepth())
		if token.Kind() == '"' && (within != '{' || count%2 == 0) && d.StackDepth() <= maxNesting {
			all = append(all, field{string(d.StackPointer()), []byte(token.String())})
		}
	}
	return all
}

// parseLogfmt returns the values in `level=info msg="a b"`, or nil if a quote is not closed.
func parseLogfmt(line []byte) (all fields) {
	if bytes.IndexByte(line, '=') < 0 {
		return nil
	}
	for rest := string(line); len(all) < maxFields; {
		before, after, ok := strings.Cut(rest, "=")
		if !ok {
			break
		}
		var value string
		if strings.HasPrefix(after, `"`) {
			quoted, err := strconv.QuotedPrefix(after)
			if err != nil {
				return nil
			}
			value, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
			rest = after[len(quoted):]
		} else {
			value, rest, _ = strings.Cut(after, " ")
		}
		all = append(all, field{before[strings.LastIndexAny(before, " \t")+1:], []byte(value)})
	}
	return all
}
