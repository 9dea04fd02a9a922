package dumpfile

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target/input"
	"github.com/vtdiag/vtdiag/internal/target/unwrap"
)

const pinSample = `VirtualThread[#21,request]/runnable@ForkJoinPool-1-worker-1 reason:MONITOR
    java.base/java.lang.VirtualThread$VThreadContinuation.onPinned(VirtualThread.java:199)
    java.base/java.util.concurrent.locks.AbstractQueuedSynchronizer.acquireSharedInterruptibly(Synchronizer.java:5)
    Shop.restock(Shop.java:8) <== monitors:1
`

// logSamples returns dumps, of which the files are from real programs, and cut to about 300 lines at the end of a task.
func logSamples(t *testing.T) map[string]string {
	t.Helper()
	samples := map[string]string{"labels": goSample, "pins": pinSample}
	for _, name := range []string{"go-exhaust.log", "jdk25-starved.print.txt", "jdk21-starved.threads.txt"} {
		err := input.Read(t.Context(), "../../diagnose/testdata/"+name+".gz", func(r io.Reader) error {
			text, err := io.ReadAll(r)
			samples[name] = string(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if lines := linesOf(samples[name]); len(lines) > 400 {
			samples[name] = joinLines(lines[:300+slices.Index(lines[300:], "")+1])
		}
	}
	return samples
}

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func editLines(text string, edit func(i int, line string) string) string {
	lines := linesOf(text)
	for i, line := range lines {
		lines[i] = edit(i, line)
	}
	return joinLines(lines)
}

func jsonRecord(fields map[string]string) string {
	record, _ := json.Marshal(fields) // Strings always can be.
	return string(record)
}

func logged(newHandler func(io.Writer) slog.Handler, key, text string) string {
	var out strings.Builder
	log := slog.New(newHandler(&out))
	log.Info("started")
	log.Error("watchdog", key, text)
	return out.String()
}

func slogJSON(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, nil) }

func slogText(w io.Writer) slog.Handler { return slog.NewTextHandler(w, nil) }

func drawKey(t *rapid.T) string { return rapid.StringMatching(`x[a-z_]{1,8}`).Draw(t, "key") }

func newestFirst(text string) string {
	lines := linesOf(text)
	slices.Reverse(lines)
	return joinLines(lines)
}

func withTimes(text string) string {
	return editLines(text, func(i int, line string) string { return fmt.Sprintf("2027-01-04T10:00:00.%dZ %s", i, line) })
}

func wrapAt(width int, text string) string {
	return editLines(text, func(_ int, line string) string {
		var parts []string
		for part := range slices.Chunk([]byte(line), width) {
			parts = append(parts, string(part))
		}
		return strings.Join(parts, "\n")
	})
}

var linkable = regexp.MustCompile(`\b(runtime|main|java)[./][^\s()<>]*(\([^()\n]*\))?`)

// wrappings are the things that logs do to a dump, and that can be undone.
var wrappings = map[string]func(t *rapid.T, text string) string{
	"a JSON field":   func(t *rapid.T, text string) string { return logged(slogJSON, drawKey(t), text) },
	"a logfmt value": func(t *rapid.T, text string) string { return logged(slogText, drawKey(t), text) },
	"a JSON field in pieces of Docker's": func(t *rapid.T, text string) string {
		var records []string
		for line := range strings.Lines(logged(slogJSON, drawKey(t), text)) {
			for piece := range slices.Chunk([]byte(line), 16<<10) {
				records = append(records, jsonRecord(map[string]string{"log": string(piece), "stream": "stderr"}))
			}
		}
		return joinLines(records)
	},
	"a JSON field in pieces of Kubernetes'": func(t *rapid.T, text string) string {
		size := rapid.IntRange(50, 5000).Draw(t, "size")
		return editLines(logged(slogJSON, drawKey(t), text), func(_ int, line string) (records string) {
			for ; len(line) > size; line = line[size:] {
				records += "2027-01-04T10:00:00Z stderr P " + line[:size] + "\n"
			}
			return records + "2027-01-04T10:00:00Z stderr F " + line
		})
	},
	"syslog": func(_ *rapid.T, text string) string {
		return "Jan  4 10:00:00 web shop[8]: " + strings.NewReplacer("\n", "#012", "\t", "#011").Replace(text) + "\n"
	},
	"JSON records": func(t *rapid.T, text string) string {
		key := drawKey(t)
		return editLines(text, func(_ int, line string) string {
			return jsonRecord(map[string]string{key: line, "caller": "log/main.go:12", "msg": "stderr"})
		})
	},
	"logfmt records": func(t *rapid.T, text string) string {
		key := drawKey(t)
		return editLines(text, func(_ int, line string) string { return "level=info " + key + "=" + strconv.Quote(line) })
	},
	"go test -json": func(t *rapid.T, text string) string {
		event := func(pkg, output string) string {
			return jsonRecord(map[string]string{"Action": "output", "Package": pkg, "Output": output})
		}
		size := rapid.IntRange(30, 200).Draw(t, "size")
		return editLines(text, func(_ int, line string) string {
			var events []string
			for piece := range slices.Chunk([]byte(line+"\n"), size) {
				events = append(events, event("shop", string(piece)), event("other", "\n"), event("other", "=== RUN   TestOther\n"))
			}
			return strings.Join(events, "\n")
		}) + jsonRecord(map[string]string{"Action": "fail", "Package": "shop"}) + "\n"
	},
	"double spacing":          func(_ *rapid.T, text string) string { return strings.ReplaceAll(text, "\n", "\n\n") },
	"CR":                      func(_ *rapid.T, text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"no-break spaces":         func(_ *rapid.T, text string) string { return strings.ReplaceAll(text, " ", "\u00a0") },
	"newest first":            func(_ *rapid.T, text string) string { return newestFirst(text) },
	"newest first with times": func(_ *rapid.T, text string) string { return newestFirst(withTimes(text)) },
	"wrapping": func(t *rapid.T, text string) string {
		return wrapAt(rapid.SampledFrom([]int{72, 80, 100}).Draw(t, "width"), text)
	},
	"wrapping with times": func(_ *rapid.T, text string) string { return wrapAt(80, withTimes(text)) },
	"prefixes that vary": func(t *rapid.T, text string) string {
		step := time.Duration(rapid.IntRange(1, 5000).Draw(t, "step")) * time.Millisecond
		return editLines(text, func(i int, line string) string {
			when := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * time.Hour)
			return fmt.Sprintf("%s [%4d] (%v) %-5s %s",
				when.Format(time.Stamp), i*7, step*time.Duration(i), []string{"INFO", "ERROR", "WARN"}[i%3], line)
		})
	},
	"links": func(t *rapid.T, text string) string {
		return linkable.ReplaceAllString(text, rapid.SampledFrom([]string{
			"[$0](http://$0)", `<a href="https://example.com">$0</a>`, "<https://example.com|$0>",
			"\x1b]8;;https://example.com\x1b\\$0\x1b]8;;\x1b\\", "\x1b[31m$0\x1b[0m",
		}).Draw(t, "link"))
	},
}

func TestAWrappedDumpGivesTheCleanResult(t *testing.T) {
	for sample, text := range logSamples(t) {
		clean, err := Read(strings.NewReader(text), 0)
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(clean.Notes, " "); strings.Contains(notes, damage) || strings.Contains(notes, startNote) {
			t.Errorf("the clean %s has the notes %q", sample, clean.Notes)
		}
		for name, wrap := range wrappings {
			t.Run(sample+" "+name, func(t *testing.T) {
				t.Parallel()
				log := rapid.Custom(func(t *rapid.T) string {
					// The dump may begin anywhere in a window of the lines that are held back.
					before := strings.Repeat("ready\n", rapid.SampledFrom([]int{0, 1, 990, 1995}).Draw(t, "lines before"))
					return wrap(t, before+text)
				})
				for seed := range 5 {
					got, err := Read(strings.NewReader(log.Example(seed)), 0)
					if err != nil {
						t.Fatalf("seed %d: %v", seed, err)
					}
					wantSameDump(t, seed, got, clean)
				}
			})
		}
	}
}

func wantSameDump(t *testing.T, seed int, got, want *dump.Dump) {
	t.Helper()
	for part, pair := range map[string][2]any{
		"tasks":    {slices.Collect(got.All()), slices.Collect(want.All())},
		"notes":    {got.Notes, want.Notes},
		"process":  {got.Process, want.Process},
		"summary":  {got.Summary, want.Summary},
		"findings": {got.Findings, want.Findings},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Fatalf("seed %d: the %s differ, with the notes %q", seed, part, got.Notes)
		}
	}
}

func TestDamageThatCannotBeUndoneIsNamed(t *testing.T) {
	lines := linesOf(goSample)
	otherHost := editLines(goSample, func(i int, line string) string {
		return []string{"east: ", "west: "}[min(i%4, 1)] + line
	})
	for name, c := range map[string]struct{ log, want string }{
		"cut within a task":  {joinLines(lines[1:]), startNote},
		"cut between tasks":  {joinLines(lines[10:]), startNote},
		"cut after a header": {joinLines(lines[11:]), "3 frames outside any task"},
		"a lost header":      {joinLines(slices.Delete(slices.Clone(lines), 4, 5)), "2 frames outside any task, from line 6"},
		"lost frames":        {joinLines(slices.Delete(slices.Clone(lines), 5, 9)), "No stack was found for 1 waiting task"},
		"another's prefix":   {otherHost, damage},
		"wrapped JSON":       {wrapAt(10, `{"notes":["a long note"]}`), "wrapped"},
		"a cut record":       {logged(slogJSON, "stacks", goSample)[:430], "cut off"},
	} {
		d, err := Read(strings.NewReader(c.log), 0)
		said := fmt.Sprint(err)
		if d != nil {
			said += strings.Join(d.Notes, " ")
		}
		if !strings.Contains(said, c.want) {
			t.Errorf("%s: got %q, want %q", name, said, c.want)
		}
	}
}

func TestARecordMayBeLong(t *testing.T) {
	const tasks = 50_000
	var text strings.Builder
	for id := range tasks {
		fmt.Fprintf(&text, "goroutine %d [select]:\nmain.wait()\n\t/src/main.go:20 +0x1\n\n", id+1)
	}
	d, err := Read(strings.NewReader(logged(slogJSON, "stacks", text.String())), 0)
	if err != nil || d.Summary.Tasks != tasks {
		t.Errorf("got %v, and %+v", err, d)
	}
}

func TestALineOverTheLimitIsNamed(t *testing.T) {
	piece := strings.Repeat("x", 1<<20)
	long := io.LimitReader(&endless{next: func(int) string { return piece }}, unwrap.MaxRecord+1)
	d, err := Read(io.MultiReader(long, strings.NewReader("\n"+goSample)), 0)
	if err != nil || !strings.Contains(strings.Join(d.Notes, " "), "Line 1 is longer than 256 MiB") {
		t.Errorf("got %v, and %+v", err, d)
	}
}

func FuzzLogs(f *testing.F) {
	for _, wrap := range wrappings {
		f.Add(rapid.Custom(func(t *rapid.T) string {
			return wrap(t, rapid.Just(goSample).Draw(t, "sample"))
		}).Example(0))
	}
	f.Fuzz(func(t *testing.T, log string) {
		if d, err := Read(strings.NewReader(log), 0); d == nil && err == nil {
			t.Fatal("neither a dump nor an error")
		}
	})
}
