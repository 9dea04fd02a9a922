package traceback

import (
	"bytes"
	"regexp"
)

// goleakTitle matches what uber-go/goleak prints in place of a header, or before it until its version 1.3.
// The report is a formatted slice, so the first title follows a bracket and the others a space.
var goleakTitle = regexp.MustCompile(`[\[ ]?Goroutine (\d+) in state (.+), with \S* on top of the stack:$`)

// GoleakTitle returns the end of line if that begins a goroutine in a report of goleak's, or else nil.
func GoleakTitle(line []byte) []byte {
	if !hasSuffix(line, " on top of the stack:") { // This is much faster than the pattern.
		return nil
	}
	return goleakTitle.Find(line)
}

// Title is like [Parser.Line] for what [GoleakTitle] has returned.
func (p *Parser) Title(title []byte) {
	header := goleakTitle.ReplaceAll(bytes.TrimLeft(title, "[ "), []byte(Opening+"$1 [$2]:"))
	p.Flush()
	p.isTitled = p.Line(header)
}
