//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func eachLine(edit func(i int, line string) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			out.WriteString(edit(i, line))
		}
		return out.String()
	}
}

// forms are the ways in which people bring a dump.
var forms = map[string]func(string) string{
	"CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"BOM":  func(text string) string { return "\ufeff" + text },
	"UTF-16": func(text string) string {
		encoded, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
		return string(encoded)
	},
	"gzip": func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return out.String()
	},
	"other lines": func(text string) string {
		others := []string{"INFO dial 10.0.0.1:80\n", "2027/01/04 main.go:12: retry (3)\n", "", "", ""}
		start := "----- starting (v2) -----\n" + strings.Repeat("x", 3<<20) + "\n"
		return start + eachLine(func(i int, line string) string {
			return line + "\n" + others[i%len(others)]
		})(text) + "exit status 2\n"
	},
	"journald": eachLine(func(i int, line string) string {
		if line == "" {
			return ""
		}
		return fmt.Sprintf("Jan 04 10:00:%02d web-1 api[812]: %s\nJan 04 10:00:00 web-1 cron[9]: ran job(1)\n",
			i%60, strings.ReplaceAll(line, "\t", "        "))
	}),
	"docker logs -t": eachLine(func(i int, line string) string {
		return fmt.Sprintf("2027-01-04T10:00:00.%09dZ %s\n", i, line)
	}),
	"Kubernetes": eachLine(func(i int, line string) string {
		return fmt.Sprintf("2027-01-04T10:00:00.%dZ stderr F %s\n", i, line)
	}),
	"kubectl": eachLine(func(_ int, line string) string { return "[pod/api-7d9f/api] " + line + "\n" }),
	"Docker's JSON": eachLine(func(_ int, line string) string {
		quoted, _ := json.Marshal(line + "\n")
		return `{"log":` + string(quoted) + `,"stream":"stderr","time":"2027-01-04T10:00:00Z"}` + "\n"
	}),
}

func dumpStdin(t *testing.T, text string, flags ...string) result {
	t.Helper()
	cmd := vtdiag(t, append([]string{"dump", "-", "-all"}, flags...)...)
	cmd.Stdin = strings.NewReader(text)
	return run(t, cmd)
}

// wantSameInEachForm returns the dump of a clean file.
func wantSameInEachForm(t *testing.T, text string) *dump.Dump {
	t.Helper()
	clean := dumpStdin(t, text, "-format", "json").output(t)
	var d dump.Dump
	check(t, json.Unmarshal([]byte(clean), &d))
	for name, form := range forms {
		got := dumpStdin(t, form(text), "-format", "json")
		var other dump.Dump
		if got.status != 0 {
			t.Errorf("%s: %s", name, got.stderr)
			continue
		}
		check(t, json.Unmarshal([]byte(got.stdout), &other))
		wantEqual(t, name+": tasks", slices.Collect(other.All()), slices.Collect(d.All()))
		wantEqual(t, name+": findings", other.Findings, d.Findings)
		wantEqual(t, name+": process", other.Process, d.Process)
	}
	wantPhrases(t, "two dumps", dumpStdin(t, "log\n"+text+text).output(t), "has 2 dumps")
	wantPhrases(t, "two dumps and no log", dumpStdin(t, text+"----------\n"+text).output(t), "has 2 dumps")
	cut := dumpStdin(t, strings.TrimRight(text[:len(text)*9/10], "\n"))
	wantPhrases(t, "a dump that is cut off", cut.stdout+cut.stderr, "cut off")
	return &d
}

func TestACrashLogIsDiagnosedInEachForm(t *testing.T) {
	t.Parallel()
	for i, toolchain := range testtarget.Toolchains(t) {
		_, log := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "exhaust").Wait(t)
		const diagnosis = "are pinned (syscall) in main.readEmptyPipe (sites.go:"
		text := dumpStdin(t, log).output(t)
		wantPhrases(t, toolchain.Version, text,
			diagnosis, "critical thread-limit: 100 of the 100", "50 tasks not mounted, chan receive")
		if strings.Contains(text, "runtime.gopark") || strings.Contains(text, "dumps") {
			t.Errorf("%s: the runtime's frames show, or the dump is split:\n%s", toolchain.Version, text)
		}
		if i == 0 {
			wantSameInEachForm(t, log)
			onWindows := strings.ReplaceAll(log, "\t/", "\tC:/Program Files/")
			wantPhrases(t, "Windows paths", dumpStdin(t, onWindows).output(t), diagnosis, "C:/Program Files/")
		}
	}
}

