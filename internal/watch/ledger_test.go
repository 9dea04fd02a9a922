package watch

import (
	"context"
	"math"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A loop is a carrier that is pinned in site for the first part of each period, while
// the watch is between from and until. For the rest it runs a task that has no hold.
type loop struct {
	site           string
	pinned, period time.Duration
	from, until    time.Duration
	custom         bool
	computes       bool // in place of the pin, in native code
}

// A pool is a Source with bounded carriers. Those without a loop are idle.
type pool struct {
	loops    []loop
	carriers int
	// cost is the time that Inspect takes, and spent its sum.
	cost, spent time.Duration

	start time.Time
	last  map[poll.Hold]poll.Inspection
}

func (p *pool) holds() map[poll.Hold]poll.Inspection {
	holds, now := map[poll.Hold]poll.Inspection{}, time.Since(p.start)
	for i, l := range p.loops {
		if now%l.period >= l.pinned || now < l.from || (l.until > 0 && now >= l.until) {
			continue
		}
		task := dump.Task{ID: uint64(i + 1), Mounted: true, Carrier: events.Carrier{Custom: l.custom}}
		if !l.computes {
			task.Pin = &dump.Pin{
				Reason: events.Monitor, Site: events.Frame{Function: l.site}, Remedy: "Mend " + l.site + ".",
			}
		}
		holds[poll.Hold{Task: task.ID, Call: [4]uint64{uint64(now / l.period)}, Waits: true}] = poll.Mounted(task)
	}
	return holds
}

func (p *pool) Poll(context.Context) (poll.Changes, error) {
	holds := p.holds()
	changes := poll.Compare(p.last, holds)
	p.last, changes.Carriers, changes.Running = holds, p.carriers, len(p.loops)-len(holds)
	return changes, nil
}

func (p *pool) Inspect(_ context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	tasks, current := make([]poll.Inspection, len(holds)), p.holds()
	for i, hold := range holds {
		tasks[i] = current[hold]
	}
	time.Sleep(p.cost)
	p.spent += p.cost
	return tasks, nil
}

func (p *pool) Review(context.Context) *dump.Dump {
	return &dump.Dump{Summary: dump.Summary{MaxCarriers: p.carriers}}
}

func (*pool) Sleep(ctx context.Context, d time.Duration) { pace.Sleep(ctx, d) }
func (*pool) Busy(poll.Hold) time.Duration               { return 0 }
func (*pool) Close()                                     {}

// An outcome is what a watch of a pool showed.
type outcome struct {
	stats events.Stats
	brief BriefPins
	// findings are those that held at each whole second.
	findings [][]dump.Finding
}

func (p *pool) watch(t *testing.T, seconds int, opts Options) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		p.start = time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- runOn(ctx, &w, p, opts) }()
		for range seconds {
			time.Sleep(time.Second)
			o.findings = append(o.findings, w.Findings())
		}
		cancel()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		o.stats, o.brief = w.Stats(), w.TakeBriefPins()
	})
	return o
}

// timeline has a P for each second with pin-pressure, an S for starvation, and a dot for neither.
func (o outcome) timeline() (line string) {
	for _, findings := range o.findings {
		mark := ""
		for _, f := range findings {
			mark += map[dump.FindingKind]string{dump.PinPressure: "P", dump.CarrierStarvation: "S"}[f.Kind]
		}
		line += max(mark, ".")
	}
	return line
}

// odd is a period that does not keep step with the polls.
const odd = 6173 * time.Microsecond

func TestCarrierTimeMatchesWhatTheCarriersDid(t *testing.T) {
	const seconds = 2000
	// The crowd is pinned all at once, so a sample that was not weighted would take it for rare.
	crowd := slices.Repeat([]loop{{site: "crowd", pinned: odd / 5, period: odd}}, 10)
	p := &pool{carriers: 16, cost: 100 * time.Microsecond, loops: append(crowd,
		loop{site: "alone", pinned: 4 * ms, period: 4999 * time.Microsecond},
		loop{computes: true, pinned: 3 * ms, period: 5987 * time.Microsecond},
	)}
	o := p.watch(t, seconds, Options{})

	want := map[events.CarrierState]float64{"monitor": 2.8, events.Running: 9.2, events.Idle: 4}
	for state, carriers := range want {
		if got := o.stats.CarrierSeconds[state] / seconds; math.Abs(got-carriers) > 0.1 {
			t.Errorf("%.2f carriers were %s, want %.2f", got, state, carriers)
		}
	}
	for i, carriers := range []float64{2, 0.8} {
		t.Logf("%s: %.3f carriers", o.brief.Sites[i].Pin.Site, o.brief.Sites[i].Time.Seconds()/seconds)
		if site := o.brief.Sites[i]; math.Abs(site.Time.Seconds()/seconds-carriers) > 0.1 {
			t.Errorf("%s took %v, want %.1f carriers", site.Pin.Site, site.Time, carriers)
		}
	}
	if len(o.stats.Sites) > 0 {
		t.Errorf("pins under the threshold were reported: %+v", o.stats.Sites)
	}
	if share := p.spent.Seconds() / seconds; share > sampleBudget {
		t.Errorf("samples took %.4f of the time", share)
	}
}

func TestLongPinsCountOnceAndAreNotBrief(t *testing.T) {
	p := &pool{carriers: 4, loops: []loop{
		{site: "periodic", pinned: 50 * ms, period: 100*ms + odd/100},
		{site: "lasting", pinned: time.Hour, period: time.Hour},
	}}
	o := p.watch(t, 100, Options{})
	if got := o.stats.CarrierSeconds["monitor"]; math.Abs(got-150) > 5 {
		t.Errorf("pins took %.1fs, want 150s", got)
	}
	if got := o.stats.CarrierSeconds["monitor"] + o.stats.CarrierSeconds[events.Running]; math.Abs(got-200) > 0.1 {
		t.Errorf("two carriers were in use for %.1fs, want 200s", got)
	}
	if len(o.brief.Sites) > 0 {
		t.Errorf("brief pins: %+v", o.brief)
	}
}

func TestPressureFollowsThePins(t *testing.T) {
	four := func(l loop) []loop { return slices.Repeat([]loop{l}, 4) }
	heavy := loop{site: "Db.query", pinned: 5500 * time.Microsecond, period: odd}
	burst, custom := heavy, heavy
	burst.from, burst.until, custom.custom = 3*time.Second, 7*time.Second, true
	for name, c := range map[string]struct {
		loops  []loop
		ignore *regexp.Regexp
		want   string
	}{
		"heavy":   {four(heavy), nil, `^\.\.P+$`},
		"burst":   {four(burst), nil, `^\.{5}P{4,5}\.+$`},
		"light":   {four(loop{site: "Db.query", pinned: 2 * ms, period: odd}), nil, `^\.+$`},
		"custom":  {four(custom), nil, `^\.+$`},
		"ignored": {four(heavy), regexp.MustCompile("query"), `^\.+$`},
		"starved": {four(loop{site: "Db.query", pinned: time.Hour, period: time.Hour}), nil, `^S+$`},
	} {
		o := (&pool{carriers: 4, loops: c.loops}).watch(t, 14, Options{Ignore: c.ignore})
		if got := o.timeline(); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: the findings by second are %s, want %s", name, got, c.want)
		}
		for _, f := range slices.Concat(o.findings...) {
			if f.Site != "Db.query" || !regexp.MustCompile(`^Mend Db.query\.`).MatchString(f.Remedy) {
				t.Errorf("%s: %+v", name, f)
			}
		}
	}
}
