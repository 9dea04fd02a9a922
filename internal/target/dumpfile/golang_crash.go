package dumpfile

// This file reads what a Go program prints around the cause of a crash:
// before it, which limit on threads was met; after it, which tests have timed out.

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

const (
	// maxComplaintDistance bounds the lines between a complaint about threads and the cause of its crash.
	maxComplaintDistance = 20
	// maxTestsNamed bounds the tests that get a note, and maxTestsKept those that are remembered.
	maxTestsNamed = 5
	maxTestsKept  = 1000
)

// A threadComplaint is the runtime's last word before it crashes for want of a thread.
type threadComplaint struct {
	text string
	line int
	// limit is zero if the thread was refused for another reason, such as a seccomp filter.
	limit events.Limit
}

// parseThreadComplaint returns the complaint that a line has, if any.
func parseThreadComplaint(line []byte) (c threadComplaint, ok bool) {
	if !bytes.Contains(line, []byte("runtime")) {
		return c, false
	}
	find := func(marker string) bool {
		text := from(line, marker)
		c.text = string(text[:min(len(text), maxCauseLength)])
		return text != nil
	}
	switch {
	case find("runtime: program exceeds "):
		var most int
		if _, err := fmt.Sscanf(c.text, "runtime: program exceeds %d", &most); err == nil && most > 0 {
			c.limit = events.Limit{Max: most, Used: most, Source: events.GoLimit}
		}
	case find("runtime: failed to create new OS thread"):
		const tryAgain = 11 // EAGAIN, on Linux
		var used, errno int
		_, err := fmt.Sscanf(c.text, "runtime: failed to create new OS thread (have %d already; errno=%d", &used, &errno)
		if err != nil || errno == tryAgain {
			c.limit = events.Limit{Used: max(used, 0), Source: events.KernelLimit}
		}
	case find("runtime/cgo: pthread_create failed"):
		if strings.HasSuffix(c.text, "Resource temporarily unavailable") {
			c.limit = events.Limit{Source: events.KernelLimit}
		}
	default:
		return c, false
	}
	return c, true
}

// runningTest matches a line of the list that follows the panic of a test's timeout.
var runningTest = regexp.MustCompile(`(?:^|\s|#011)((?:Test|Fuzz)\S*) \([0-9hms.]+\)$`)

// noteRunningTest takes a line that follows the cause.
func (c *crashCause) noteRunningTest(line []byte) {
	if !strings.HasPrefix(c.text, "panic: test timed out after ") || len(c.tests) == maxTestsKept {
		return
	}
	if match := runningTest.FindSubmatch(line); match != nil && len(match[1]) <= maxCauseLength {
		c.tests = append(c.tests, string(match[1]))
	}
}

// timeoutNotes says which tests have timed out, and what their tasks do.
func timeoutNotes(d *dump.Dump, tests []string) []string {
	// A test that only waits for its subtests is listed with them.
	leaves := slices.DeleteFunc(slices.Clone(tests), func(test string) bool {
		return slices.ContainsFunc(tests, func(other string) bool { return strings.HasPrefix(other, test+"/") })
	})
	var notes []string
	for _, test := range leaves[:min(len(leaves), maxTestsNamed)] {
		note := test + " timed out"
		if task := taskOfTest(d, test); task != nil {
			site, via := task.Site()
			note += fmt.Sprintf(": task %d is %s in %s", task.ID, task.Activity(), tasktext.Site(site, via, events.Frame{}))
		}
		notes = append(notes, note+".")
	}
	if more := len(leaves) - maxTestsNamed; more > 0 {
		notes = append(notes, "So did "+printable.Count(more, "more test")+".")
	}
	return notes
}

// taskOfTest returns the task that runs a test, or nil if there is none or it could be one of several.
// The stack of a subtest names only a closure in the function of its test.
func taskOfTest(d *dump.Dump, test string) *dump.Task {
	function, _, _ := strings.Cut(test, "/")
	var found *dump.Task
	for _, group := range d.Groups() {
		stack := group.Task.Stack
		// A task that is innermost in package testing waits for its subtests or its turn.
		if len(stack) < 2 || stack[len(stack)-1].Function != "testing.tRunner" ||
			strings.HasPrefix(stack[0].Function, "testing.") ||
			!strings.Contains(stack[len(stack)-2].Function+".", "."+function+".") {
			continue
		}
		if found != nil || len(group.IDs) > 1 {
			return nil
		}
		found = new(group.At(0))
	}
	return found
}
