//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// wantBillingAsSite checks a dump of testdata/bank that was taken with -app for its billing module.
func wantBillingAsSite(t *testing.T, d *dump.Dump) {
	t.Helper()
	wantEqual(t, "pins in billing", sitesAndVias(d)[bankBilling+".Charge via "+bankDriver+"Exec"], 11)
}

func TestServeHonoursAppInMetricsDumpsAndEvidence(t *testing.T) {
	t.Parallel()
	// The bank's findings save no evidence until it is near a limit. So it gets a user of its own, with few threads.
	user := []string{"--reuid=60003", "--regid=60003"}
	binary, err := os.Readlink("/proc/" + pid(startBank(t, testtarget.Options{}, "0")) + "/exe")
	check(t, err)
	p, dir := startWithIDs(t, user, copyBinary(t, binary), "0"), t.TempDir()
	p.Settle(t, 0)
	limit := fmt.Sprint("--nproc=", len(p.ThreadStates(t))+6)
	run(t, command(t, "setpriv", user[0], user[1], "--clear-groups", "prlimit", "--pid", pid(p), limit)).output(t)

	s := serve(t, pid(p), "-app", bankBilling, "-evidence", dir)
	s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="`+bankBilling+`.Charge"} 11`)
	wantBillingAsSite(t, decode(t, s.page(t, "/dump/"+pid(p)+"?format=json")))
	d, _ := awaitEvidence(t, dir, 1)
	wantBillingAsSite(t, d)
}

func TestTopHonoursAppAndShowsVia(t *testing.T) {
	t.Parallel()
	p := startBank(t, testtarget.Options{}, "0")
	term := openTerminal(t, testtarget.CLI(t), "top", pid(p), "-app", bankBilling)
	term.await(`\[Tasks`)
	term.tmux("resize-window", "-x", "200", "-y", "50")
	const site = `billing\.v2\.Charge \(billing\.go:\d+\) via driver\.Exec`
	term.await(`\d+ +syscall .* ` + site + ` +read `)
	term.press("/", "charge", "Enter")
	term.await(`\[Tasks 11 of `)
	term.press("Enter")
	term.await(`^Via: ` + bankDriver + `Exec$`)
	term.press("Enter", "Tab")
	term.await(`\[Sites`, ` 11 +11 .* syscall +`+site)

	term.press("s")
	term.await(`Saved `)
	saved, err := filepath.Glob(term.dir + "/*.json")
	check(t, err)
	wantEqual(t, "saved dumps", len(saved), 1)
	wantBillingAsSite(t, decode(t, readFile(t, saved[0])))
}
