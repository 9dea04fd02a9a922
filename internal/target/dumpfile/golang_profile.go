package dumpfile

import (
	"io"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/goprofile"
)

// A goProfile is the text of a profile that is being read.
type goProfile struct {
	*goprofile.TextParser
	firstLine int
}

// profileLine takes the title of a profile, or a further line of one. It reports whether raw is either.
func (r *goReader) profileLine(raw []byte) (bool, error) {
	if parser, title := goprofile.NewTextParser(raw, checkSize); parser != nil {
		r.scanner.end()
		r.scanner.learnPrefix(raw, title)
		r.profile = &goProfile{parser, r.scanner.number}
		return true, nil
	}
	if r.profile == nil {
		return false, nil
	}
	return r.profile.Line(r.scanner.strip(raw))
}

// finishProfile hands the profile that is being read to the scanner, if there is one.
func (r *goReader) finishProfile() {
	p := r.profile
	if p == nil {
		return
	}
	r.profile = nil
	d := p.Dump()
	if d == nil { // The log may only mention a profile, and go on to a dump.
		r.scanner.hint = "; a profile announces tasks and lists none, so take it again, with debug=1 or debug=2"
		return
	}
	describeWaits(d)
	r.scanner.found(d, p.firstLine)
}

// readGoProfile reads a file that is a binary profile.
func readGoProfile(r io.Reader) (*dump.Dump, error) {
	d, err := goprofile.ReadBinary(r, checkSize)
	if err == nil {
		describeWaits(d)
	}
	return d, err
}
