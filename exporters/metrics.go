package exporters

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// A metric is an index into definitions.
type metric int

const (
	tasksStarted metric = iota
	tasksEnded
	taskDuration
	submitFailed
	limiterLimit
	limiterInUse
	limiterWaiting
	limiterWait
	pins
	pinnedTasks
	pinDuration
	oldestPin
	threads
	threadLimit
	threadLimitUsed
	carriers
	carrierSeconds
	tasks
	parallelism
	queued
	findings
	waitingTasks
	oldestLockWait
	poolSize
	poolInUse
	poolWaiting
	throttled
	censusAge
	censusInterval
	pollInterval
	eventsDropped
)

var definitions = [...]struct{ name, labels, help string }{
	tasksStarted:    {"tasks_started_total", "task", "Tasks that have started."},
	tasksEnded:      {"tasks_ended_total", "task outcome", "Tasks that have ended."},
	taskDuration:    {"task_duration_seconds", "task", "Time from the start of a task to its end."},
	submitFailed:    {"submit_failed_total", "task reason", "Tasks that were refused, and never started."},
	limiterLimit:    {"limiter_limit", "limiter", "Slots of a limiter."},
	limiterInUse:    {"limiter_in_use", "limiter", "Slots of a limiter that tasks hold."},
	limiterWaiting:  {"limiter_waiting", "limiter", "Tasks that wait for a slot."},
	limiterWait:     {"limiter_wait_seconds", "limiter", "Time that a request for a slot waited."},
	pins:            {"pins_total", "reason site", "Pins that have passed the threshold."},
	pinnedTasks:     {"pinned_tasks", "reason site", "Tasks that are blocked while holding a thread."},
	pinDuration:     {"pin_duration_seconds", "reason", "Duration of the pins that have ended."},
	oldestPin:       {"pin_oldest_seconds", "", "Age of the oldest pin that goes on, or 0."},
	threads:         {"threads", "", "OS threads of the process."},
	threadLimit:     {"thread_limit", "", "The limit on threads that has the least room left."},
	threadLimitUsed: {"thread_limit_used", "", "Threads that count against that limit."},
	carriers:        {"carriers", "state", "Threads, by what they are used for."},
	carrierSeconds:  {"carrier_seconds_total", "state", "Time of the carriers in each state, with pins of any length."},
	tasks:           {"tasks", "", "Tasks, mounted or not."},
	parallelism:     {"parallelism", "", "Tasks that can compute at once."},
	queued:          {"scheduler_queued", "", "Tasks that could run, and wait for a carrier."},
	findings:        {"findings", "kind severity site", "1 while a finding holds."},
	waitingTasks:    {"waiting_tasks", "kind site", "Tasks that waited at the last census."},
	oldestLockWait:  {"lock_wait_oldest_seconds", "", "The longest that a task has been seen to wait for a lock, or 0."},
	poolSize:        {"pool_size", "kind pool", "Slots of a pool that tasks wait for."},
	poolInUse:       {"pool_in_use", "kind pool", "Slots of that pool that are taken."},
	poolWaiting:     {"pool_waiting", "kind pool", "Tasks that wait for a slot of a pool."},
	throttled:       {"cpu_throttled_ratio", "", "Share of the periods in which a CPU quota held the process back."},
	censusAge:       {"census_age_seconds", "", "Time since every task was last counted."},
	censusInterval:  {"census_interval_seconds", "", "Time from that census to the next."},
	pollInterval:    {"poll_interval_seconds", "", "Mean time between polls. A shorter pin can be missed."},
	eventsDropped:   {"events_dropped_total", "", "Events that slow subscribers have lost. Metrics are not affected."},
}

var descs = sync.OnceValue(func() (all [len(definitions)]*prometheus.Desc) {
	for i, d := range definitions {
		all[i] = prometheus.NewDesc("vtdiag_"+d.name, d.help, strings.Fields(d.labels), nil)
	}
	return all
})

func (m metric) desc() *prometheus.Desc { return descs()[m] }
