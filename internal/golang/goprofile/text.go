package goprofile

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const titleMarker = " profile: total "

var titlePattern = regexp.MustCompile(`(` + allName + `|` + leaksName + `)` + titleMarker + `(\d{1,9})$`)

// A TextParser takes the text of one profile a line at a time:
//
//	goroutine profile: total 12
//	12 @ 0x47d92e 0x480ac5 0x4d95f5 0x483de1
//	# labels: {"tenant":"acme"}
//	#	0x480ac4	time.Sleep+0x164	/go/src/runtime/time.go:363
//	#	0x4d95f4	main.poll+0x34		/src/main.go:14
//
// The return addresses after the count include the runtime's frames, which the other lines leave out.
// Every parked goroutine has the same first one, in runtime.gopark. So once a record has shown
// that address, as the one above does, it tells the other parked goroutines from those that compute.
type TextParser struct {
	builder
	total int
	// current is the record that is being read. Its count is zero if there is none.
	current textRecord
	// parkAddress is the return address in runtime.gopark, or empty.
	parkAddress string
	// firstAddresses has that of each record in the builder.
	firstAddresses []string
}

type textRecord struct {
	count               int64
	firstAddress, state string
	stack               events.Stack
	labels              map[string]string
}

// NewTextParser returns a parser if line ends with the title of a profile, and that title. Otherwise it returns nil.
func NewTextParser(line []byte, check SizeCheck) (p *TextParser, title []byte) {
	if !bytes.Contains(line, []byte(titleMarker)) { // This is much faster than the pattern.
		return nil, nil
	}
	match := titlePattern.FindSubmatch(line)
	if match == nil {
		return nil, nil
	}
	total, _ := strconv.Atoi(string(match[2]))
	return &TextParser{isOfLeaks: string(match[1]) == leaksName, check: check, total: total}, match[0]
}

// Line takes the next line, without its end. It reports whether that is part of the profile.
func (p *TextParser) Line(line []byte) (bool, error) {
	text := strings.ReplaceAll(string(line), "#011", "\t") // That is syslog's escape for a tab.
	if labels, ok := strings.CutPrefix(text, "# labels: {"); ok && p.current.count > 0 {
		p.current.labels = traceback.ParseLabels(strings.TrimSuffix(labels, "}"))
		return true, p.grow(len(text) + labelSize*len(p.current.labels))
	}
	if frame, ok := parseFrame(text); ok && p.current.count > 0 {
		if len(p.current.stack) == 0 { // The runtime's frames are hidden, so the first one decides.
			state := inferState(events.Stack{frame})
			if err := p.admitState(p.current.count, state); err != nil {
				return true, err
			}
			p.current.state = state
		}
		p.current.stack = append(p.current.stack, frame)
		return true, p.grow(len(text) + frameSize)
	}
	number, addresses, ok := strings.Cut(text+" ", " @ ")
	if !ok || (addresses != "" && !strings.HasPrefix(addresses, "0x")) {
		return false, nil
	}
	p.flush()
	count, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || p.tasks >= p.total {
		return false, nil //nolint:nilerr // This is a record of another profile, such as that of the heap.
	}
	if err := p.admit(count); err != nil {
		return true, err
	}
	first, _, _ := strings.Cut(addresses, " ")
	p.current = textRecord{count: count, firstAddress: strings.Clone(first)}
	return true, nil
}

// parseFrame parses "# 0x4d95f4 main.poll+0x34 /src/main.go:14", with tabs or spaces.
func parseFrame(line string) (events.Frame, bool) {
	next := func() (field string) {
		end := strings.IndexAny(line+" ", " \t")
		field, line = line[:end], strings.TrimLeft(line[end:], " \t")
		return field
	}
	mark, address, call := next(), next(), next()
	offset, colon := strings.LastIndex(call, "+0x"), strings.LastIndexByte(line, ':')
	if mark != "#" || !strings.HasPrefix(address, "0x") || offset < 0 || colon < 0 {
		return events.Frame{}, false
	}
	number, err := strconv.Atoi(line[colon+1:])
	return events.Frame{Function: call[:offset], File: line[:colon], Line: number}, err == nil
}

// flush ends the current record, if there is one.
func (p *TextParser) flush() {
	r := p.current
	if r.count == 0 {
		return
	}
	p.current = textRecord{}
	if r.state != "" && traceback.IsOwnWait(r.state) && p.parkAddress == "" {
		p.parkAddress = r.firstAddress // The largest records come first, and are the surest.
	}
	p.firstAddresses = append(p.firstAddresses, r.firstAddress)
	p.add(r.count, cmp.Or(r.state, parkedState), r.stack, r.labels)
}

// Dump ends the profile and returns it. It returns nil if the profile
// has grown too large, or if it announces tasks and lists none.
func (p *TextParser) Dump() *dump.Dump {
	p.flush()
	if p.grow(0) != nil || (p.tasks == 0 && p.total > 0) {
		return nil
	}
	hasHiddenWaits := false
	for i := range p.records {
		task := &p.records[i].task
		if task.State != parkedState {
			continue
		}
		hasHiddenWaits = true
		switch {
		case p.isOfLeaks, p.firstAddresses[i] == p.parkAddress && p.parkAddress != "":
		case p.parkAddress != "":
			task.State, task.Wait = "runnable", nil
		default:
			task.State, task.Wait = ambiguousState, nil
		}
	}
	d := p.dump()
	if hasHiddenWaits {
		d.Notes = append(d.Notes, "The text of a profile does not tell a send, a receive and a select apart.")
	}
	if p.tasks != p.total {
		d.Notes = append(d.Notes, "The profile announces "+printable.Count(p.total, "task")+" and lists "+
			printable.Number(p.tasks)+", so it is cut off or damaged.")
	}
	return d
}
