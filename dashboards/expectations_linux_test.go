package dashboards_test

// An expectation is all that one query returns, for each job.
type expectation struct{ workload, leak lines }

// lines are the sizes of a query's series, by legend.
type lines map[string]size

type size struct {
	low, high float64
	optional  bool
}

// holds is false for NaN and the infinities.
func (s size) holds(value float64) bool { return s.low <= value && value <= s.high }

func between(low, high float64) size { return size{low: low, high: high} }
func exactly(value float64) size     { return between(value, value) }
func about(value float64) size       { return between(value*0.8, value*1.2) }
func perhaps(low, high float64) size { return size{low: low, high: high, optional: true} }

// expectations returns what each "panel/refId" shows once the targets have run
// for age seconds. The sizes come from the comments in testdata/workload.
func expectations(age float64) map[string]expectation {
	const (
		week     = 7 * 24 * 3600
		fifo     = "main.openFIFO (syscall)"
		fewest   = 14 // the workload's lasting pins
		overhead = 25 // the most threads that a runtime adds to the pinned ones
	)
	leaked := age * leakRate
	threads, leakThreads := between(fewest+1, fewest+overhead), between(leaked*0.8, leaked+overhead)
	timeLeft := about(leakLimit/leakRate - age)
	// A median stays in its bucket. One late wake-up moves a 99th percentile.
	median, slowest := between(0.25, 0.5), between(0.25, 2)
	spare, some := perhaps(1, overhead), perhaps(0, overhead)

	return map[string]expectation{
		"Pinned tasks/A": {workload: lines{"pinned": between(fewest, fewest+2)}, leak: lines{"pinned": about(leaked)}},
		"Oldest pin/A":   {workload: lines{"oldest": about(age)}, leak: lines{"oldest": about(age)}},
		"Thread limit used/A": {
			workload: lines{"used": between(threads.low/500, threads.high/500)},
			leak:     lines{"used": between(leakThreads.low/leakLimit, leakThreads.high/leakLimit)},
		},
		"Unreadable targets/A": {leak: lines{"unreadable": exactly(0)}},
		"Findings/A": {
			workload: lines{
				"pin-hotspot main.readPipe": exactly(1), "long-pin main.readPipe": exactly(1),
				"long-pin main.holdThread": exactly(1), "pool-exhausted main.hold.func1": exactly(1),
				// It waits for ever, which shows when the budget allows a search of the heap.
				"task-leak main.holdThread": perhaps(1, 1),
			},
			leak: lines{
				"pin-hotspot main.openFIFO": exactly(1), "long-pin main.openFIFO": exactly(1),
				"thread-growth main.openFIFO": exactly(1),
			},
		},
		// The workload's runtime may start a thread or two at any time.
		"Time to the thread limit/A": {
			workload: lines{"2 min trend": perhaps(1000, week)},
			leak:     lines{"2 min trend": timeLeft},
		},
		"Time to the thread limit/B": {
			workload: lines{"30 min trend": perhaps(1000, week)},
			leak:     lines{"30 min trend": timeLeft},
		},
		"Threads and their limit/A": {workload: lines{"threads": threads}, leak: lines{"threads": leakThreads}},
		"Threads and their limit/B": {workload: lines{"counted": threads}, leak: lines{"counted": leakThreads}},
		"Threads and their limit/C": {
			workload: lines{"limit": exactly(500)},
			leak:     lines{"limit": exactly(leakLimit)},
		},
		"Pinned tasks by site/A": {
			workload: lines{
				"main.readPipe (syscall)": exactly(12), "main.holdThread (locked)": exactly(2),
				"main.nap (syscall)": between(0, 2),
			},
			leak: lines{fifo: about(leaked)},
		},
		"New pins by site/A": {
			workload: lines{
				"main.readPipe (syscall)": exactly(0), "main.holdThread (locked)": exactly(0),
				"main.nap (syscall)": about(2),
			},
			leak: lines{fifo: about(leakRate)},
		},
		"Pin duration/A": {workload: lines{"p50 syscall": median}},
		"Pin duration/B": {workload: lines{"p99 syscall": slowest}},
		"Carriers by state/A": {
			workload: lines{
				"syscall": between(12, 14), "locked": exactly(2), "running": spare, "idle": spare,
				"runtime": spare,
			},
			leak: lines{"syscall": about(leaked), "running": spare, "idle": spare, "runtime": spare},
		},
		// The leak's rate is that of the window's middle, when it had fewer pins.
		"Carrier time/A": {
			workload: lines{
				"syscall": between(10, 15), "locked": about(2), "running": some, "idle": some, "runtime": some,
			},
			leak: lines{"syscall": between(leaked*0.3, leaked*1.2), "running": some, "idle": some, "runtime": some},
		},
		"Tasks and parallelism/A": {workload: lines{"tasks": between(40, 120)}, leak: lines{"tasks": leakThreads}},
		"Tasks and parallelism/B": {workload: lines{"parallelism": exactly(3)}, leak: lines{"parallelism": exactly(2)}},
		"Poll interval/A":         {workload: lines{"": between(0.001, 1)}, leak: lines{"": between(0.001, 1)}},
		// Each second 37 tasks start and end, 52 submits fail, and 2 pins begin and end.
		"Dropped events/A": {workload: lines{"": about(2*37 + 52 + 2*2)}, leak: lines{"": exactly(0)}},

		"Tasks started/A": {workload: lines{
			"fetch": about(20), "fail": about(10), "abandon": about(5), "crash": about(2),
			"hold": exactly(0), "submit": exactly(0),
		}, leak: lines{"goroutine": about(leakRate)}},
		"Tasks in flight/A": {workload: lines{
			"fetch": between(3, 12), "fail": between(1, 6), "abandon": between(0, 3),
			"crash": between(0, 2), "hold": exactly(7), "submit": exactly(0),
		}, leak: lines{"goroutine": leakThreads}},
		"Task outcomes/A": {workload: lines{
			"fetch ok": about(20), "fail error": about(10), "abandon cancelled": about(5),
			"crash panic": about(2),
		}, leak: lines{"goroutine ended": perhaps(0, 1)}},
		"Task duration/A": {workload: lines{
			"p50 fetch": median, "p50 fail": median, "p50 abandon": median, "p50 crash": median,
		}},
		"Task duration/B": {workload: lines{
			"p99 fetch": slowest, "p99 fail": slowest, "p99 abandon": slowest, "p99 crash": slowest,
		}},
		"Failed submits/A": {workload: lines{
			"submit limit": about(20), "submit closed": about(15), "submit queue-full": about(10),
			"submit timeout": about(5), "submit cancelled": about(2),
		}},
		"Limiter saturation/A": {workload: lines{
			"database": exactly(1), "cache": exactly(1), "spare": exactly(0.5),
		}},
		"Limiter slots and waiters/A": {workload: lines{
			"limit database": exactly(4), "limit cache": exactly(1), "limit spare": exactly(4),
		}},
		"Limiter slots and waiters/B": {workload: lines{
			"in use database": exactly(4), "in use cache": exactly(1), "in use spare": exactly(2),
		}},
		"Limiter slots and waiters/C": {workload: lines{
			"waiting database": exactly(3), "waiting cache": between(0, 5), "waiting spare": exactly(0),
		}},
		"Wait for a slot/A": {workload: lines{"p50 cache": median}},
		"Wait for a slot/B": {workload: lines{"p99 cache": slowest}},
	}
}
