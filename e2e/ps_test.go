//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// ps sees every process, so it runs in a pid namespace that has only the
// target, its ten children that are not Go, and vtdiag itself.
func TestPsListsOnlyOtherGoProcesses(t *testing.T) {
	t.Parallel()
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	hostileName := filepath.Join(filepath.Dir(binary), "evil\x1b[2J\nforged")
	check(t, os.Rename(binary, hostileName))
	p := testtarget.StartUnder(t, isolated(t, hostileName, "children"))

	output := run(t, beside(t, p, testtarget.CLI(t), "ps")).output(t)
	wantOnlyText(t, output)
	rows := strings.Split(strings.TrimSpace(output), "\n")
	if len(rows) != 2 {
		t.Fatalf("want a heading and one row:\n%s", output)
	}
	wantPhrases(t, "the heading", rows[0], "PID")
	wantEqual(t, "the pid", strings.Fields(rows[1])[0], "1")
	wantPhrases(t, "the row", rows[1], runtime.Version(), "evil")
}
