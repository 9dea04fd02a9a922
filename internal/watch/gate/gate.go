// Package gate decides whether a command's pins are to fail a build, and keeps the
// file of the sites that a project accepts.
package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// childWaits are the calls that wait for a child process: for its end, or after vfork for its exec.
var childWaits = []string{"wait4", "waitid", "waitpid", "wait3", "wait", "clone", "clone3", "vfork"}

// A Gate counts the pins of a watch. It does so apart from the trace, which can lose events.
// The zero value accepts only waits for a child. Its methods are for any goroutine.
type Gate struct {
	// Accepted has the sites whose pins do not count.
	Accepted Accepted
	// CountsChildWaits makes a wait for a child process count like any other pin.
	CountsChildWaits bool

	mu sync.Mutex
	// seen has every site that counts, or would unless it were accepted.
	seen map[Site]tally
	// childWaits counts the pins that were left out as such.
	childWaits int
}

type tally struct {
	pins int
	// file is the source file of the site.
	file string
}

// Add counts a pin. It is for [watch.Options.OnPin].
func (g *Gate) Add(pin *dump.Pin) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.CountsChildWaits && slices.Contains(childWaits, pin.Call) {
		g.childWaits++
		return
	}
	if g.seen == nil {
		g.seen = map[Site]tally{}
	}
	site := Site{pin.Reason, pin.Site.Function, pin.Holder.Function}
	g.seen[site] = tally{g.seen[site].pins + 1, pin.Site.File}
}

// Excused returns a note on the pins that do not count, or "" if there were none.
func (g *Gate) Excused() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	accepted := 0
	for site, seen := range g.seen {
		if g.Accepted.has(site) {
			accepted += seen.pins
		}
	}
	var parts []string
	if accepted > 0 {
		parts = append(parts, printable.Count(accepted, "accepted pin"))
	}
	if g.childWaits > 0 {
		parts = append(parts, printable.Count(g.childWaits, "wait")+" for a child")
	}
	if len(parts) == 0 {
		return ""
	}
	return "-fail-on-pin leaves out " + strings.Join(parts, " and ")
}

// Check returns why the gate fails, given what its watch has seen, or nil if it passes.
func (g *Gate) Check(coverage watch.Coverage) error {
	if err := g.checkPins(); err != nil {
		return err
	}
	switch {
	case coverage.Misses > 0:
		return errors.New("vtdiag could not read all of the command, and may have missed pins; " +
			"the trace says what, and why")
	case coverage.Gaps.AreSerious():
		return fmt.Errorf("the watch had %s, and may have missed pins; leave vtdiag some CPU time, and do not stop it",
			coverage.Gaps)
	case coverage.Programs == 0:
		return errors.New("no Go program or JVM was watched, as none ran for more than a moment; " +
			"give go test -count=1, since it runs nothing when it answers from its cache")
	default:
		return nil
	}
}

func (g *Gate) checkPins() error {
	const namedSites = 3
	g.mu.Lock()
	defer g.mu.Unlock()
	pins, names := 0, []string(nil)
	for _, site := range slices.SortedFunc(maps.Keys(g.seen), Site.compare) {
		if !g.Accepted.has(site) {
			pins += g.seen[site].pins
			names = append(names, site.String())
		}
	}
	if pins == 0 {
		return nil
	}
	if more := len(names) - namedSites; more > 0 {
		names = append(names[:namedSites], "and "+printable.Count(more, "more site"))
	}
	return fmt.Errorf("the command had %s (%s); mend them, or list those that are meant in the file of -accept, "+
		"which -write-accept writes", printable.Count(pins, "pin"), strings.Join(names, ", "))
}

// AcceptSeen adds to a the sites that have had a pin, and returns how many of them are new to it.
func (g *Gate) AcceptSeen(a *Accepted) (added int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for site, seen := range g.seen {
		if !a.has(site) {
			a.add(site, seen.file)
			added++
		}
	}
	return added
}
