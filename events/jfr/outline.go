package jfr

import (
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
)

// An Outline is what a recording tells besides the four events. Only vtdiag's own
// have findings and exits, of which it holds the latest 1,000, oldest first.
type Outline struct {
	// Start and End bound the time that the recording covers. They are zero if no chunk could be read.
	Start, End time.Time
	Findings   []Finding
	Exits      []Exit
}

// A Finding is one that appeared during a recording. Its Culprits, Affected and Objects are not stored.
type Finding struct {
	dump.Finding
	Time time.Time
	PID  int
}

// An Exit is the end of a program that was recorded.
type Exit struct {
	Time time.Time
	PID  int
	// IsExec says that the process lived on, with another program.
	IsExec bool
}

// AddFinding adds a finding to the next chunk.
func (w *Writer) AddFinding(f Finding) {
	body := w.body.uints(idFinding, w.ticks(f.Time), uint64(f.PID)).string(string(f.Kind)).string(string(f.Severity))
	w.add(body.string(f.Message).string(f.Remedy).string(f.Site).string(strings.Join(f.Details, "\n")))
}

// AddExit adds the end of a program to the next chunk.
func (w *Writer) AddExit(e Exit) {
	w.add(w.body.uints(idExit, w.ticks(e.Time), uint64(e.PID)).bool(e.IsExec))
}

func outlineOf(read jfrchunk.Ending) Outline {
	outline := Outline{Start: read.Start.UTC(), End: read.Time.UTC()}
	for _, r := range read.Remarks {
		if r.Class == jfrchunk.ExitClass {
			outline.Exits = append(outline.Exits, Exit{Time: r.Time, PID: r.PID, IsExec: r.IsExec})
			continue
		}
		outline.Findings = append(outline.Findings, Finding{Time: r.Time, PID: r.PID,
			Kind: dump.FindingKind(r.Kind), Severity: dump.Severity(r.Severity),
			Message: r.Message, Details: linesOf(r.Details), Remedy: r.Remedy, Site: r.Site})
	}
	return outline
}

// linesOf returns nil for an empty text.
func linesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}
