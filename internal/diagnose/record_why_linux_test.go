//go:build record

package diagnose_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// TestRecordTwoLooks makes the fixtures that have what vtdiag why reads.
func TestRecordTwoLooks(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{NoCgo: true, Flags: []string{"-trimpath", "-tags=libraries"}})
	for _, name := range []string{
		"lock-order", "lock-forgotten", "log-pipe", "chain", "read-twice", "sql-nested", "sql-timeouts", "none",
	} {
		t.Run(name, func(t *testing.T) { recordTwoLooks(t, "go-"+name, testtarget.Start(t, binary, "hang-"+name)) })
	}
	for _, jdk := range testtarget.LTSJDKs(t) {
		for _, scenario := range [][]string{{"deadlock", "locks"}, {"slow-cache"}, {"busy-locks"}} {
			name := fmt.Sprintf("jdk%d-%s", jdk.Release, strings.Join(scenario, "-"))
			t.Run(name, func(t *testing.T) { recordTwoLooks(t, name, jdk.Start(t, nil, scenario...)) })
		}
	}
}

// recordTwoLooks saves the facts, without the findings and what belongs to the machine.
func recordTwoLooks(t *testing.T, name string, p *testtarget.Process) {
	d, err := target.DumpOptions{}.Why(t.Context(), p.PID, nil)
	check(t, err)
	d.Findings, d.CPU, d.Process.Executable = nil, nil, filepath.Base(d.Process.Executable)
	var text bytes.Buffer
	check(t, d.WriteJSON(&text))
	saveFixture(t, name+".why.json", text.Bytes())
}
