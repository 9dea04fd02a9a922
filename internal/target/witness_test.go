//go:build linux && (amd64 || arm64)

package target

import (
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestAWitnessVouchesOnlyForAThreadThatHasNotRun(t *testing.T) {
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "semaphore")
	k, err := proc.Open(p.PID)
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()

	var w *witness
	testtarget.Await(t, "the first thread to be still", func() bool {
		before := time.Now()
		w = newWitness(k)
		w.look()
		since, ok := w.StillSince(p.PID)
		if ok && since.Before(before) {
			t.Errorf("it vouches for the time since %v, and began to look at %v", since, before)
		}
		return ok
	})
	// The runtime handles this signal, and does nothing else with it.
	if err := syscall.Tgkill(p.PID, p.PID, syscall.SIGURG); err != nil {
		t.Fatal(err)
	}
	testtarget.Await(t, "the witness to notice that it has run", func() bool {
		_, ok := w.StillSince(p.PID)
		return !ok
	})
}
