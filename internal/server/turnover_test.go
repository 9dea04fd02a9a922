package server

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// scrape returns the counters of tasks that a scrape of a JVM gets.
func (c *turnover) scrape(watch *events.WatchStats, recorded ...events.TaskStats) []events.TaskStats {
	s := status{process: dump.Process{Runtime: dump.JVM}, stats: events.Stats{Watch: watch, Tasks: recorded}}
	return c.count(func() status { return s }).stats.Tasks
}

func TestEndsAreStartsLessTheLiveTasks(t *testing.T) {
	var c turnover
	if got := c.scrape(&events.WatchStats{Tasks: 3}); got != nil {
		t.Errorf("without a count of ids, got %+v", got)
	}
	for _, step := range []struct {
		name           string
		watch          *events.WatchStats
		started, ended uint64
	}{
		{"at first", &events.WatchStats{Started: 100, Tasks: 30}, 100, 70},
		{"with a task that is newer than the count of ids", &events.WatchStats{Started: 100, Tasks: 31}, 100, 70},
		{"while unreadable", nil, 100, 70},
		{"later", &events.WatchStats{Started: 150, Tasks: 10}, 150, 140},
		{"after an exec", &events.WatchStats{Started: 6, Tasks: 4}, 156, 152},
	} {
		got := c.scrape(step.watch)[0]
		if got.Name != "virtual-thread" || got.Started != step.started || got.Ended[events.Ended] != step.ended {
			t.Errorf("%s, got %s, %d started and %v", step.name, got.Name, got.Started, got.Ended)
		}
	}
}

func TestARecordingsCountersAreNotDoubled(t *testing.T) {
	watch := &events.WatchStats{Started: 100, Tasks: 30}
	recorded := events.TaskStats{Name: "virtual-thread", SubmitFailed: map[events.Reason]uint64{events.SubmitRejected: 5}}
	got := new(turnover).scrape(watch, recorded)
	if len(got) != 1 || got[0].Started != 95 || got[0].Ended[events.Ended] != 65 || len(got[0].SubmitFailed) != 1 {
		t.Errorf("with rejected tasks, got %+v", got)
	}
	recorded.Started, recorded.Ended = 7, map[events.Outcome]uint64{events.Ended: 2}
	got = new(turnover).scrape(watch, recorded)
	if len(got) != 1 || got[0].Started != 7 || got[0].Ended[events.Ended] != 2 || got[0].Untimed {
		t.Errorf("with every start and end recorded, got %+v", got)
	}
}

func TestStartsAndEndsNeverFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c turnover
		var started, ended, rejected uint64
		for range 20 {
			watch := &events.WatchStats{
				Started: rapid.Uint64Range(1, 1000).Draw(t, "ids"), Tasks: rapid.IntRange(0, 1000).Draw(t, "live"),
			}
			rejected += rapid.Uint64Range(0, 100).Draw(t, "rejected")
			failed := map[events.Reason]uint64{events.SubmitRejected: rejected}
			got := c.scrape(watch, events.TaskStats{SubmitFailed: failed})[0]
			if got.Started < started || got.Ended[events.Ended] < ended || got.Ended[events.Ended] > got.Started {
				t.Fatalf("after %d started and %d ended, got %d and %v", started, ended, got.Started, got.Ended)
			}
			started, ended = got.Started, got.Ended[events.Ended]
		}
	})
}
