package jfrchunk

import "time"

// The events of vtdiag's that are about a whole process.
const (
	FindingClass = "vtdiag.Finding"
	ExitClass    = "vtdiag.ProcessExit"
)

// maxRemarks is how many remarks of a recording are kept: the latest.
const maxRemarks = 1000

// A Remark is an event of [FindingClass] or [ExitClass].
type Remark struct {
	Class string
	Time  time.Time
	PID   int
	// IsExec is of an exit, and the rest is of a finding.
	IsExec                                bool
	Kind, Severity, Message, Remedy, Site string
	// Details has a line for each. Earlier versions wrote none.
	Details string
}

// addRemark decodes an event, and adds it to c.remarks if it is sound.
func (c *chunk) addRemark(t *class, in *cursor) {
	r := Remark{Class: t.name}
	for i := range t.fields {
		switch f := &t.fields[i]; f.name {
		case "startTime":
			r.Time = c.time(in.number(f))
		case "pid":
			r.PID = int(in.number(f))
		case "exec":
			r.IsExec = in.number(f) != 0
		case "kind":
			r.Kind = c.text(in, f)
		case "severity":
			r.Severity = c.text(in, f)
		case "message":
			r.Message = c.text(in, f)
		case "remedy":
			r.Remedy = c.text(in, f)
		case "site":
			r.Site = c.text(in, f)
		case "details":
			r.Details = c.text(in, f)
		default:
			in.skip(f, 0)
		}
	}
	if !in.overran() {
		c.remarks = append(c.remarks[max(len(c.remarks)+1-maxRemarks, 0):], r)
	}
}
