package dumpfile

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/vtdiag/vtdiag/dump"
)

func TestTheKernelsRefusalOfAThread(t *testing.T) {
	const (
		own  = "runtime: failed to create new OS thread (have 21 already; errno="
		viaC = "runtime/cgo: pthread_create failed: "
	)
	for _, c := range []struct{ before, want string }{
		{own + "11)\nruntime: may need to increase max user processes (ulimit -u)\n", "refused a thread after 21,"},
		{viaC + "Resource temporarily unavailable\n", "refused a thread,"},
		{own + "12)\n", ""},
		{viaC + "Operation not permitted\n", ""},
		{own + "11)\n" + strings.Repeat("restarted\n", 50), ""},
	} {
		d := readGo(t, c.before+"SIGABRT: abort\n\n"+goEntry(1, "sleep")+c.before+goEntry(2, "sleep"))
		f := goFinding(d, dump.ThreadLimit)
		if (f.Severity == dump.Critical) != (c.want != "") || !strings.Contains(f.Message, c.want) || d.Summary.Tasks != 2 {
			t.Errorf("after %q: %d tasks, and %+v", c.before, d.Summary.Tasks, f)
		}
	}
	wantGoNote(t, readGo(t, viaC+"Operation not permitted\nSIGABRT: abort\n"+goEntry(1, "sleep")), "not permitted")
}

func lockTwice() {
	var mu sync.Mutex
	for range 2 {
		mu.Lock()
	}
}

func TestWhichTestTimedOut(t *testing.T) {
	const hang = "VTDIAG_TEST_HANG"
	if os.Getenv(hang) != "" {
		t.Run("inner", func(*testing.T) { lockTwice() })
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2s")
	cmd.Env = append(os.Environ(), hang+"=1")
	out, _ := cmd.CombinedOutput() // It is meant to fail.
	d := readGo(t, string(out))
	wantGoNote(t, d, t.Name()+"/inner timed out: task ")
	wantGoNote(t, d, "is waiting for a mutex in ")
	wantGoNote(t, d, "dumpfile.lockTwice")
}

// goleakSample has the form of goleak before 1.3, with both a title and a header.
var goleakSample = "found unexpected goroutines:\n" +
	"[Goroutine 7 in state sleep, with main.work on top of the stack:\n" + goEntry(7, "sleep") +
	" Goroutine 8 in state running, with main.work on top of the stack:\n" + goEntry(8, "running") + "]\n"

func TestGoleaksReport(t *testing.T) {
	earlier := goleak.IgnoreCurrent()
	stop := make(chan struct{})
	defer close(stop)
	for range 2 {
		go func() { <-stop }()
	}
	report := goleak.Find(earlier).Error() // It returns only after it has waited for the two to end.
	logged := "    leaks.go:78: " + strings.ReplaceAll(report, "\n", "\n        ") + "\nFAIL\n"
	for _, text := range []string{report + "\n", logged} {
		d := readGo(t, text)
		if got := goStates(d); !strings.HasPrefix(got, "2 chan receive ") || d.Summary.Tasks != 2 {
			t.Errorf("got %s of\n%s", got, text)
		}
		wantGoNote(t, d, "goleak")
	}
	d := readGo(t, goleakSample+strings.NewReplacer(" 7 ", " 17 ", " 8 ", " 18 ").Replace(goleakSample))
	if got := goStates(d); got != "1 running /src/main.go:7; 1 sleep /src/main.go:7" {
		t.Errorf("got %s", got)
	}
	wantGoNote(t, d, "has 2 dumps")
}
