package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// taskGrowth reports a site at which a watched process gains tasks steadily, while the earlier ones stay.
// task_growth_window.go says how that is measured.
var taskGrowth = rule{kind: dump.TaskGrowth, find: findTaskGrowth}

// A growthScale is a length of time, and the least growth within it that is reported.
type growthScale struct {
	length time.Duration
	tasks  int
}

// growthScales catch leaks from 80 tasks a second to three in an hour. The first is as long as a report
// within half a minute allows, since each second of it keeps longer ramp-ups quiet. The last outlasts a daily wave.
var growthScales = [...]growthScale{
	{25 * time.Second, 2000},
	{2 * time.Minute, 2000},
	{10 * time.Minute, 1000},
	{time.Hour, 500},
	{6 * time.Hour, 100},
	{30 * time.Hour, 100},
}

// These bounds are shares of what a site has gained within a window.
const (
	// maxMembersLeft tells a leak from a ramp-up, whose tasks end after a while.
	maxMembersLeft = 0.03
	// maxEldersLeft tells it from a wave, whose rise is a small difference between many that come and many that go.
	maxEldersLeft = 0.25
	// maxRuns tells tasks that are stuck from those that work.
	maxRuns = 0.2
)

const (
	// minEvenness tells a leak from a burst, and from a ramp-up that has levelled off.
	minEvenness = 0.5
	// Tasks that are in use may rightly grow for hours. That is worth knowing after inUseInfoAge,
	// and a warning once it has outlasted a day or is about to fill the memory.
	inUseInfoAge, inUseWarningAge = 10 * time.Minute, 24 * time.Hour
	// criticalTimeLeft is the time to the memory limit from which a crash is near.
	criticalTimeLeft = 10 * time.Minute
)

func findTaskGrowth(p *pass) []dump.Finding {
	if p.Series != nil {
		return findGrowthInSeries(p.Dump)
	}
	if p.census == nil {
		return nil
	}
	var findings []dump.Finding
	for i, scale := range growthScales {
		for _, t := range p.history.tasks[i].trends {
			if finding, ok := judgeGrowth(p.census, t, scale); ok {
				findings = append(findings, finding)
			}
		}
	}
	// A function gets its most severe finding, and of those that of the shortest window, whose rate is the latest.
	slices.SortStableFunc(findings, func(a, b dump.Finding) int { return a.Severity.Compare(b.Severity) })
	reported := map[string]bool{}
	findings = slices.DeleteFunc(findings, func(f dump.Finding) bool {
		isRepeat := reported[f.Site]
		reported[f.Site] = true
		return isRepeat
	})
	return findings[:min(len(findings), maxSitesReported)]
}

// pilesUp reports whether the site gains tasks fast enough and evenly, and keeps them.
func (t trend) pilesUp(scale growthScale) bool {
	return t.rate*scale.length.Seconds() >= float64(scale.tasks) && t.evenness >= minEvenness &&
		t.share(t.membersLeft) <= maxMembersLeft && t.share(t.eldersLeft) <= maxEldersLeft
}

func (t trend) share(n int) float64 { return float64(n) / float64(t.gained) }

// A growth is a site at which tasks pile up, as the newest census has it.
type growth struct {
	trend
	tasks int
	// typical is a task of the site's largest group.
	typical *dump.Task
	memory  dump.Memory
}

// judgeGrowth returns the finding for a trend, if it deserves one.
func judgeGrowth(c *census, t trend, scale growthScale) (dump.Finding, bool) {
	g := growth{trend: t, memory: c.Summary.Memory}
	groups := c.sites[t.site]
	for _, group := range groups {
		g.tasks += len(group.IDs)
	}
	// The trend of a long window may be hours old, and the tasks may have gone since.
	if !t.pilesUp(scale) || g.tasks < t.gained {
		return dump.Finding{}, false
	}
	largest := slices.MaxFunc(groups, func(a, b dump.Group) int { return cmp.Compare(len(a.IDs), len(b.IDs)) })
	g.typical = &largest.Task
	if g.isInUse() && t.span < inUseInfoAge {
		return dump.Finding{}, false
	}
	return dump.Finding{
		Severity: g.severity(), Message: g.message(), Details: g.details(), Remedy: g.remedy(),
		Site: t.site.Function, Affected: g.tasks,
	}, true
}

