//go:build record

package diagnose_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// TestRecord makes the fixtures, from the scenarios of package testtarget:
//
//	go test ./internal/diagnose -tags record -run TestRecord
func TestRecord(t *testing.T) {
	t.Run("go", recordGo)
	for _, jdk := range testtarget.LTSJDKs(t) {
		for _, scenario := range []string{"starved", "slow-initializer", "slow-cache", "brief-pins"} {
			t.Run(fmt.Sprint(jdk.Release, scenario), func(t *testing.T) { recordJVM(t, jdk, scenario) })
		}
	}
}

func recordGo(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{Agent: true, Flags: []string{"-trimpath"}})
	for name, scenario := range map[string][]string{
		"semaphore": {"semaphore"}, "limit": {"limit"}, "raw": {"raw"}, "foreign": {"foreign"},
		"deadlock": {"deadlock", "direct"}, "nested-deadlock": {"deadlock", "nested"}, "saturated": {"saturated"},
	} {
		p := testtarget.Start(t, binary, scenario...)
		p.Settle(t, 1)
		recordDump(t, "go-"+name+".json", p)
	}
	_, log := testtarget.Start(t, binary, "exhaust").Wait(t)
	saveFixture(t, "go-exhaust.log", []byte(log))
}

func recordJVM(t *testing.T, jdk testtarget.JDK, scenario string) {
	p := jdk.Start(t, nil, scenario)
	name := fmt.Sprintf("jdk%d-%s", jdk.Release, scenario)
	if scenario == "brief-pins" { // It never settles, and a thread dump cannot show time.
		recordDump(t, name+".json", p)
		return
	}
	p.Settle(t, 0)
	recordDump(t, name+".json", p)

	jcmd := func(args ...string) []byte {
		args = append([]string{strconv.Itoa(p.PID)}, args...)
		out, err := exec.CommandContext(t.Context(), jdk.Tool("jcmd"), args...).Output()
		check(t, err)
		return out
	}
	saveFixture(t, name+".print.txt", jcmd("Thread.print"))
	for format, suffix := range map[string]string{"plain": ".threads.txt", "json": ".threads.json"} {
		file := filepath.Join(t.TempDir(), "threads")
		jcmd("Thread.dump_to_file", "-format="+format, file)
		text, err := os.ReadFile(file)
		check(t, err)
		saveFixture(t, name+suffix, text)
	}
}

// recordDump saves what the reader gives, which has no findings.
func recordDump(t *testing.T, name string, p *testtarget.Process) {
	var text bytes.Buffer
	check(t, target.With(p.PID, func(program target.Program) error {
		d, err := program.Dump(t.Context(), true)
		if err != nil {
			return err
		}
		d.Process.Executable = filepath.Base(d.Process.Executable)
		return d.WriteJSON(&text)
	}))
	saveFixture(t, name, text.Bytes())
}

func saveFixture(t *testing.T, name string, text []byte) {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(text)
	check(t, err)
	check(t, w.Close())
	check(t, os.WriteFile(fixturePath(name), compressed.Bytes(), 0o600))
}
