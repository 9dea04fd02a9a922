//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// turnoverOf returns the starts and ends in a scrape of one process, once that has them.
func (s served) turnoverOf(t *testing.T, task string) (started, ended int) {
	t.Helper()
	scrape := s.awaitMetric(t, `vtdiag_tasks_started_total{.*task="`+task+`"} \d+`)
	value := func(pattern string) int {
		matches := regexp.MustCompile(`(?m)^`+pattern+` (\d+)$`).FindAllStringSubmatch(scrape, -1)
		if len(matches) != 1 {
			t.Fatalf("want one %s in\n%s", pattern, scrape)
		}
		n, err := strconv.Atoi(matches[0][1])
		check(t, err)
		return n
	}
	return value(`vtdiag_tasks_started_total{.*}`), value(`vtdiag_tasks_ended_total{outcome="ended",.*}`)
}

// SubmitsFailing divides the failed submits by the starts with the same labels.
func TestServeCountsAJVMsStartsBesideItsFailedSubmits(t *testing.T) {
	t.Parallel()
	jdks := testtarget.JDKs(t)
	p := jdks[len(jdks)-1].Start(t, nil, "rejected")
	p.Step(t) // A JVM has no counts before its first virtual thread.
	s := serve(t, pid(p), "-jfr")
	const labels = `pid="%d",process="java",%stask="virtual-thread"`
	failed := `vtdiag_submit_failed_total{` + fmt.Sprintf(labels, p.PID, `reason="rejected",`) + `} `
	s.awaitMetric(t, failed+"0")
	before, _ := s.turnoverOf(t, "virtual-thread")

	p.Step(t) // Five are rejected, and three start and end.
	s.awaitMetric(t, failed+"5")
	testtarget.Await(t, "three more tasks to have ended", func() bool {
		started, ended := s.turnoverOf(t, "virtual-thread")
		return started >= before+3 && ended == started
	})
	s.awaitMetric(t, `vtdiag_tasks_started_total{`+fmt.Sprintf(labels, p.PID, "")+`} \d+`)
	s.awaitMetric(t, `vtdiag_tasks{.*} 0`)
}
