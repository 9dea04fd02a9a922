package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/bench/owners"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A holderScore compares the holders that dumps name with the true ones. Each holder of each
// lock counts once in a dump, however many tasks wait for it.
type holderScore struct {
	stackOf func(pcs []uint64) events.Stack

	stops  int
	claims int
	wrong  tally // by where the task is said to have taken the lock
	// Each live holder of a lock that a task is parked on is either found or missed.
	found  int
	missed tally // by where the lock was taken
}

func newHolderScore(stackOf func(pcs []uint64) events.Stack) *holderScore {
	return &holderScore{stackOf: stackOf, wrong: tally{}, missed: tally{}}
}

// A holding is the statement that a task has an access to a lock.
type holding struct {
	access owners.Access
	task   uint64
}

// add scores d against the truth of the same moment.
func (s *holderScore) add(d *dump.Dump, truth owners.Record) {
	live := map[uint64]dump.Task{}
	claimed := map[holding]dump.Holder{}
	held := map[holding]owners.Hold{}
	for task := range d.All() {
		live[task.ID] = task
		access := truth.Waits[task.ID]
		for _, holder := range lockHolders(task.Wait) {
			claimed[holding{access, holder.Task}] = holder
		}
		// The record also has the waiters that are about to park, or have been woken.
		if strings.HasPrefix(task.State, "sync.") {
			for _, hold := range truth.Blockers(task.ID) {
				held[holding{access, hold.Task}] = hold
			}
		}
	}

	for claim, holder := range claimed {
		s.claims++
		holds := truth.Holds[claim.access]
		if !slices.ContainsFunc(holds, func(h owners.Hold) bool { return h.Task == claim.task }) {
			s.wrong.add(frameText(holder.Site), live[claim.task], fmt.Sprintf("the lock has %d other holders", len(holds)))
		}
	}
	for fact, hold := range held {
		task, isLive := live[fact.task]
		if _, isFound := claimed[fact]; isFound {
			s.found++
		} else if isLive {
			s.missed.add(s.takenAt(hold), task, task.State)
		}
	}
}

func lockHolders(wait *dump.Wait) []dump.Holder {
	locks := []dump.WaitKind{dump.WaitMutex, dump.WaitReadLock, dump.WaitWriteLock}
	if wait == nil || !slices.Contains(locks, wait.Kind) {
		return nil
	}
	return wait.Holders
}

// takenAt names the line that called package sync.
func (s *holderScore) takenAt(hold owners.Hold) string {
	var pcs []uint64
	for _, returnAddress := range hold.Calls {
		if returnAddress != 0 {
			pcs = append(pcs, returnAddress-1)
		}
	}
	for _, frame := range s.stackOf(pcs) {
		pkg, _, _ := strings.Cut(frame.Function, ".")
		if pkg != "runtime" && path.Base(pkg) != "sync" {
			return frameText(frame)
		}
	}
	return "package sync"
}

func frameText(f events.Frame) string {
	return fmt.Sprintf("%s (%s:%d)", path.Base(f.Function), path.Base(f.File), f.Line)
}

// print lists the wrong claims, and if verbose the misses too.
func (s *holderScore) print(program string, verbose bool) {
	s.wrong.print(program + ": wrongly said to hold a lock taken in")
	if verbose {
		s.missed.print(program + ": missed holders of a lock taken in")
	}
}

// A tally counts tasks by a site.
type tally map[string]*siteCount

type siteCount struct {
	tasks   int
	remarks map[string]int
	// example is the first stack that was seen.
	example events.Stack
}

func (t tally) add(site string, task dump.Task, remark string) {
	if t[site] == nil {
		t[site] = &siteCount{remarks: map[string]int{}}
	}
	c := t[site]
	c.tasks++
	if len(task.Stack) == 0 {
		remark += " without a stack"
	}
	c.remarks[remark]++
	if len(c.example) == 0 {
		c.example = task.Stack
	}
}

func (t tally) total() (tasks int) {
	for _, c := range t {
		tasks += c.tasks
	}
	return tasks
}

// print lists the sites, the most frequent first.
func (t tally) print(heading string) {
	mostFirst := func(a, b string) int { return cmp.Or(t[b].tasks-t[a].tasks, cmp.Compare(a, b)) }
	for _, site := range slices.SortedFunc(maps.Keys(t), mostFirst) {
		c := t[site]
		lines := []string{fmt.Sprintf("%s %s: %d, of which %v", heading, site, c.tasks, c.remarks)}
		for _, frame := range c.example {
			lines = append(lines, frameText(frame))
		}
		log.Print(strings.Join(lines, "\n    "))
	}
}
