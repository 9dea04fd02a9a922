package threaddump

import (
	"bytes"
	"cmp"
	"strconv"
)

// A Plain takes the plain format of Thread.dump_to_file a line at a time.
type Plain struct {
	All     *All
	current Thread
	frames  frameText
}

// IsPlainHeader reports whether line is the first of a thread.
func IsPlainHeader(line []byte) bool {
	_, ok := parsePlainHeader(line)
	return ok
}

// parsePlainHeader parses `#22 "name" virtual WAITING 2027-01-04T11:01:16Z`. JDK 21
// has neither the state nor the time.
func parsePlainHeader(line []byte) (t Thread, ok bool) {
	if len(line) == 0 || line[0] != '#' {
		return t, false
	}
	number, rest, _ := bytes.Cut(line[1:], []byte(` "`))
	id, err := strconv.ParseUint(string(number), 10, 64)
	end := bytes.LastIndexByte(rest, '"')
	if err != nil || end < 0 || id == 0 {
		return t, false
	}
	t.ID, t.Name = id, string(rest[:end])
	rest, t.Virtual = bytes.CutPrefix(rest[end+1:], []byte(" virtual"))
	state, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	t.State = string(state)
	return t, true
}

// Line takes the next line, without its end. It reports whether that is part of the dump.
func (p *Plain) Line(line []byte) bool {
	if t, ok := parsePlainHeader(line); ok {
		p.Flush()
		p.current = t
		return true
	}
	text := bytes.TrimPrefix(bytes.TrimSpace(line), []byte("at "))
	switch {
	case p.current.ID == 0:
		return false
	case len(text) == 0:
		p.Flush()
	case bytes.HasPrefix(text, []byte("- ")):
		if p.current.lockLine(string(text), p.frames.depth()) {
			p.current.Waits = p.current.awaited.id
		}
	case !isFrame(text):
		return false
	default:
		p.All.traces.learn(text, p.current.Virtual)
		p.frames.add(text)
	}
	return true
}

// Flush ends the current thread, as the end of the text does. It reports whether there was one.
func (p *Plain) Flush() bool {
	t := p.current
	if t.ID != 0 {
		t.Trace = p.All.traces.get(p.frames.text, splitLines)
		// Unlike JDK 21's JSON, this format marks every virtual thread.
		if !t.Virtual {
			t.State = cmp.Or(t.State, "unknown")
		}
		p.All.add(t)
	}
	p.current = Thread{}
	p.frames.reset()
	return t.ID != 0
}
