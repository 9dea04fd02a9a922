//go:build linux

package jvm

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// startSource runs a source file in testdata, and opens its JVM.
func startSource(t *testing.T, jdk testtarget.JDK, file string) (*testtarget.Process, *Process) {
	t.Helper()
	// Without performance data, a JVM that is killed leaves no file.
	target := testtarget.Start(t, jdk.Tool("java"),
		"-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", filepath.Join("testdata", file))
	k, err := proc.Open(target.PID)
	check(t, err)
	t.Cleanup(k.Close)
	p, err := Open(k)
	check(t, err)
	return target, p
}

func TestAJDKModuleOutsideTheBootLoaderIsNotTheApplication(t *testing.T) {
	for _, jdk := range testtarget.LTSJDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			_, p := startSource(t, jdk, "Server.java")
			d, err := p.Dump(t.Context(), true)
			check(t, err)

			kinds := map[string]events.FrameKind{}
			for task := range d.All() {
				for _, frame := range task.Stack {
					kinds[frame.Function] = frame.Kind
				}
			}
			for function, want := range map[string]events.FrameKind{
				"java.util.concurrent.locks.LockSupport.park":  events.RuntimeFrame,
				"Server.parkForGood":                           events.AppFrame,
				"com.sun.net.httpserver.Filter$Chain.doFilter": events.RuntimeFrame,
			} {
				if got := kinds[function]; got != want {
					t.Errorf("%s has the kind %q, want %q", function, got, want)
				}
			}
		})
	}
}
