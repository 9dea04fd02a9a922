package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
)

// A leakProfile has the state of each goroutine, by id, once Go has looked for leaks itself.
type leakProfile map[uint64]string

var goroutineHeader = regexp.MustCompile(`(?m)^goroutine (\d+) \[([^\]]*)\]`)

func readLeakProfile(path string) (leakProfile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	profile := leakProfile{}
	for _, match := range goroutineHeader.FindAllStringSubmatch(string(text), -1) {
		id, err := strconv.ParseUint(match[1], 10, 64)
		if err != nil {
			return nil, err
		}
		profile[id] = match[2]
	}
	return profile, nil
}

func (p leakProfile) flags(id uint64) bool { return strings.Contains(p[id], "(leaked)") }

// namedForEver returns the tasks that a finding says will wait for ever: the culprits and the waiters of a leak
// or a deadlock, and of a stuck lock if nothing can release that.
func namedForEver(d *dump.Dump) map[uint64]bool {
	named := map[uint64]bool{}
	for task := range d.All() {
		for _, f := range d.Findings {
			_, isCulprit := slices.BinarySearch(f.Culprits, task.ID)
			isWaiter := task.Wait != nil && slices.Contains(f.Objects, task.Wait.Object)
			isForEver := f.Kind == dump.TaskLeak || f.Kind == dump.Deadlock || (f.Kind == dump.StuckLock && task.HasLeaked())
			if isForEver && (isCulprit || isWaiter) {
				named[task.ID] = true
			}
		}
	}
	return named
}

// judgeLeaks compares vtdiag's leaks with the runtime's own profile, which was taken afterwards. The profile cannot
// see past a reachable lock, so a leak that it lacks is false only if the task has left its wait.
func judgeLeaks(runs []kernelRun) []row {
	var kernels, tasks, namedTasks, claims, beyondProfile, falseClaims int
	var missed []string
	for _, run := range runs {
		named, flagged, both := namedForEver(run.answer), 0, 0
		for id := range run.profile {
			if run.profile.flags(id) {
				flagged++
			}
			if run.profile.flags(id) && named[id] {
				both++
			}
		}
		tasks, namedTasks, kernels = tasks+flagged, namedTasks+both, kernels+min(flagged, 1)
		if flagged > 0 && both == 0 {
			missed = append(missed, run.name)
		}
		for id, task := range leakedTasks(run.answer) {
			claims++
			if !strings.HasPrefix(run.profile[id], task.State) {
				falseClaims++
				log.Printf("false leak in %s: task %d was in %q, and then in %q", run.name, id, task.State, run.profile[id])
			} else if !run.profile.flags(id) {
				beyondProfile++
			}
		}
	}

	found := kernels - len(missed)
	result := fmt.Sprintf("%d of %d", found, kernels)
	if len(missed) > 0 {
		result += ", not " + strings.Join(missed, ", ")
	}
	return []row{{
		measure: "Kernels that Go's leak profile flags, in which `why` names a flagged task",
		vtdiag:  result,
		target:  "≥ 95%",
		met:     kernels > 0 && 100*found >= 95*kernels,
	}, {
		measure: "Flagged tasks that `why` names",
		vtdiag:  fmt.Sprintf("%d of %d, and %d that the profile lacks", namedTasks, tasks, beyondProfile),
	}, {
		measure: "Leaked tasks that then left their wait",
		vtdiag:  fmt.Sprintf("%d of %d", falseClaims, claims),
		target:  "0",
		met:     falseClaims == 0,
	}}
}
