package diagnose

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
)

const handler, leaker = "main.handle", "main.leak"

// checkSeeded checks a property with the same few cases each time, since each simulates up to days
// of load. The flags -rapid.seed and -rapid.checks ask for others, and for more.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "8"} {
		setting := flag.Lookup(name)
		if setting.Value.String() != setting.DefValue {
			continue
		}
		if err := setting.Value.Set(value); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = setting.Value.Set(setting.DefValue) })
	}
	rapid.Check(t, property)
}

func draw(t *rapid.T, name string, least, most float64) float64 {
	return least + (most-least)*float64(rapid.IntRange(0, 100).Draw(t, name))/100
}

// startUps are healthy loads that add thousands of tasks within a minute.
var startUps = map[string]func(*rapid.T) stream{
	"noise": func(t *rapid.T) stream {
		return stream{rate: constant(draw(t, "rate", 100, 1000)), life: around(draw(t, "life", 0.01, 0.5))}
	},
	"a burst": func(t *rapid.T) stream {
		from, length := draw(t, "from", 0, 30), draw(t, "length", 0.5, 3)
		return stream{rate: between(from, from+length, 5000/length), life: exactly(draw(t, "life", 5, 100))}
	},
	"a burst amid a trickle": func(t *rapid.T) stream {
		from := draw(t, "from", 0, 30)
		burst := between(from, from+1, draw(t, "size", 2000, 10_000))
		return stream{rate: func(now float64) float64 { return 10 + burst(now) }}
	},
	"a ramp-up of idle tasks": func(t *rapid.T) stream {
		from := draw(t, "from", 0, 20)
		return stream{rate: between(from, from+draw(t, "length", 10, 16), draw(t, "rate", 100, 500))}
	},
	"a ramp-up of tasks that turn over": func(t *rapid.T) stream {
		return stream{rate: constant(draw(t, "rate", 100, 400)), life: around(draw(t, "life", 1, 60))}
	},
	"a ramp-up of tasks with a timeout": func(t *rapid.T) stream {
		return stream{rate: constant(draw(t, "rate", 100, 400)), life: exactly(draw(t, "life", 1, 15))}
	},
	"a ramp-up of tasks that work": func(t *rapid.T) stream {
		return stream{rate: constant(draw(t, "rate", 100, 400)), heartbeat: draw(t, "heartbeat", 0.1, 10)}
	},
	"a ramp-up of idle clients": func(t *rapid.T) stream {
		return stream{rate: constant(draw(t, "rate", 100, 400)), wait: dump.WaitNetwork}
	},
}

func TestAStartUpRaisesNothingAndHidesNoLeak(t *testing.T) {
	for name, load := range startUps {
		t.Run(name, func(t *testing.T) {
			checkSeeded(t, func(t *rapid.T) {
				healthy := load(t)
				healthy.site = handler
				seed, interval := rapid.Uint64().Draw(t, "seed"), draw(t, "interval", 1, 3)
				s := simulate(seed, interval, healthy)
				if alarm := s.firstAlarm(minute); alarm != nil {
					t.Fatalf("after %.0f s: %s", s.now, alarm.Message)
				}

				s = simulate(seed, interval, healthy, stream{site: leaker, rate: constant(500)})
				s.census() // The watch begins here.
				began := s.now
				if alarm := s.firstAlarm(30); alarm == nil || alarm.Site != leaker || s.now > began+30 {
					t.Fatalf("a leak gave %v after %.0f s", alarm, s.now-began)
				}
			})
		})
	}
}

// A few requests hang where all the others wait briefly, or for long.
func TestALeakShowsAmongHealthyTasksOfItsOwnSite(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		healthy := rapid.SampledFrom([]stream{
			{rate: constant(300), life: around(0.3)},
			{rate: constant(100), life: around(10)},
			{rate: between(20, 22, 3000)},
			{rate: between(0, 15, 300), heartbeat: 1},
		}).Draw(t, "healthy")
		healthy.site = leaker
		s := simulate(rapid.Uint64().Draw(t, "seed"), draw(t, "interval", 2, 10),
			healthy, stream{site: leaker, rate: constant(draw(t, "rate", 5, 100))})
		if s.firstAlarm(20*minute) == nil {
			t.Fatal("no finding in 20 minutes")
		}
	})
}

