//go:build linux

package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestDemoDiagnosesAndCleansUp(t *testing.T) {
	t.Parallel()
	// Away from the checkout and without a go command, as once installed.
	dir := t.TempDir()
	cmd := command(t, copyBinary(t, testtarget.CLI(t)), "demo", "-duration=1s")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}

	text := run(t, cmd).output(t)
	wantPhrases(t, "the text", text, "$ vtdiag why", "critical deadlock", "100 more", "taken in demo.transfer",
		"pin-hotspot", "Remedy", "blocked on", "vtdiag: pinned", "by pinned time")
	wantOnlyText(t, text)
	wantFiles(t, dir)
	process := regexp.MustCompile(`Process: (\d+)`).FindStringSubmatch(text)
	if process == nil {
		t.Fatalf("the text names no process:\n%s", text)
	}
	if _, err := os.Stat("/proc/" + process[1]); err == nil {
		t.Errorf("process %s outlived the demo", process[1])
	}
}
