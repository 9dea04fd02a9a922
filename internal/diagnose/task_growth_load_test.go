package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A stream starts the tasks of one kind in a simulated process. Its times are in seconds.
type stream struct {
	site string
	// rate gives the starts for each second, at a time. They come at random.
	rate func(now float64) float64
	// life draws how long a task lives. If it is nil, none ends.
	life func(*rand.Rand) float64
	// heartbeat is the time between a task's runs, or zero if it never runs.
	heartbeat float64
	wait      dump.WaitKind
}

func constant(rate float64) func(float64) float64 { return between(0, math.Inf(1), rate) }

func between(from, to, rate float64) func(float64) float64 {
	return func(now float64) float64 {
		if now < from || now >= to {
			return 0
		}
		return rate
	}
}

// daily swings between a tenth of peak and all of it.
func daily(peak, phase float64) func(float64) float64 {
	return func(now float64) float64 { return peak * (0.55 + 0.45*math.Sin(2*math.Pi*(now/day+phase))) }
}

func around(mean float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return mean * r.ExpFloat64() }
}

func exactly(life float64) func(*rand.Rand) float64 { return func(*rand.Rand) float64 { return life } }

const minute, hour, day = 60.0, 3600.0, 86400.0

// A simulation is a process with a watch on it.
type simulation struct {
	streams []stream
	// interval is the mean time between censuses. Each differs from it by up to half.
	interval float64
	// memoryLimit is in bytes, of which each task takes taskBytes.
	memoryLimit uint64

	random  *rand.Rand
	now     float64
	lastID  uint64
	tasks   map[int][]simulatedTask // by stream
	history History
}

type simulatedTask struct {
	id           uint64
	started, end float64
}

const taskBytes = 10_000

func simulate(seed uint64, interval float64, streams ...stream) *simulation {
	return &simulation{
		streams: streams, interval: interval, random: rand.New(rand.NewPCG(seed, 0)), tasks: map[int][]simulatedTask{},
	}
}

// advance lets time pass unwatched. The steps are short, so that rates are followed and the streams' ids mix.
func (s *simulation) advance(to float64) {
	for s.now < to {
		step := min(s.interval/4, to-s.now)
		for i, stream := range s.streams {
			rate := stream.rate(s.now)
			for at := s.random.ExpFloat64() / rate; at < step; at += s.random.ExpFloat64() / rate {
				s.lastID++
				task := simulatedTask{id: s.lastID, started: s.now + at, end: math.Inf(1)}
				if stream.life != nil {
					task.end = task.started + stream.life(s.random)
				}
				if task.end > to {
					s.tasks[i] = append(s.tasks[i], task)
				}
			}
		}
		s.now += step
	}
}

// census advances to the next census, and returns its findings.
func (s *simulation) census() []dump.Finding {
	before := s.now
	s.advance(s.now + s.interval*(0.5+s.random.Float64()))
	d := &dump.Dump{Time: time.Unix(0, 0).Add(seconds(s.now)), Interval: seconds(s.now - before)}
	for i, stream := range s.streams {
		s.tasks[i] = slices.DeleteFunc(s.tasks[i], func(task simulatedTask) bool { return task.end <= s.now })
		still, moved := waitingAt(stream.site, stream.wait, true), waitingAt(stream.site, stream.wait, false)
		for _, task := range s.tasks[i] {
			group, period := &still, stream.heartbeat
			if task.started > before || period > 0 && math.Mod(s.now-task.started, period) < s.now-before {
				group = &moved
			}
			group.IDs = append(group.IDs, task.id)
		}
		d.Unmounted = append(d.Unmounted, still, moved)
		d.Summary.Memory.Used += uint64(len(s.tasks[i])) * taskBytes
	}
	d.Summary.Memory.Limit = s.memoryLimit
	return findingsAfter(&s.history, d)
}

func findingsAfter(history *History, d *dump.Dump) []dump.Finding {
	history.Diagnose(d)
	return d.Findings
}

// firstAlarm watches for some seconds, and stops early at a finding above info.
func (s *simulation) firstAlarm(duration float64) *dump.Finding {
	for end := s.now + duration; s.now < end; {
		if findings := s.census(); len(findings) > 0 && findings[0].Severity != dump.Info {
			return &findings[0]
		}
	}
	return nil
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func waitingAt(function string, kind dump.WaitKind, isUnchanged bool) dump.Group {
	return dump.Group{Task: dump.Task{
		Stack: events.Stack{{Function: function, File: "app.go", Line: 7, Kind: events.AppFrame}},
		Wait:  &dump.Wait{Kind: kind, Unchanged: isUnchanged},
	}}
}
