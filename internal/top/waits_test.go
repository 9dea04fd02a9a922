package top

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/events"
)

// counted returns a snapshot of some second, whose census was taken at another.
func counted(m *model, second, censusSecond int, waits ...events.WaitStats) snapshotMsg {
	at := func(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }
	census := &events.CensusStats{Time: at(censusSecond), Waits: waits}
	return snapshotMsg{m.live, &snapshot{time: at(second), gauges: &events.WatchStats{Census: census}}}
}

func TestWaitsShowTheirTrends(t *testing.T) {
	m := screenOf(t, new(snapshot))
	m.Update(tea.KeyPressMsg{Code: tea.KeyTab})
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyTab}, "[Waits 0]", "Waiting for the first census", "tab tasks")

	leak := func(tasks int) events.WaitStats {
		return events.WaitStats{Kind: "send", Site: "main.leak", Tasks: tasks}
	}
	pool := events.WaitStats{Kind: "receive", Site: "example.com/app/jobs.work", Tasks: 200}
	burst := events.WaitStats{Kind: "mutex", Site: "main.burst", Tasks: 7}
	m.Update(counted(m, 0, 0, leak(1000), pool, burst))
	m.Update(counted(m, 2, 2, leak(2000), pool))
	m.Update(counted(m, 3, 2, leak(2000), pool)) // A census that is shown twice counts once.
	last := counted(m, 9, 4, leak(4000), pool)
	wantAfter(t, m, last, "change in 4s, as of 5s ago",
		">  4,000   +3,000  ▂▄█     send     main.leak",
		"     200        0  ███     receive  jobs.work",
		"       0       -7  █       mutex    main.burst")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyEnter}, "Site: main.leak", ":24  4,000", ":20  1,000")
	m.Update(tea.KeyPressMsg{Code: tea.KeyEscape})

	m.Update(letter('p'))
	for second := 10; second < 10+maxCensuses; second++ {
		wantAfter(t, m, counted(m, second, second, pool), "[Waits 3]", "▂▄█")
	}
	wantAfter(t, m, letter('p'), "[Waits 1]", strings.Repeat("█", maxCensuses)+"  receive")
	wantAfter(t, m, tea.KeyPressMsg{Code: tea.KeyTab}, "[Tasks 0]")
}
