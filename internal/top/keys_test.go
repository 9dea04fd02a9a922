package top

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// screenOf returns a model of 80 by 24 cells that shows s.
func screenOf(t *testing.T, s *snapshot) *model {
	m := newModel(t.Context(), Options{PID: 1}, func(job) {})
	m.Init()
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	s.gauges = new(events.WatchStats)
	m.Update(snapshotMsg{m.live, s})
	return m
}

// wantAfter sends a message, and looks for phrases on the screen.
func wantAfter(t *testing.T, m *model, msg tea.Msg, phrases ...string) {
	t.Helper()
	m.Update(msg)
	screen := m.View().Content
	for _, phrase := range phrases {
		if !strings.Contains(screen, phrase) {
			t.Fatalf("after %v the screen lacks %q:\n%s", msg, phrase, screen)
		}
	}
}

func TestThePagerScrollsWithinItsPage(t *testing.T) {
	task := dump.Task{ID: 1}
	for i := range 100 {
		task.Stack = append(task.Stack, events.Frame{Function: fmt.Sprintf("frame%03d", i)})
	}
	m := screenOf(t, &snapshot{others: []dump.Task{task}})
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEnter}, "Task: 1", "lines 1-22 of 103")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyUp}, "lines 1-22 of")
	wantAfter(t, m, letter('j'), "lines 2-23 of")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyPgDown}, "lines 24-45 of")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEnd}, "frame099", "lines 82-103 of")
	wantAfter(t, m, tea.WindowSizeMsg{Width: 80, Height: 42}, "frame099", "lines 64-103 of")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyHome}, "lines 1-40 of")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEscape}, "[Tasks 1]")
}

func TestTheFilterCanBeEdited(t *testing.T) {
	named := func(id uint64, name string) dump.Task { return dump.Task{ID: id, Name: name} }
	m := screenOf(t, &snapshot{others: []dump.Task{named(1, "query"), named(2, "queue"), named(3, "cache")}})
	wantAfter(t, m, tea.PasteMsg{Content: "cache"}, "[Tasks 3]")
	wantAfter(t, m, letter('/'), "Filter: ")
	wantAfter(t, m, tea.PasteMsg{Content: "ery"}, "Filter: ery", "[Tasks 1 of 3]")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyHome})
	wantAfter(t, m, letter('q'), "Filter: qery", "[Tasks 0 of 3]")
	wantAfter(t, m, letter('u'), "Filter: query", "[Tasks 1 of 3]")
	if got, want := m.View().Cursor.Position, (tea.Position{X: len("Filter: qu"), Y: 23}); got != want {
		t.Errorf("the cursor is at %v, want %v", got, want)
	}
	wantAfter(t, m, tea.KeyPressMsg{Code: 'k', Mod: tea.ModCtrl}, "[Tasks 2 of 3]")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEnter}, "filter: qu", "q quit")
	wantAfter(t, m, letter('/'), "Filter: qu")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEscape}, "[Tasks 3]")
}

func TestAFindingShowsItsSeverity(t *testing.T) {
	finding := dump.Finding{Kind: dump.LongPin, Severity: dump.Critical, Message: "It is stuck."}
	m := screenOf(t, &snapshot{findings: []dump.Finding{finding}})
	wantAfter(t, m, nil, "critical long-pin: It is stuck.")
	wantAfter(t, m, letter('f'), "critical long-pin: It is stuck.", "esc back")
}

func TestWhyRunsOnceAtATimeAndOpensItsReport(t *testing.T) {
	m := screenOf(t, new(snapshot))
	jobs := 0
	m.start = func(job) { jobs++ }
	wantAfter(t, m, letter('w'), "Examining every task…")
	wantAfter(t, m, letter('w'), "Examining every task…")
	wantAfter(t, m, reportMsg{view: new(live), report: "of another process"}, "[Tasks 0]", "Examining")
	wantAfter(t, m, reportMsg{view: m.live, err: errors.New("it hangs")}, "not examined: it hangs")
	wantAfter(t, m, letter('w'), "Examining every task…")
	wantAfter(t, m, reportMsg{view: m.live, report: "critical deadlock\n"}, "critical deadlock", "esc back")
	if jobs != 2 {
		t.Errorf("%d jobs were started, want 2", jobs)
	}
}