// isInUse reports whether the tasks may well be wanted, although none ends.
func (g *growth) isInUse() bool { return g.works() || g.keepsConnections() }

func (g *growth) works() bool { return g.share(g.runs) > maxRuns }

// keepsConnections reports whether the tasks wait on connections for which no answer is due, as for idle clients.
func (g *growth) keepsConnections() bool {
	return g.typical.Wait.Kind == dump.WaitNetwork && g.typical.Wait.Peer == ""
}

// timeLeft returns the time until the memory reaches its limit, if it has one and grows towards it.
func (g *growth) timeLeft() (time.Duration, bool) {
	const never = 365 * 24 * time.Hour
	if g.memory.Limit == 0 || g.memoryRate <= 0 {
		return 0, false
	}
	seconds := float64(g.memory.Limit-min(g.memory.Used, g.memory.Limit)) / g.memoryRate
	if seconds > never.Seconds() {
		return 0, false
	}
	return time.Duration(seconds) * time.Second, true
}

func (g *growth) severity() dump.Severity {
	left, isLimited := g.timeLeft()
	switch {
	case isLimited && left <= criticalTimeLeft:
		return dump.Critical
	case !g.isInUse(), g.span >= inUseWarningAge, isLimited && left <= g.span:
		return dump.Warning
	default:
		return dump.Info
	}
}

func (g *growth) message() string {
	_, via := g.typical.Site()
	text := fmt.Sprintf("Tasks in %s have grown by about %s for %s, to %s",
		tasktext.Site(g.site, via, events.Frame{}), describeRate(g.rate),
		printable.Duration(g.span.Round(time.Second)), printable.Number(g.tasks))
	if left, isLimited := g.timeLeft(); isLimited {
		text += fmt.Sprintf("; memory will reach its limit of %s in about %s",
			printable.Bytes(g.memory.Limit), printable.Duration(left))
	}
	return text + "."
}

// describeRate returns a rate for each second to two digits, in the unit that makes it at least two.
func describeRate(rate float64) string {
	unit := "a second"
	for _, larger := range []string{"a minute", "an hour"} {
		if rate < 2 {
			rate, unit = rate*60, larger
		}
	}
	step := max(math.Pow(10, math.Floor(math.Log10(rate))-1), 1)
	return printable.Number(int(math.Round(rate/step)*step)) + " " + unit
}

func (g *growth) details() []string {
	fate := "the earlier ones neither end nor run"
	if g.works() {
		fate = "the earlier ones still run, but do not end"
	}
	details := []string{"they are " + g.typical.Activity() + ", and " + fate}
	if caller, ok := callerOf(g.site, g.typical.Stack); ok {
		details = append(details, "they come from "+caller.String())
	}
	if creator := g.typical.CreatedBy; creator.Function != "" {
		details = append(details, "they are started in "+creator.String())
	}
	return details
}

// callerOf returns the next frame of the application outside site. That tells more if site is a shared helper.
func callerOf(site events.Frame, stack events.Stack) (events.Frame, bool) {
	if i := slices.Index(stack, site); i >= 0 {
		for _, frame := range stack[i+1:] {
			if frame.Kind == events.AppFrame {
				return frame, true
			}
		}
	}
	return events.Frame{}, false
}

func (g *growth) remedy() string {
	switch {
	case g.typical.Wait.Kind.IsForHeld():
		return "Free what they wait for, and limit how many tasks may queue for it."
	case g.typical.Wait.Kind == dump.WaitNetwork:
		return "Close connections that are no longer used, or give them a deadline."
	default:
		return "End each of these tasks when the work that started it ends, or limit how many there may be."
	}
}
