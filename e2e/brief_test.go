//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func carrierSeconds(t *testing.T, scrape, state string) float64 {
	t.Helper()
	match := regexp.MustCompile(`vtdiag_carrier_seconds_total\{.*state="` + state + `"\} (\S+)`).FindStringSubmatch(scrape)
	if match == nil {
		t.Fatalf("no carrier has spent time in the state %s:\n%s", state, scrape)
	}
	seconds, err := strconv.ParseFloat(match[1], 64)
	check(t, err)
	return seconds
}

func TestBriefPinsAddUpToTheTargetsOwnRecord(t *testing.T) {
	t.Parallel()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "brief")
	// The threshold is one that no call reaches, even on a busy machine.
	s := serve(t, "-threshold", "500ms", strconv.Itoa(p.PID))
	s.awaitMetric(t, `vtdiag_carrier_seconds_total\{.*state="idle"\} .*`)
	check(t, syscall.Kill(p.PID, syscall.SIGUSR1))
	scrape := s.awaitMetric(t, `vtdiag_carrier_seconds_total\{.*state="locked"\} [1-9].*`)

	var asked, took time.Duration
	_, err := fmt.Sscan(p.Stop(t), &asked, &took)
	check(t, err)
	inKernel, inC := carrierSeconds(t, scrape, "syscall"), carrierSeconds(t, scrape, "cgo")
	t.Logf("%.2fs in syscall and %.2fs in cgo; the calls asked for %v, and took %v", inKernel, inC, asked, took)
	// The margins allow for the error of some dozens of samples.
	if pinned := inKernel + inC; pinned < 0.6*asked.Seconds() || pinned > 1.3*took.Seconds() {
		t.Error("the sum is wrong")
	}
}

// The target with short calls is the control for the one that computes.
func TestPinsEndsWithTheTimeOfBriefPins(t *testing.T) {
	t.Parallel()
	watch := func(scenario string) string {
		p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), scenario)
		defer p.Stop(t)
		return run(t, vtdiag(t, "pins", "-threshold", "500ms", "-duration", "2s", strconv.Itoa(p.PID))).output(t)
	}
	wantPhrases(t, "the trace", watch("short"),
		"no pin lasted 500ms, but shorter ones took", "of the carriers' time", "main.sleep", "Remedy for")
	wantEqual(t, "the trace of a target that computes", watch("compute"), "vtdiag: no pins\n")
}
