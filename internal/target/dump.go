package target

import (
	"context"
	"regexp"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

// DumpOptions say how to take a dump. The zero value lists the mounted tasks.
type DumpOptions struct {
	// All lists the other tasks too.
	All bool
	App focus.App
	// Ignore leaves out the pinned tasks that [focus.Ignores] picks. The summary still counts them.
	Ignore *regexp.Regexp
}

// Dump opens process pid, and returns what [DumpOptions.Read] does.
func (o DumpOptions) Dump(ctx context.Context, pid int) (d *dump.Dump, err error) {
	err = With(pid, func(program Program) error {
		d, err = o.Read(ctx, program)
		return err
	})
	return d, err
}

// Read takes one look at a program, and diagnoses it.
func (o DumpOptions) Read(ctx context.Context, program Program) (*dump.Dump, error) {
	d, err := program.Dump(ctx, o.All)
	if err != nil {
		return nil, err
	}
	o.Apply(d)
	return d, nil
}

// Apply makes d, which a reader or a file has given, what the options ask for, and diagnoses it.
// A finding that d has already is made anew if the options change a task at its site.
func (o DumpOptions) Apply(d *dump.Dump) { o.ApplyAfter(new(diagnose.History), d) }

// ApplyAfter is like [DumpOptions.Apply] for the newest of a series of dumps, of which history has seen the others.
func (o DumpOptions) ApplyAfter(history *diagnose.History, d *dump.Dump) {
	before := slices.Clone(d.Tasks)
	sitesBefore := o.sitesOf(d.Unmounted)
	o.App.Dump(d)
	changed := map[string]bool{}
	for i, site := range o.sitesOf(d.Unmounted) {
		if site != sitesBefore[i] {
			changed[sitesBefore[i].Function] = true
		}
	}
	kept := d.Tasks[:0]
	for i, task := range d.Tasks {
		isIgnored := focus.Ignores(o.Ignore, &task)
		if old := blameOf(&before[i]); isIgnored || old != blameOf(&task) {
			changed[old.Site.Function] = true
		}
		if !isIgnored {
			kept = append(kept, task)
		}
	}
	d.Tasks = kept
	if ignored := len(before) - len(kept); ignored > 0 {
		d.Notes = append(d.Notes, "-ignore leaves out "+printable.Count(ignored, "pinned task")+".")
	}

	diagnose.Withdraw(d, changed)
	history.Diagnose(d)
	if !o.All {
		// A file has all tasks anyway, and a reader lists them unasked if a rule may need them.
		d.Unmounted = culpritsOfOtherKinds(d)
	}
}

// sitesOf returns the site of each group, or nil if the options cannot change any.
func (o DumpOptions) sitesOf(groups []dump.Group) (sites []events.Frame) {
	if len(o.App) == 0 {
		return nil
	}
	for i := range groups {
		site, _ := groups[i].Task.Site()
		sites = append(sites, site)
	}
	return sites
}

// culpritsOfOtherKinds returns the platform threads and coroutines that a finding blames.
func culpritsOfOtherKinds(d *dump.Dump) (groups []dump.Group) {
	isCulprit := map[uint64]bool{}
	for _, finding := range d.Findings {
		for _, id := range finding.Culprits {
			isCulprit[id] = true
		}
	}
	for _, group := range d.Unmounted {
		if group.Task.Kind == "" {
			continue
		}
		if culprits, _ := group.Split(func(id uint64) bool { return isCulprit[id] }); len(culprits.IDs) > 0 {
			groups = append(groups, culprits)
		}
	}
	return groups
}

// blameOf returns what a finding would say of a task. For one that is not pinned, that is only its place.
func blameOf(task *dump.Task) (pin dump.Pin) {
	if task.Pin != nil {
		return *task.Pin
	}
	pin.Site, pin.Via = task.Site()
	return pin
}
