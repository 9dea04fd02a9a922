package agent_test

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
)

func TestAnErrorNamesItsCauseAndIsNeverSilent(t *testing.T) {
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sleeper.Wait() }) // the end of the test's context kills it

	for pid, want := range map[int]error{
		ended.Process.Pid:   agent.ErrExited,
		sleeper.Process.Pid: agent.ErrUnknownRuntime,
	} {
		if _, err := agent.Dump(t.Context(), pid); !errors.Is(err, want) {
			t.Errorf("Dump: got %v, want %v", err, want)
		}
		var out strings.Builder
		if err := (&agent.Agent{PID: pid, Output: &out}).Run(t.Context()); !errors.Is(err, want) {
			t.Errorf("Run: got %v, want %v", err, want)
		}
		if !strings.Contains(out.String(), "not watching: process "+strconv.Itoa(pid)) {
			t.Errorf("Run printed %q", &out)
		}
	}
}

func TestAUserOfTheAgentReceivesFindings(t *testing.T) {
	const pins = 12
	for range pins {
		startPin(t)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var a agent.Agent
	var told dump.Finding
	var standing []dump.Finding
	a.OnFinding = func(f dump.Finding) {
		if f.Kind == dump.PinHotspot {
			told, standing = f, a.Findings()
			cancel()
		}
	}
	if err := a.Run(ctx); err != nil {
		t.Fatal(err)
	}
	if !strings.HasSuffix(told.Site, ".readPipe") || len(standing) != 1 || standing[0].Site != told.Site {
		t.Errorf("was told of %+v, while %+v stood", told, standing)
	}
}
