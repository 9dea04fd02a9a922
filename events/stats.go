package events

import (
	"time"

	"github.com/vtdiag/vtdiag/internal/events/bucket"
)

// Stats are a process's counters. They are kept apart from the stream, so they
// stay exact when a subscriber loses events.
type Stats struct {
	Tasks    []TaskStats
	Limiters []LimiterStats
	Sites    []SiteStats
	// PinDurations has the pins that have ended, by reason.
	PinDurations map[Reason]Histogram
	// CarrierSeconds is the time that the threads which can carry a task have spent in each
	// state, while watched. The part of pins under the threshold is estimated from samples.
	CarrierSeconds map[CarrierState]float64
	// Watch is nil unless the process is being watched, and can be read.
	Watch *WatchStats
	// Dropped counts the events that subscribers have lost.
	Dropped uint64
}

const (
	// MaxNames is how many names of tasks, names of limiters, or sites are
	// counted apart. Further ones are counted together as [Other].
	MaxNames = 500
	// Other is the name for all that exceeds [MaxNames].
	Other = "other"
)

// TaskStats count the tasks with one name.
type TaskStats struct {
	Name string
	// Started, Ended and Duration are unknown if Ended is nil.
	Started  uint64
	Ended    map[Outcome]uint64
	Duration Histogram
	// Untimed says that Duration is unknown, although the tasks are counted.
	Untimed bool
	// SubmitFailed counts the tasks that never started.
	SubmitFailed map[Reason]uint64
}

// LimiterStats describe the limiters with one name, taken together.
type LimiterStats struct {
	Name                  string
	Limit, InUse, Waiting int
	// Wait has the time that each request for a slot waited, unless it was refused at once.
	Wait Histogram
}

// SiteStats count the pins with one reason in one function.
type SiteStats struct {
	Reason Reason
	Site   string
	// Pins counts each pin when it passes the threshold.
	Pins uint64
	// Pinned is how many go on now. It is known only while there is a watch.
	Pinned int
}

// WatchStats are what a watch saw of a process within the last second. A count
// that the process cannot supply is zero or nil.
type WatchStats struct {
	// Interval is the mean time between polls. A shorter pin can be missed.
	Interval  time.Duration
	OldestPin time.Duration

	Threads, Tasks, Parallelism int
	// Queued counts the tasks that wait for a carrier.
	Queued   *int
	Carriers map[CarrierState]int
	Limit    Limit
	Findings []FindingKey
	// Started counts the tasks that the process has ever started, by its runtime's own counter of ids.
	Started uint64
	// Census is nil unless the watch counts every task, and has done so.
	Census *CensusStats
}

// A FindingKey tells findings apart. Site is empty if no function is to blame.
type FindingKey struct {
	Kind, Site string
	// Severity is "critical", "warning" or "info".
	Severity string
}

// A Histogram counts durations in buckets that grow by a factor of 2^(1/4),
// from a microsecond to a day and a half. Those are the buckets of a Prometheus
// native histogram of seconds with schema [HistogramSchema].
type Histogram struct {
	// Counts[i] counts the durations of up to 2^((i+FirstBucket)/4) seconds that
	// are too long for Counts[i-1]. The last also takes all longer ones.
	Counts [Buckets]uint64
	// Sum is in seconds. A Duration would overflow with many tasks at once.
	Sum float64
}

// The shape of a [Histogram].
const (
	HistogramSchema = bucket.Schema // 2
	FirstBucket     = bucket.First  // -80
	Buckets         = bucket.Count  // 149
)

// Add counts d.
func (h *Histogram) Add(d time.Duration) {
	h.Counts[bucket.Index(d)]++
	h.Sum += d.Seconds()
}
