//go:build linux

package e2e

import (
	"testing"

	"github.com/vtdiag/vtdiag/dump"
)

func TestServeSaysWhyAProcessIsStuck(t *testing.T) {
	t.Parallel()
	p := start(t, "hang-lock-order")
	s := serve(t, pid(p))
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	wantPhrases(t, "the index", s.page(t, "/"), `<a href="why/`+pid(p)+`">`)
	wantPhrases(t, "the report", s.page(t, "/why/"+pid(p)), "critical deadlock", "taken in main.moveBox")
	d := decode(t, s.page(t, "/why/"+pid(p)+"?format=json"))
	wantEqual(t, "site", findingOf(t, d, dump.Deadlock).Site, "main.moveBox")
}

func TestTopSaysWhyAProcessIsStuck(t *testing.T) {
	t.Parallel()
	term := openTop(t, start(t, "hang-lock-order"))
	term.await(`^w why `)
	term.press("w")
	term.await(`^critical deadlock: `, `main\.moveBox`, `esc back`)
	term.press("Escape")
	term.await(`\[Tasks \d+\]`)
	term.press("q")
	term.wantRestored(0)
}
