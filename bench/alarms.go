package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
)

// look runs a command of vtdiag's that examines t once, and returns its dump.
func (h *harness) look(ctx context.Context, t *target, args ...string) (*dump.Dump, error) {
	var d *dump.Dump
	err := readOutput(ctx, func(r io.Reader) (err error) {
		d, err = dump.ReadJSON(r)
		return err
	}, h.program("vtdiag"), slices.Concat(args, []string{"-format", "json", t.pid})...)
	return d, err
}

// why fails unless vtdiag why has listed tasks and compared two looks, without which its silence is worth nothing.
func (h *harness) why(ctx context.Context, t *target) (*dump.Dump, error) {
	d, err := h.look(ctx, t, "why")
	if err == nil && (d.Interval == 0 || len(d.Tasks)+len(d.Unmounted) == 0) {
		err = fmt.Errorf("vtdiag why has not examined process %s, and notes %q", t.pid, d.Notes)
	}
	return d, err
}

// alarmsOf returns the text of each finding above info.
func alarmsOf(d *dump.Dump) (alarms []string) {
	for _, f := range d.Findings {
		if f.Severity != dump.Info {
			alarms = append(alarms, fmt.Sprintf("%s %s: %s\n  Site: %s. Culprits: %v. Affected: %d.\n  Remedy: %s",
				f.Severity, f.Kind, f.Message, f.Site, f.Culprits, f.Affected, f.Remedy))
		}
	}
	return alarms
}

// silence is a row whose target is no alarm in some extent of looking. It prints each alarm whole.
func silence(measure, extent string, alarms []string) row {
	for _, alarm := range alarms {
		log.Printf("false alarm (%s): %s", measure, alarm)
	}
	return row{
		measure: measure + ", findings above `info`",
		vtdiag:  fmt.Sprintf("%d in %s", len(alarms), extent),
		target:  "0",
		met:     len(alarms) == 0,
	}
}

// control is a row that shows that silence means something: a sick process must raise a finding of a kind.
func control(measure string, kind dump.FindingKind, alarms []string) row {
	r := row{measure: "Control: " + measure, vtdiag: "not raised", target: fmt.Sprintf("`%s`", kind)}
	if slices.ContainsFunc(alarms, func(alarm string) bool { return strings.Contains(alarm, string(kind)) }) {
		r.vtdiag, r.met = "raised", true
	}
	return r
}
