//go:build linux

package proc

import (
	"errors"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestAProcessInExecHasNotExited(t *testing.T) {
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "reexec", "0")
	for execs := 0; execs < 100; {
		p, err := Open(target.PID)
		if err == nil {
			for err == nil {
				err = p.Check()
			}
			p.Close()
		}
		if errors.Is(err, ErrExited) {
			t.Fatalf("after %d execs: %v", execs, err)
		}
		if errors.Is(err, ErrReplaced) {
			execs++
		} else if !errors.Is(err, errFirstThreadEnded) { // A busy machine can make an exec that slow.
			t.Fatal(err)
		}
	}
}
