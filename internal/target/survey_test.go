//go:build linux && (amd64 || arm64)

package target

import (
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestASurveyOutlastsAHangAndLooksAtAProgramOnce(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{NoCgo: true})
	stuck, sound := testtarget.Start(t, binary, "idle"), testtarget.Start(t, binary, "pinned", "3")
	sound.Settle(t, 0)

	var looks atomic.Int64
	survey := Survey{look: func(pid int) (Listing, error) {
		looks.Add(1)
		if pid == stuck.PID {
			<-t.Context().Done()
		}
		return lookAt(pid, nil)
	}}
	for range 3 {
		got := censusOf(survey.update([]int{stuck.PID, sound.PID}))
		if !slices.Equal(got.Hung, []int{stuck.PID}) || len(got.Readable) != 1 ||
			got.Readable[0].PID != sound.PID || got.Readable[0].Threads != len(sound.ThreadStates(t)) {
			t.Fatalf("got %+v", got)
		}
	}
	if n := looks.Load(); n != 2 {
		t.Errorf("%d looks at two processes", n)
	}
}

func TestASurveyLooksAgainAfterAnExecOfTheSameFile(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{NoCgo: true})
	p := testtarget.Start(t, binary, "replace", binary, "idle")
	var survey Survey
	hasArguments := func(n int) bool {
		got := censusOf(survey.update([]int{p.PID})).Readable
		return len(got) == 1 && len(got[0].Command) == 1+n
	}
	testtarget.Await(t, "the first command line", func() bool { return hasArguments(3) })
	if err := syscall.Kill(p.PID, syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	testtarget.Await(t, "the second", func() bool { return hasArguments(1) })
}
