//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// awaitEvidence waits until dir has n dumps with their recordings, and returns the newest of each.
func awaitEvidence(t *testing.T, dir string, n int) (d *dump.Dump, recording string) {
	t.Helper()
	var files []string
	testtarget.Await(t, "the evidence", func() bool {
		files, _ = filepath.Glob(dir + "/vtdiag-evidence-*")
		return len(files) >= 2*n
	})
	wantEqual(t, "files", len(files), 2*n)
	return decode(t, run(t, vtdiag(t, "dump", files[2*n-1], "-all", "-format", "json")).output(t)), files[2*n-2]
}

func TestEvidenceIsOfTheLeakAndNotOfTheHarmlessPinsBeforeIt(t *testing.T) {
	t.Parallel()
	outside, inside := filepath.Join(t.TempDir(), "new"), t.TempDir()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Agent: true}), "-pin-evidence", inside, "late-leak")
	s := serve(t, pid(p), "-evidence", outside)
	s.awaitMetric(t, `vtdiag_findings{kind="pin-hotspot".*severity="info".*`)

	for i, severity := range []dump.Severity{dump.Warning, dump.Critical} {
		p.Step(t)
		for _, dir := range []string{outside, inside} {
			d, recording := awaitEvidence(t, dir, i+1)
			wantEqual(t, "the first finding's severity", d.Findings[0].Severity, severity)
			tasksIn(t, d, "park", 500)
			if pins := len(printed(t, recording)); pins <= 12 || d.Summary.Pinned <= 12 {
				t.Errorf("%d pins are recorded and %d dumped, want the leak's too", pins, d.Summary.Pinned)
			}
		}
	}
}
