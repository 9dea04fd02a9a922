// Package diagnose finds what is wrong with a program, from the facts that a reader has given.
package diagnose

import "github.com/vtdiag/vtdiag/dump"

// A History remembers the snapshots of one program. The zero value is empty.
type History struct{ earlier dump.History }

// Diagnose sets the findings of d, which is the newest snapshot.
func (h *History) Diagnose(d *dump.Dump) {
	findings := d.Findings
	d.Diagnose()
	h.earlier.Diagnose(d)
	d.Findings = append(findings, d.Findings...)
}
