//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// In a user namespace the target is root and has every capability, but the kernel holds it to its limit.
func TestTheUsersLimitCountsAllItsThreadsInAUserNamespace(t *testing.T) {
	t.Parallel()
	need(t, unprivileged(t, "unshare", "-r", "true")...)
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	argv := unprivileged(t, "unshare", "-r", binary, "idle")
	p := startBinary(t, argv[0], argv[1:]...)
	enter := unprivileged(t, "nsenter", "--target", pid(p), "--user", "--preserve-credentials")
	argv = slices.Concat(enter, []string{binary, "pinned", "100"})
	other := startBinary(t, argv[0], argv[1:]...)
	need(t, unprivileged(t, "prlimit", "--pid", pid(p), "--nproc=120")...)

	threads := func() int { return len(p.ThreadStates(t)) + len(other.ThreadStates(t)) }
	before, d, after := threads(), dumpJSON(t, p), threads()
	if got := d.Summary.Limit; got.Source != events.UserLimit || got.Max != 120 || got.Used < before || got.Used > after {
		t.Errorf("summary.limit = %+v, want %d to %d of RLIMIT_NPROC's 120", got, before, after)
	}
	wantFindings(t, d, dump.ThreadLimit)
	wantPhrases(t, "remedy", d.Findings[0].Remedy, "other processes")
}
