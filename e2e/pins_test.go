//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func wantMixed(t *testing.T, seen func() []events.Event) {
	t.Helper()
	testtarget.Await(t, "six pins", func() bool { return len(seen()) >= 6 })
	got := map[string]int{}
	for _, e := range seen() {
		got[fmt.Sprint(e.Reason, " ", e.Site.Function, " ", e.Ongoing)]++
	}
	wantEqual(t, "events", got, map[string]int{
		"cgo main.sleepInC true": 3, "syscall main.readEmptyPipe true": 2, "locked main.sleepLocked true": 1,
	})
}

func TestOngoingPinsAreReportedAtOnce(t *testing.T) {
	t.Parallel()
	forEachWatcher(t, func(t *testing.T, watch watcher) {
		_, seen := watch(t, "mixed")
		wantMixed(t, seen)
	})
}

func TestASandboxedAgentPollsTracebacksAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	p, seen := inProcess(testtarget.Options{})(t, "-sandbox", "-trace-pinned=short", "mixed")
	wantMixed(t, seen)
	stderr := p.Stop(t)
	wantEqual(t, "notices", strings.Count(stderr, "polls runtime.Stack"), 1)
	wantPhrases(t, "stderr", stderr, "blocked on C.nap", "blocked on syscall.Read", "6 pins at 3 sites")
}

func TestALeakGivesThreadGrowth(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "fifo-leak", t.TempDir())
			b := inBackground(t, vtdiag(t, "pins", pid(p)))
			b.await(t, "thread-growth")
			_, finding, _ := strings.Cut(b.interrupt(t), "thread-growth")
			wantPhrases(t, "the finding", finding, "main.openFIFO", "openat "+p.Ready[0], "limit of 2,000 in about")
		})
	}
}

func TestTheTracePrintsASiteOnceAndRanksThemAtExit(t *testing.T) {
	t.Parallel()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "mixed")
	b := inBackground(t, vtdiag(t, "pins", pid(p), "-trace-pinned=full", "-ignore", `sleepLocked$`))
	b.await(t, "pinned (cgo) for at least")
	b.await(t, "pinned (syscall) for at least")
	text := b.interrupt(t)
	wantEqual(t, "reports", strings.Count(text, "vtdiag: pinned"), 2)
	wantPhrases(t, "the text", text, "> main.sleepInC ", "created by main.spawn", "5 pins at 2 sites", "Remedy for cgo")
	if _, table, _ := strings.Cut(text, "TIME"); strings.Index(table, "sleepInC") > strings.Index(table, "readEmptyPipe") {
		t.Errorf("three pins rank below two:\n%s", table)
	}
}

func TestASecondIgnoreAddsToTheFirst(t *testing.T) {
	t.Parallel()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "mixed")
	b := inBackground(t, vtdiag(t, "pins", pid(p), "-ignore", `sleepLocked$`, "-ignore", `sleepInC$`))
	b.await(t, "pinned (syscall)")
	wantPhrases(t, "the text", b.interrupt(t), "2 pins at 1 site")
}

func TestHostileTextStaysTextInTheTrace(t *testing.T) {
	t.Parallel()
	p := start(t, "hostile", t.TempDir())
	for _, format := range []string{"text", "json"} {
		b := inBackground(t, vtdiag(t, "pins", pid(p), "-trace-pinned=full", "-format", format))
		b.await(t, "pinned")
		wantOnlyText(t, b.interrupt(t))
	}
}

func TestTheWatchFollowsExec(t *testing.T) {
	t.Parallel()
	binary := testtarget.Build(t, testtarget.Options{})
	for name, c := range map[string]struct {
		next []string
		want string
	}{
		"to Go":    {[]string{binary, "semaphore"}, "main.sleepInC"},
		"to other": {[]string{"/bin/sleep", "60"}, "the watch ends"},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, append([]string{"replace"}, c.next...)...)
			b := inBackground(t, vtdiag(t, "pins", pid(p)))
			b.await(t, "main.readEmptyPipe")
			check(t, syscall.Kill(p.PID, syscall.SIGUSR1))
			b.await(t, c.want)
			check(t, syscall.Kill(p.PID, syscall.SIGKILL))
			wantPhrases(t, "the text", b.wait(t), "by pinned time")
		})
	}
}

func TestPinsFailsInOneLine(t *testing.T) {
	t.Parallel()
	run(t, vtdiag(t, "pins", noSuchPID)).wantError(t, statusFailed, "no such process")
	run(t, vtdiag(t, "pins", noSuchPID, "-trace-pinned=loud")).wantError(t, statusUsage, "short or full")
	run(t, vtdiag(t, "pins", noSuchPID, "-threshold=20")).wantError(t, statusUsage, "1ms or more")
	run(t, vtdiag(t, "pins", noSuchPID, "-ignore=(")).wantError(t, statusUsage, "missing closing")

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	defer full.Close()
	cmd := vtdiag(t, "pins", pid(start(t, "semaphore")))
	cmd.Stdout = full
	run(t, cmd).wantError(t, statusFailed, "no space")
}