func TestADailyWaveRaisesNothingAndHidesNoSlowLeak(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		const peakTasks = 1000
		life := draw(t, "life", 10*minute, 3*hour)
		wave := stream{
			site: handler, rate: daily(peakTasks/life, draw(t, "phase", 0, 1)), life: around(life),
			heartbeat: rapid.SampledFrom([]float64{0, 30}).Draw(t, "heartbeat"),
		}
		seed, interval := rapid.Uint64().Draw(t, "seed"), draw(t, "interval", 3*minute, 8*minute)
		s := simulate(seed, interval, wave)
		s.advance(draw(t, "age", 0, day))
		if alarm := s.firstAlarm(2 * day); alarm != nil {
			t.Fatalf("after %.1f h: %s", s.now/hour, alarm.Message)
		}

		s = simulate(seed, interval, wave, stream{site: leaker, rate: constant(draw(t, "rate", 1, 10) / minute)})
		if alarm := s.firstAlarm(8 * hour); alarm == nil || alarm.Site != leaker {
			t.Fatalf("a leak gave %v", alarm)
		}
	})
}

// The wave gains over 2,000 idle tasks in two minutes, and few of the new ones leave as soon as that.
func TestTheMorningOfALargeWaveIsNoLeak(t *testing.T) {
	wave := stream{site: handler, rate: daily(60, 0), life: around(3 * hour)}
	s := simulate(1, 10, wave)
	s.advance(3 * hour)
	if alarm := s.firstAlarm(15 * minute); alarm != nil {
		t.Fatal(alarm.Message)
	}
	s.streams = append(s.streams, stream{site: handler, rate: constant(500)})
	if s.firstAlarm(minute) == nil {
		t.Error("a leak at the same site gave no finding")
	}
}

// Each census takes longer than the last, as the tasks grow. The first comes a second after the start.
func TestAFastLeakShowsWithinHalfAMinuteThoughCensusesSlowDown(t *testing.T) {
	for first := 1.0; first <= 7; first += 0.1 {
		var history History
		now, interval := 1.0, first
		for len(findingsAfter(&history, evenLeak(now, interval/1.1))) == 0 && now < 30 {
			now, interval = now+interval, interval*1.1
		}
		if now > 28 {
			t.Errorf("with %.1f s between the first censuses, it took %.1f s", first, now)
		}
	}
}

// evenLeak returns a census of a process that gains exactly 500 tasks and 5 MB each second.
func evenLeak(now, interval float64) *dump.Dump {
	group := waitingAt(leaker, dump.WaitSend, true)
	group.Task.CreatedBy = waitingAt(handler, "", true).Task.Stack[0]
	group.Task.Stack = append(group.Task.Stack, waitingAt("main.watchdog", "", true).Task.Stack...)
	for id := range uint64(500 * now) {
		group.IDs = append(group.IDs, id+1)
	}
	d := &dump.Dump{Time: time.Unix(0, 0).Add(seconds(now)), Interval: seconds(interval), Unmounted: []dump.Group{group}}
	d.Summary.Memory = dump.Memory{Used: uint64(len(group.IDs)) * taskBytes, Limit: 1e9}
	return d
}

func TestRareCensusesStretchTheWindow(t *testing.T) {
	s := simulate(1, 2*minute, stream{site: leaker, rate: constant(100)})
	for n := 1; n <= minWindowParts+1; n++ {
		if findings := s.census(); len(findings) > 0 != (n > minWindowParts) {
			t.Errorf("census %d has %v", n, findings)
		}
	}
}

func TestTheFindingLastsAsLongAsTheLeak(t *testing.T) {
	s := simulate(1, 2, stream{site: leaker, rate: between(0, 5*minute, 200)})
	for s.now < 8*minute {
		isReported := len(s.census()) > 0
		if !isReported && s.now > 30 && s.now < 5*minute || isReported && s.now > 6*minute {
			t.Fatalf("after %.0f s, reported is %v", s.now, isReported)
		}
	}
}

func TestTheFindingGoesWithTheTasks(t *testing.T) {
	s := simulate(1, minute, stream{site: leaker, rate: constant(1 / minute)})
	if s.firstAlarm(8*hour) == nil {
		t.Fatal("no finding")
	}
	s.tasks[0] = nil
	if findings := s.census(); len(findings) > 0 {
		t.Error(findings[0].Message)
	}
}

