package gate

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch"
)

var whole = watch.Coverage{Programs: 1}

func pinAt(function string, line int, call string) *dump.Pin {
	site := events.Frame{Function: function, File: "/src/app.go", Line: line}
	return &dump.Pin{Reason: events.Syscall, Call: call, Site: site}
}

func mustRead(t *testing.T, text string) Accepted {
	t.Helper()
	a, err := ReadAccepted(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestWhatFailsTheGate(t *testing.T) {
	gaps := func(total, longest, within time.Duration) watch.Coverage {
		return watch.Coverage{Programs: 1, Gaps: watch.Gaps{Count: 9, Total: total, Longest: longest, Within: within}}
	}
	const s = time.Second
	for name, c := range map[string]struct {
		pin        *dump.Pin
		childWaits bool
		coverage   watch.Coverage
		want       string
	}{
		"no pin":           {nil, false, whole, ""},
		"a pin":            {pinAt("main.save", 1, "read"), false, whole, "1 pin (syscall main.save)"},
		"an accepted pin":  {pinAt("main.load", 99, "read"), false, whole, ""},
		"another reason":   {&dump.Pin{Reason: events.Cgo, Site: events.Frame{Function: "main.load"}}, false, whole, "cgo"},
		"a child":          {pinAt("main.git", 1, "waitid"), false, whole, ""},
		"a child, counted": {pinAt("main.git", 1, "waitid"), true, whole, "main.git"},
		"no program":       {nil, false, watch.Coverage{}, "-count=1"},
		"one unread":       {nil, false, watch.Coverage{Programs: 5, Misses: 1}, "could not read"},
		"a stop":           {nil, false, gaps(2*s, 2*s, time.Hour), "9 gaps"},
		"starved":          {nil, false, gaps(2*s, s/4, 10*s), "9 gaps"},
		"hiccups":          {nil, false, gaps(2*s, s/4, time.Hour), ""},
	} {
		g := Gate{Accepted: mustRead(t, "syscall main.load"), CountsChildWaits: c.childWaits}
		if c.pin != nil {
			g.Add(c.pin)
		}
		err := g.Check(c.coverage)
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAddingToAFileSortsItAndKeepsItsComments(t *testing.T) {
	const before = "# Ours.\n\n# It reads stdin.\nsyscall main.z\ncgo   main.a # SQLite\n# The end.\n"
	const want = "# Ours.\n\ncgo main.a # SQLite\nsyscall main.m # in app.go\n" +
		"# It reads stdin.\nsyscall main.z\n# The end.\n"
	for _, saved := range []string{before, "\ufeff" + strings.ReplaceAll(before, "\n", "\r\n")} {
		var g Gate
		for line, function := range []string{"main.m", "main.z", "main.m"} {
			g.Add(pinAt(function, line, "read"))
		}
		file := mustRead(t, saved)
		if added := g.AcceptSeen(&file); added != 1 || file.String() != want {
			t.Errorf("added %d to %q, which gives:\n%s", added, saved, file)
		}
	}
}

func TestAWrittenFileAcceptsItsPinsWhateverTheirNames(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a #"\\\n.]{0,5}`))
	rapid.Check(t, func(rt *rapid.T) {
		var g Gate
		for range rapid.IntRange(1, 5).Draw(rt, "pins") {
			g.Add(&dump.Pin{
				Reason: events.Monitor, Holder: events.Frame{Function: name.Draw(rt, "holder")},
				Site: events.Frame{Function: name.Draw(rt, "site"), File: name.Draw(rt, "file")},
			})
		}
		var written Accepted
		g.AcceptSeen(&written)
		errBefore := g.Check(whole)
		g.Accepted = mustRead(t, written.String())
		if err := g.Check(whole); errBefore == nil || err != nil || g.Accepted.String() != written.String() {
			rt.Fatalf("got %v, and then %v with:\n%s", errBefore, err, written)
		}
	})
}

func TestABadLineIsNamed(t *testing.T) {
	utf16, endless := "\xff\xfec\x00", strings.Repeat("a", 1<<17)
	for _, line := range []string{"main.f", "cgo a b c", `cgo "a`, `cgo "\q"`, utf16, endless} {
		_, err := ReadAccepted(strings.NewReader("# Fine.\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2 ") {
			t.Errorf("%.20q: got %v", line, err)
		}
	}
}
