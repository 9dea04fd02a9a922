package dump

import (
	"strings"
	"testing"
)

func TestTextOpensWithWhatWasAndWasNotExamined(t *testing.T) {
	const why = " For deadlocks, stuck locks and leaks, run vtdiag why.\n"
	hotspot := func(severity Severity, site string) Finding {
		return Finding{Kind: PinHotspot, Severity: severity, Site: site, Message: "Many.", Remedy: "Fewer."}
	}
	summary := Summary{Mounted: 2, Tasks: 104, Threads: 9}
	for want, d := range map[string]Dump{
		"Examined the 2 mounted tasks and the use of 9 threads. No findings among those.\n" +
			"Not examined: 102 waiting tasks." + why: {Summary: summary},
		"Examined the 2 mounted tasks. No findings among those.\nNot examined: any waiting tasks." + why: {},
		"Examined the 2 mounted tasks. No findings above info among those.\nNot examined: any waiting tasks." + why +
			"info pin-hotspot: Many.\n": {Findings: []Finding{hotspot(Info, "a.F")}},
		"warning pin-hotspot: Many.\n  Remedy: Fewer.\n\nNot examined: 102 waiting tasks." + why +
			"info: pin-hotspot in b.F, pin-hotspot in c.F. This may be intended; -format json has the details.\n": {
			Summary:  summary,
			Findings: []Finding{hotspot(Warning, "a.F"), hotspot(Info, "x/b.F"), hotspot(Info, "c.F")},
		},
	} {
		d.Tasks = make([]Task, 2)
		var text strings.Builder
		if err := d.WriteText(&text, TextOptions{}); err != nil {
			t.Fatal(err)
		}
		if got, _, _ := strings.Cut(text.String(), "\nProcess:"); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}
