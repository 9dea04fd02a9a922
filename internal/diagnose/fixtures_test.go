package diagnose_test

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target/dumpfile"
	"github.com/vtdiag/vtdiag/internal/target/input"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixturePath(name string) string { return filepath.Join("testdata", name+".gz") }

// readFixture returns the diagnosed dump of a file that a real process gave. See TestRecord.
func readFixture(t *testing.T, name string) (d *dump.Dump) {
	t.Helper()
	check(t, input.Read(t.Context(), fixturePath(name), func(r io.Reader) (err error) {
		d, err = dumpfile.Read(r, 0)
		return err
	}))
	return d
}

// describe returns a line for each finding. It names the culprits by where they are in the program,
// which the scenarios fix, and not by their ids.
func describe(d *dump.Dump) []string {
	sites := map[uint64]string{}
	for task := range d.All() {
		sites[task.ID] = task.Stack.Site(task.CreatedBy).Function
	}
	var lines []string
	for _, f := range d.Findings {
		line := strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Site))
		atSite := 0
		for _, id := range f.Culprits {
			if sites[id] == f.Site {
				atSite++
			}
		}
		if atSite != len(f.Culprits) {
			line += ", culprits elsewhere"
		}
		if atSite > 0 {
			line += fmt.Sprint(", culprits ", atSite)
		}
		if f.Affected > 0 {
			line += fmt.Sprint(", affected ", f.Affected)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEachFixtureGetsItsScenariosDiagnosis(t *testing.T) {
	const (
		starved         = "critical carrier-starvation Target.takeLock, culprits 2, affected 1"
		slowInitializer = "critical carrier-starvation Incidents.fetchSettings, culprits 1, affected 20"
		slowCache       = "critical carrier-starvation Incidents.fetchPrice, culprits 1, affected 20"
	)
	want := map[string][]string{
		"go-deadlock.json":        {"critical limiter-deadlock main.deadlock.func1.1, culprits 2"},
		"go-nested-deadlock.json": {"critical limiter-deadlock main.deadlock.func1.1.1.1, culprits 2"},
		"go-saturated.json":       nil,
		"go-semaphore.json":       nil,
		"go-foreign.json":         {"info foreign-threads"},
		"go-raw.json":             {"warning processor-held main.readRaw, culprits 1"},
		"go-limit.json":           {"warning thread-limit", "warning pin-hotspot main.readEmptyPipe, culprits 165"},
		"go-exhaust.log":          {"critical thread-limit", "warning pin-hotspot main.readEmptyPipe, culprits 98"},

		"jdk21-starved.json":          {starved},
		"jdk25-starved.json":          {starved},
		"jdk25-starved.threads.json":  {starved},
		"jdk25-starved.threads.txt":   {starved},
		"jdk21-slow-initializer.json": {slowInitializer},
		"jdk25-slow-initializer.json": {slowInitializer},
		"jdk21-slow-cache.json":       {slowCache},
		"jdk21-brief-pins.json":       {"warning pin-pressure Incidents.query"},
		// Thread.print does not count the tasks that are queued.
		"jdk25-starved.print.txt":          {"critical carrier-starvation Target.takeLock, culprits 2"},
		"jdk25-slow-initializer.print.txt": {"critical carrier-starvation Incidents.fetchSettings, culprits 1, affected 3"},
		// From JDK 24 monitors do not pin, so these scenarios are healthy.
		"jdk25-slow-cache.json": nil,
		"jdk25-brief-pins.json": nil,
	}
	for name, findings := range want {
		if diff := cmp.Diff(findings, describe(readFixture(t, name))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// The JDK's own files show less than its memory. What they cannot prove is a note, and no finding.
func TestAThreadDumpSaysWhatItCannotShow(t *testing.T) {
	for _, c := range []struct {
		name            string
		mounted, pinned int
		note            string
	}{
		{"jdk21-starved.print.txt", 2, 0, "Thread.print has neither"},
		{"jdk21-starved.threads.json", 2, 2, "Every mounted task is pinned"},
		{"jdk21-starved.threads.txt", 2, 2, "Every mounted task is pinned"},
		{"jdk21-slow-cache.threads.json", 4, 1, "one that waits to enter a monitor counts as running"},
		{"jdk21-slow-cache.threads.txt", 4, 1, "one that waits to enter a monitor counts as running"},
	} {
		d := readFixture(t, c.name)
		if d.Summary.Mounted != c.mounted || d.Summary.Pinned != c.pinned || len(d.Findings) > 0 {
			t.Errorf("%s: got %+v and %+v", c.name, d.Summary, d.Findings)
		}
		if !strings.Contains(strings.Join(d.Notes, " "), c.note) {
			t.Errorf("%s: the notes lack %q: %q", c.name, c.note, d.Notes)
		}
	}
}

func TestEachFixtureKeepsItsFindingsWhenSavedAndReadAgain(t *testing.T) {
	paths, err := filepath.Glob(fixturePath("*"))
	if err != nil || len(paths) == 0 {
		t.Fatal("no fixtures: ", err)
	}
	for _, path := range paths {
		d := readFixture(t, strings.TrimSuffix(filepath.Base(path), ".gz"))
		var saved bytes.Buffer
		check(t, d.WriteJSON(&saved))
		again, err := dumpfile.Read(&saved, 0)
		check(t, err)
		if diff := cmp.Diff(d.Findings, again.Findings); diff != "" {
			t.Errorf("%s (-saved +read):\n%s", path, diff)
		}
	}
}
