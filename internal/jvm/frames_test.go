//go:build linux

package jvm

import (
	"fmt"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestAJDKModuleOutsideTheBootLoaderIsNotTheApplication(t *testing.T) {
	for _, jdk := range testtarget.LTSJDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			// Without performance data, a JVM that is killed leaves no file.
			options := []string{"-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "testdata/Server.java"}
			k, err := proc.Open(testtarget.Start(t, jdk.Tool("java"), options...).PID)
			check(t, err)
			defer k.Close()
			p, err := Open(k)
			check(t, err)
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
