//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestARecordingTellsHowItsProcessEnded(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		scenario []string
		signal   syscall.Signal // to the process; without one it outlives the recording
		pins     int
		ending   string
	}{
		"crash": {[]string{"doomed"}, syscall.SIGUSR1, 50, "exited"},
		"kill":  {[]string{"doomed"}, syscall.SIGKILL, 50, "exited"},
		"exec":  {[]string{"replace", "/bin/cat"}, syscall.SIGUSR1, 1, "started another program"},
		"alive": {[]string{"doomed"}, 0, 50, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, file := start(t, test.scenario...), filepath.Join(t.TempDir(), "a.jfr")
			recorder := inBackground(t, vtdiag(t, "record", pid(p), "-o", file))
			summary := func() string { return run(t, vtdiag(t, "print", file, "-summary")).stdout }
			testtarget.Await(t, "the pins", func() bool { return len(printed(t, file)) == test.pins })
			if test.pins > 1 {
				testtarget.Await(t, "the finding", func() bool { return strings.Contains(summary(), "pin-hotspot: 50") })
			}

			wantAtExit := 0
			if test.signal == 0 {
				recorder.interrupt(t)
				wantEqual(t, "an ending in the summary", strings.Contains(summary(), "Process "), false)
			} else {
				check(t, syscall.Kill(p.PID, test.signal))
				recorder.wait(t)
				wantPhrases(t, "the summary", summary(), "Process "+pid(p)+" "+test.ending+" at ", "went on until then")
				wantAtExit = test.pins
			}
			ongoing, atExit := 0, 0
			for _, pin := range printed(t, file) {
				// The pins that came with the crash may or may not have been seen.
				if pin.AtLeast && pin.Ongoing {
					ongoing++
				}
				if pin.AtLeast && pin.Outcome == events.Exited {
					atExit++
				}
			}
			wantEqual(t, "pins that go on, and that do until the end", []int{ongoing, atExit}, []int{test.pins, wantAtExit})
		})
	}
}

func TestARecordingCanBePiped(t *testing.T) {
	t.Parallel()
	p, file := start(t, "pinned", "2"), filepath.Join(t.TempDir(), "piped.jfr")
	recorder := inBackground(t, command(t, "sh", "-c", `"$0" record "$1" -o /dev/stdout | cat >"$2"`,
		testtarget.CLI(t), pid(p), file))
	testtarget.Await(t, "the pins", func() bool { return len(printed(t, file)) == 2 })
	p.Stop(t)
	recorder.wait(t)
	wantPhrases(t, "the summary", run(t, vtdiag(t, "print", file, "-summary")).output(t), "2 pins at 1 site")
}
