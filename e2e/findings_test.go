//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestHotspotNeedsTenPinsAtASite(t *testing.T) {
	wantFindings(t, dumpJSON(t, start(t, "pinned", "9")))

	d := dumpJSON(t, start(t, "pinned", "10"))
	wantFindings(t, d, dump.PinHotspot)
	wantPhrases(t, "message", d.Findings[0].Message, "10 tasks", "main.readEmptyPipe", "pipe:[")
}

func TestNearGosThreadLimit(t *testing.T) {
	forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
		p := startBinary(t, testtarget.Build(t, opts), "limit")
		d := dumpJSON(t, p)
		wantFindings(t, d, dump.ThreadLimit, dump.PinHotspot)
		wantEqual(t, "summary.limit", d.Summary.Limit,
			events.Limit{Max: 200, Used: len(p.ThreadStates(t)), Source: events.GoLimit})
	})
}

func TestNearTheUsersThreadLimit(t *testing.T) {
	// The kernel exempts root. The limit is set last because it also counts the
	// user's other processes, which could keep the target from starting.
	argv := unprivileged(t, copyBinary(t, testtarget.Build(t, testtarget.Options{})), "pinned", "100")
	p := startBinary(t, argv[0], argv[1:]...)
	threads := len(p.ThreadStates(t))
	limit := threads + 5
	need(t, unprivileged(t, "prlimit", "--pid", pid(p), fmt.Sprint("--nproc=", limit))...)

	d := dumpJSON(t, p)
	wantFindings(t, d, dump.ThreadLimit, dump.PinHotspot)
	if got := d.Summary.Limit; got.Source != events.UserLimit || got.Max != limit || got.Used < threads {
		t.Errorf("summary.limit = %+v, want at least %d of RLIMIT_NPROC's %d", got, threads, limit)
	}
}
