package agent_test

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/events"
)

// runUntilPin runs a until it has seen a pin in readPipe end, and returns the
// sites of all the pins that it saw.
func runUntilPin(t *testing.T, a *agent.Agent) (sites []string, err error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sub := a.Subscribe(events.Filter{Kinds: []events.Kind{events.Pinned}})
	go func() {
		defer sub.Close()
		err = a.Run(ctx)
	}()
	release, pins := startPin(t), 0
	for e := range sub.Events() {
		sites = append(sites, e.Site.Function)
		switch {
		case e.Ongoing:
			release()
		case pins == 0: // a second pin gives a blocked output the time to show
			release, pins = startPin(t), 1
		default:
			cancel()
		}
	}
	return sites, err
}

func TestRunStopsWithItsContextAndLeaksNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Setenv("VTDIAG_TRACE_PINNED", "full")
	var out strings.Builder
	if _, err := runUntilPin(t, &agent.Agent{Logger: slog.New(slog.NewTextHandler(&out, nil))}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`msg="task pinned" reason=syscall`, "agent_test.readPipe", "stack=", `msg="pinned time"`, "pins=2",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &out)
		}
	}
}

func TestABlockedOutputIsNeitherReportedNorInTheWay(t *testing.T) {
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(fds[0])
	full := os.NewFile(uintptr(fds[1]), "full pipe")
	_ = syscall.SetNonblock(fds[1], true)
	for err := error(nil); err == nil; {
		_, err = syscall.Write(fds[1], make([]byte, 4096))
	}
	_ = syscall.SetNonblock(fds[1], false)

	sites, err := runUntilPin(t, &agent.Agent{TracePinned: agent.TraceShort, Output: full})
	if err == nil || !strings.Contains(err.Error(), "blocked") || len(sites) != 4 {
		t.Errorf("got %v, and pins at %q", err, sites)
	}
}

func TestWrongSettingsListWhatIsAllowed(t *testing.T) {
	for arg, want := range map[string]string{
		"-trace-pinned=loud": "off, short or full",
		"-pin-threshold=0":   "1ms or more",
	} {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		new(agent.Agent).RegisterFlags(flags)
		if err := flags.Parse([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
	t.Setenv("VTDIAG_TRACE_PINNED", "yes")
	var out strings.Builder
	err := (&agent.Agent{Output: &out}).Run(t.Context())
	if err == nil || !strings.Contains(out.String(), "VTDIAG_TRACE_PINNED") {
		t.Errorf("got %v, and printed %q", err, &out)
	}
}