func TestSeverityOfGrowth(t *testing.T) {
	stuck := stream{site: leaker, rate: constant(5)}
	ticking := stream{site: leaker, rate: constant(5), heartbeat: 1}
	for name, c := range map[string]struct {
		stream
		after float64
		// left is the time to the memory limit by then.
		left float64
		want dump.Severity
	}{
		"stuck":                    {stream: stuck, after: 15 * minute, want: dump.Warning},
		"stuck, far from a limit":  {stuck, 15 * minute, hour, dump.Warning},
		"stuck, near a limit":      {stuck, 15 * minute, 5 * minute, dump.Critical},
		"ticking":                  {stream: ticking, after: 2 * hour, want: dump.Info},
		"ticking, far from limit":  {ticking, 2 * hour, day, dump.Info},
		"ticking, towards a limit": {ticking, 2 * hour, 30 * minute, dump.Warning},
		"ticking for over a day": {
			stream: stream{site: leaker, rate: constant(0.01), heartbeat: 1}, after: 31 * hour, want: dump.Warning,
		},
	} {
		s := simulate(1, minute, c.stream)
		if c.left > 0 {
			s.memoryLimit = uint64((c.after + c.left) * c.rate(0) * taskBytes)
		}
		var findings []dump.Finding
		for s.now < c.after {
			findings = s.census()
		}
		if len(findings) != 1 || findings[0].Severity != c.want {
			t.Errorf("%s: got %v, want one that is %s", name, findings, c.want)
		}
	}
}

func TestTheWordsOfGrowth(t *testing.T) {
	var history History
	var findings []dump.Finding
	for second := 1.0; second <= 25; second++ {
		findings = findingsAfter(&history, evenLeak(second, 1))
	}
	want := []string{
		"Tasks in main.leak (app.go:7) have grown by about 500 a second for 24s, to 12,500; " +
			"memory will reach its limit of 954 MiB in about 2m55s.",
		"they are waiting to send, and the earlier ones neither end nor run",
		"they come from main.watchdog (app.go:7)",
		"they are started in main.handle (app.go:7)",
	}
	if len(findings) != 1 || !slices.Equal(append([]string{findings[0].Message}, findings[0].Details...), want) {
		t.Errorf("got %+v, want\n%s", findings, strings.Join(want, "\n"))
	}
}

// A saved dump cannot give the finding again, as when -app has changed the sites.
func TestGrowthIsNotWithdrawn(t *testing.T) {
	d := &dump.Dump{Findings: []dump.Finding{{Kind: dump.TaskGrowth, Site: leaker}, {Kind: dump.PinHotspot, Site: leaker}}}
	Withdraw(d, map[string]bool{leaker: true})
	if len(d.Findings) != 1 || d.Findings[0].Kind != dump.TaskGrowth {
		t.Errorf("kept %v, want only the growth", d.Findings)
	}
}

func TestRatesHaveTwoDigits(t *testing.T) {
	for rate, want := range map[float64]string{
		12_345: "12,000 a second", 497: "500 a second", 2.4: "2 a second", 0.5: "30 a minute", 0.001: "4 an hour",
	} {
		if got := describeRate(rate); got != want {
			t.Errorf("%g: got %q, want %q", rate, got, want)
		}
	}
}

func TestTheHistoryIsBoundedForAnyNumberOfSites(t *testing.T) {
	streams := []stream{{site: leaker, rate: constant(0.2)}}
	for i := range 1000 {
		from := float64(i) * 5
		streams = append(streams, stream{site: fmt.Sprint("main.f", i), rate: between(from, math.Inf(1), 0.002)})
	}
	s := simulate(1, 30, streams...)
	if alarm := s.firstAlarm(2 * hour); alarm == nil || alarm.Site != leaker {
		t.Errorf("among many sites, a leak gave %v", alarm)
	}
	most := 0
	for _, window := range s.history.tasks {
		if len(window.cohorts) > 2*windowParts+2 {
			t.Errorf("a window has %d cohorts", len(window.cohorts))
		}
		for _, cohort := range window.cohorts {
			most = max(most, len(cohort.sites), len(window.trends))
		}
	}
	if most != maxCohortSites {
		t.Errorf("the most sites that are kept in one place is %d, want %d", most, maxCohortSites)
	}
}
