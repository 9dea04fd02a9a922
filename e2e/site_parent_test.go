//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// The crowd is larger than a search for a parent covers.
func TestAGoroutineOfADriverHasItsCallersSite(t *testing.T) {
	forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
		p := startBank(t, opts, "20000")
		wantEqual(t, "sites", sitesAndVias(dumpJSON(t, p)), bankSites())
		wantEqual(t, "sites with -all", sitesAndVias(dumpJSON(t, p, "-all")), bankSites())
	})
}

func TestAWatchAndAProfileGiveADriversGoroutineItsCallersSite(t *testing.T) {
	t.Parallel()
	p, folded := startBank(t, testtarget.Options{}, "0"), filepath.Join(t.TempDir(), "wall.folded")
	wantPhrases(t, "pins", run(t, vtdiag(t, "pins", pid(p), "-duration", "1s")).output(t),
		"main.export (main.go:16)", "main.backup (main.go:17)")

	summary := run(t, vtdiag(t, "profile", pid(p), "-duration", "300ms", "-o", folded)).output(t)
	wantPhrases(t, "the summary", summary, "main.export via driver.ExecContext\n")
	wantPhrases(t, "the profile", readFile(t, folded), "main.export;"+bankDriver+"ExecContext;[go];"+bankDriver+"read;")
}
