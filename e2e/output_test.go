//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestTextOpensWithFindingsAndFitsOneScreen(t *testing.T) {
	t.Parallel()
	text := dumpText(t, start(t, "pinned", "500"))
	firstLine, _, _ := strings.Cut(text, "\n")
	wantPhrases(t, "the first line", firstLine, "warning pin-hotspot:", "500", "main.readEmptyPipe")
	wantPhrases(t, "the text", text, "Remedy", "sites.go:", "created by main.spawn")
	if lines := strings.Count(text, "\n"); lines > 24 {
		t.Errorf("the text has %d lines, want at most 24:\n%s", lines, text)
	}
}

func TestTextListsUnmountedTasksOnlyWithAll(t *testing.T) {
	t.Parallel()
	p := start(t, "semaphore")
	mounted := dumpText(t, p)
	wantPhrases(t, "the text", mounted, "No findings", "main.sleepInC", "201 other tasks", "-all")
	if strings.Contains(mounted, "chan send") {
		t.Errorf("the text lists tasks that wait for a slot:\n%s", mounted)
	}
	wantPhrases(t, "the text with -all", dumpText(t, p, "-all"), "main.sleepInC", "200 tasks", "chan send")
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	p := start(t, "hostile", t.TempDir())
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			output := dumpText(t, p, "-all", "-format", format)
			wantPhrases(t, "the output", output, "pin-hotspot", "evil", "tail")
			wantOnlyText(t, output)
		})
	}
	t.Run("JSON keeps the meaning", func(t *testing.T) {
		task := tasksIn(t, dumpJSON(t, p), "openFIFO", 10)[0]
		const opening = "evil\x1b[2J\x1b]0;title\a\r\nforged\x7f\u009b"
		wantPhrases(t, "the label", task.Labels["plain"], opening)
		wantPhrases(t, "blocked_on", blockerOf(t, task), opening)
	})
}

func wantOnlyText(t *testing.T, output string) {
	t.Helper()
	acts := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if !utf8.ValidString(output) || strings.ContainsFunc(output, acts) || strings.Contains(output, "\nforged") {
		t.Errorf("the output is not plain text: %q", output)
	}
}

func TestOutputFileIsPrivate(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1")
	dir := t.TempDir()
	path := filepath.Join(dir, "dump.json")
	check(t, os.WriteFile(path, []byte(strings.Repeat("older and longer ", 1000)), 0o644))

	wantEqual(t, "stdout", dumpText(t, p, "-format", "json", "-o", path), "")
	wantPins(t, decode(t, readFile(t, path)), pins{"syscall readEmptyPipe": 1})
	info, err := os.Stat(path)
	check(t, err)
	wantEqual(t, "mode", info.Mode(), 0o600)
	wantFiles(t, dir, "dump.json")
}

func TestFlagsMayPrecedeThePID(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1")
	d := decode(t, run(t, vtdiag(t, "dump", "--all", "--format=json", pid(p))).output(t))
	wantEqual(t, "listed tasks", len(d.Tasks), 2)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	wantEqual(t, "files in "+dir, got, want)
}