func TestSIGQUITGivesThePinsThatALiveDumpDoes(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "mixed")
		pinned := func(d *dump.Dump) map[uint64]events.Stack {
			stacks := map[uint64]events.Stack{}
			for _, task := range d.Tasks {
				if task.Pin != nil {
					if strings.HasPrefix(toolchain.Version, "go1.21") { // which names its wrappers as it does closures
						task.Stack = task.Stack[:2]
					}
					stacks[task.ID] = append(task.Stack, task.Pin.Site, events.Frame{Function: string(task.Pin.Reason)})
				}
			}
			return stacks
		}
		p.Settle(t, 1)
		live := dumpJSON(t, p, "-all")
		check(t, syscall.Kill(p.PID, syscall.SIGQUIT))
		_, log := p.Wait(t)
		var saved dump.Dump
		check(t, json.Unmarshal([]byte(dumpStdin(t, log, "-format", "json").output(t)), &saved))
		wantEqual(t, toolchain.Version+": pins", pinned(&saved), pinned(live))
		wantEqual(t, toolchain.Version+": tasks", saved.Summary.Tasks, live.Summary.Tasks)
	}
}

func TestOurOwnJSONIsReadInEachForm(t *testing.T) {
	t.Parallel()
	p := start(t, "semaphore")
	text := dumpText(t, p, "-all", "-format", "json")
	wantEqual(t, "pins", wantSameInEachForm(t, text).Summary.Pinned, 4)
	var indented bytes.Buffer
	check(t, json.Indent(&indented, []byte(text), "", "  "))
	wantEqual(t, "after jq", dumpStdin(t, indented.String()).output(t), dumpStdin(t, text).output(t))
}

func TestTheJDKsDumpsAreReadInEachForm(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p, file := jdk.Start(t, nil, "starved"), filepath.Join(t.TempDir(), "dump")
		want := []string{"class-init Target.takeLock", "class-init Target.takeLock"}
		for _, format := range []string{"plain", "json"} {
			jcmd := command(t, jdk.Tool("jcmd"), pid(p), "Thread.dump_to_file", "-overwrite", "-format="+format, file)
			run(t, jcmd).output(t)
			d := wantSameInEachForm(t, readFile(t, file))
			wantEqual(t, format, mountedSites(d), want)
			wantEqual(t, "tasks", d.Summary.Tasks, 3)
			starved := slices.ContainsFunc(d.Findings, func(f dump.Finding) bool {
				return f.Kind == dump.CarrierStarvation
			})
			wantEqual(t, "whether it shows the starvation", starved, jdk.Release >= 25)
		}
		d := wantSameInEachForm(t, run(t, command(t, jdk.Tool("jcmd"), pid(p), "Thread.print")).output(t))
		if jdk.Release >= 25 {
			wantEqual(t, "Thread.print", mountedSites(d), want)
		} else {
			wantPhrases(t, "the note", d.Tasks[1].StackNote, "only in Thread.dump_to_file")
		}
	})
}

func TestWrongFilesGetOneLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, c := range []struct{ command, content, want string }{
		{"dump", "", "it is empty"},
		{"dump", "a\nb\n", "no dump in its 2 lines"},
		{"dump", "goroutine profile: total 3\n", "debug=2"},
		{"dump", `{"version": 1, "tasks": [1]}`, "at byte"},
		{"dump", "FLR\x00", "vtdiag print"},
		{"dump", forms["gzip"](strings.Repeat("log\n", 9))[:20], "cut off"},
		{"print", "", "it is empty"},
		{"print", strings.Repeat("text", 50), "at byte 0"},
	} {
		file := filepath.Join(dir, "file")
		check(t, os.WriteFile(file, []byte(c.content), 0o600))
		run(t, vtdiag(t, c.command, file)).wantError(t, statusFailed, file, c.want)
	}
	run(t, vtdiag(t, "dump", dir)).wantError(t, statusFailed, "holds no evidence")
	run(t, vtdiag(t, "print", dir, "-events", "pin")).wantError(t, statusUsage, "submit-failed")
}
