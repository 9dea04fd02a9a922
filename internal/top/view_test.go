package top

import (
	"errors"
	"flag"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target"
)

var (
	anyText = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"main.load", "/", " ", "-", "日本語", "👩‍👩‍👧", "❤️", "🇩🇪", "e\u0301", "\u0301",
		"\x1b[2J", "\x1b]0;x\a", "\r\n", "\t", "\u009b", "\xff", "\u202e",
		strings.Repeat("long", 30), strings.Repeat("幅", 50),
	}), 0, 4), func(parts []string) string { return strings.Join(parts, "") })

	emphasis = regexp.MustCompile("\x1b\\[[0-9;]*m")

	anyReason = rapid.SampledFrom([]events.Reason{events.Syscall, events.Cgo, events.RawSyscall, events.Monitor})

	anyFrame = rapid.Custom(func(t *rapid.T) events.Frame {
		return events.Frame{
			Function: anyText.Draw(t, "function"), File: anyText.Draw(t, "file"),
			Line: rapid.IntRange(0, 2).Draw(t, "line"),
		}
	})

	anyPin = rapid.Custom(func(t *rapid.T) events.Event {
		return events.Event{
			Kind: events.Pinned, Time: epoch, Ongoing: rapid.Bool().Draw(t, "ongoing"),
			Duration: time.Duration(rapid.Int64Range(1, 1<<50).Draw(t, "age")),
			Task:     events.Task{ID: rapid.Uint64().Draw(t, "id"), Name: anyText.Draw(t, "name")},
			Reason:   anyReason.Draw(t, "reason"), BlockedOn: anyText.Draw(t, "blocker"), Site: anyFrame.Draw(t, "site"),
			Labels: map[string]string{"key": anyText.Draw(t, "label")},
			Stack:  rapid.SliceOfN(anyFrame, 0, 8).Draw(t, "stack"),
		}
	})

	anyCensus = rapid.Custom(func(t *rapid.T) events.CensusStats {
		wait := rapid.Custom(func(t *rapid.T) events.WaitStats {
			return events.WaitStats{
				Kind: anyText.Draw(t, "kind"), Site: anyText.Draw(t, "site"), Tasks: rapid.IntRange(0, 1e7).Draw(t, "tasks"),
			}
		})
		taken := time.Duration(rapid.IntRange(0, 100).Draw(t, "taken")) * time.Second
		return events.CensusStats{Time: epoch.Add(taken), Waits: rapid.SliceOfN(wait, 0, 4).Draw(t, "waits")}
	})

	anyGauges = rapid.Ptr(rapid.Custom(func(t *rapid.T) events.WatchStats {
		count := rapid.IntRange(0, 20_000)
		states := rapid.SampledFrom([]events.CarrierState{
			events.Running, events.Idle, events.Platform, events.Foreign, "syscall", "cgo", "locked", "raw-syscall",
		})
		return events.WatchStats{
			Threads: count.Draw(t, "threads"), Tasks: count.Draw(t, "tasks"),
			Queued:   rapid.Ptr(count, true).Draw(t, "queued"),
			Carriers: rapid.MapOf(states, count).Draw(t, "carriers"),
			Limit:    events.Limit{Max: count.Draw(t, "max"), Used: count.Draw(t, "used")},
			Census:   rapid.Ptr(anyCensus, true).Draw(t, "census"),
		}
	}), true)

	anyKey = rapid.SampledFrom([]tea.KeyPressMsg{
		{Code: tea.KeyEnter}, {Code: tea.KeyEscape}, {Code: tea.KeyTab},
		{Code: tea.KeyUp}, {Code: tea.KeyDown}, {Code: tea.KeyLeft}, {Code: tea.KeyRight},
		{Code: tea.KeyPgUp}, {Code: tea.KeyPgDown}, {Code: tea.KeyHome}, {Code: tea.KeyEnd}, {Code: tea.KeyBackspace},
		letter('/'), letter('f'), letter('p'), letter('r'), letter('s'), letter('l'), letter('語'),
	})
)

func letter(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Text: string(r)} }

// The model's jobs are never run, so no process is read and no file saved.
func TestScreenAlwaysFitsTheTerminal(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		opts := Options{PID: rapid.IntRange(0, 1).Draw(t, "pid"), Color: rapid.Bool().Draw(t, "color")}
		m := newModel(t.Context(), opts, func(job) {})
		m.Init()
		m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
		now := epoch
		observe := func(t *rapid.T) {
			if m.live == nil {
				readable := []target.Listing{{
					PID: 1, RuntimeVersion: anyText.Draw(t, "version"),
					Command: []string{anyText.Draw(t, "command")},
				}}
				m.Update(listedMsg{census: target.Census{Denied: 3, Hung: []int{2}, Readable: readable}})
				return
			}
			w := m.live.monitor
			for _, e := range rapid.SliceOfN(anyPin, 0, 12).Draw(t, "pins") {
				w.add(e)
			}
			now = now.Add(time.Second)
			s := w.snapshot(now, anyGauges.Draw(t, "gauges"))
			s.process = dump.Process{PID: 1, Executable: anyText.Draw(t, "executable")}
			s.notes = rapid.SliceOfN(anyText, 0, 2).Draw(t, "notes")
			for _, text := range rapid.SliceOfN(anyText, 0, 8).Draw(t, "findings") {
				s.findings = append(s.findings, dump.Finding{Kind: dump.LongPin, Message: text, Remedy: text})
			}
			m.Update(snapshotMsg{m.live, s})
		}
		observe(t)
		t.Repeat(map[string]func(*rapid.T){
			"observe": observe,
			"keys": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(anyKey, 1, 6).Draw(t, "keys") {
					m.Update(key)
					wantFit(t, m)
				}
			},
			"resize": func(t *rapid.T) {
				width, height := rapid.IntRange(0, 200).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
				m.Update(tea.WindowSizeMsg{Width: width, Height: height})
			},
			"paste": func(t *rapid.T) { m.Update(tea.PasteMsg{Content: anyText.Draw(t, "text")}) },
			"fail":  func(t *rapid.T) { m.Update(savedMsg{err: errors.New(anyText.Draw(t, "error"))}) },
			"":      func(t *rapid.T) { wantFit(t, m) },
		})
	})
}

// wantFit also checks that the only control sequences are those of emphasis.
func wantFit(t *rapid.T, m *model) {
	lines := strings.Split(m.View().Content, "\n")
	if len(lines) > m.height {
		t.Fatalf("%d lines on a screen of %d", len(lines), m.height)
	}
	for _, line := range lines {
		if ansi.StringWidth(line) > m.width || ansi.StringWidthWc(line) > m.width {
			t.Fatalf("%q is wider than %d", line, m.width)
		}
		if m.style {
			line = emphasis.ReplaceAllString(line, "")
		}
		isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if !utf8.ValidString(line) || strings.ContainsFunc(line, isControl) {
			t.Fatalf("%q is not plain text", line)
		}
	}
}
