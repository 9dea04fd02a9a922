package dump

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// A report lists this many groups of tasks, and fewer under a finding.
const (
	maxWaitLines      = 8
	maxOtherWaitLines = 4
	maxScopePaths     = 3
)

// minJVMThreads is how many of the JDK's own threads at one site are worth a line.
const minJVMThreads = 5

// maxDetailWidth cuts short the detail of a line.
const maxDetailWidth = 64

// A waitLine stands for the tasks that do one thing at one site.
type waitLine struct {
	text  string
	tasks int
	// detail is that of their waits, if all have the same.
	detail string
	isBusy bool
	// age is that of the oldest wait or pin, or zero.
	age time.Duration
	// isOfJVM says that they are platform threads that run only the JDK's code.
	isOfJVM bool
}

// largestWaits writes a line for each of the largest sets of tasks that do one thing at one site.
func (t textWriter) largestWaits(groups []Group, isUnderFinding bool) {
	heading, most := "Largest groups of tasks:", maxWaitLines
	if isUnderFinding {
		heading, most = "Other tasks:", maxOtherWaitLines
	}
	// Every JVM has a few threads of its own, such as the finalizer.
	lines := slices.DeleteFunc(waitLines(groups), func(l *waitLine) bool { return l.isOfJVM && l.tasks < minJVMThreads })
	if len(lines) == 0 {
		return
	}
	t.line(t.style.Strong(heading))
	left := countTasks(groups)
	width := len(printable.Number(lines[0].tasks))
	for _, line := range lines[:min(len(lines), most)] {
		t.line(fmt.Sprintf("  %*s %s", width, printable.Number(line.tasks), printable.String(line.String())))
		left -= line.tasks
	}
	if left > 0 {
		t.line("  and " + printable.Number(left) + " more; vtdiag dump -all has every stack")
	}
	t.line("")
}

// waitLines returns the lines of groups, the one with the most tasks first.
func waitLines(groups []Group) []*waitLine {
	lines := map[string]*waitLine{}
	for i := range groups {
		task, n := &groups[i].Task, len(groups[i].IDs)
		text := task.Activity()
		site, via := task.Site()
		var holder events.Frame
		if task.Pin != nil {
			holder = task.Pin.Holder
		}
		if site.Function != "" {
			text += " in " + tasktext.Site(site, via, holder)
		}
		if task.Kind != "" {
			text += " [" + string(task.Kind) + "]"
		}
		detail := briefDetail(task)

		line := lines[text]
		if line == nil {
			isOfJVM := task.Kind == PlatformThread && site.Kind == events.RuntimeFrame
			line = &waitLine{text: text, detail: detail, isOfJVM: isOfJVM}
			lines[text] = line
		}
		line.tasks += n
		line.isBusy = line.isBusy || (task.Wait != nil && task.Wait.Advancing)
		line.age = max(line.age, task.BlockedFor())
		if line.detail != detail {
			line.detail = ""
		}
	}
	return slices.SortedFunc(maps.Values(lines), func(a, b *waitLine) int {
		return cmp.Or(cmp.Compare(b.tasks, a.tasks), cmp.Compare(a.text, b.text))
	})
}

// briefDetail returns what a line may add about a task. The cases of a select would not fit.
func briefDetail(task *Task) string {
	switch {
	case task.Pin != nil:
		return task.Pin.BlockedOn
	case task.Wait != nil && task.Wait.Kind != WaitSelect:
		return task.Wait.Detail
	case len(task.Stack) == 0:
		return task.StackNote
	default:
		return ""
	}
}

func (l *waitLine) String() string {
	text := l.text
	if utf8.RuneCountInString(l.detail) > maxDetailWidth {
		text += fmt.Sprintf(": %.*s…", maxDetailWidth-1, l.detail)
	} else if l.detail != "" {
		text += ": " + l.detail
	}
	if l.age >= time.Minute {
		text += "; for up to " + printable.Duration(l.age)
	}
	if l.isBusy {
		text += "; waiters come and go"
	}
	return text
}

// scopePaths writes the commonest paths from a root of the scope tree to a task, such as "100 × home → balances".
func (t textWriter) scopePaths(d *Dump) {
	hasParent := func(identity Identity) bool {
		return slices.ContainsFunc(identity.Scopes, func(s Scope) bool { return s.Parent != 0 })
	}
	if !slices.ContainsFunc(d.Unmounted, func(g Group) bool { return slices.ContainsFunc(g.Identities, hasParent) }) {
		return
	}
	paths := d.scopeTree().leaves(nil)
	paths = slices.DeleteFunc(paths, func(p scopePath) bool { return len(p.names) < 2 })
	if len(paths) == 0 {
		return
	}
	slices.SortFunc(paths, func(a, b scopePath) int {
		return cmp.Or(cmp.Compare(b.leaf.count, a.leaf.count), slices.Compare(a.names, b.names))
	})
	t.line(t.style.Strong("Scopes:"))
	for _, path := range paths[:min(len(paths), maxScopePaths)] {
		text := printable.Number(path.leaf.count) + " × " + strings.Join(path.names, " → ") + path.leaf.activities()
		t.line("  " + printable.String(text))
	}
	if more := len(paths) - maxScopePaths; more > 0 {
		t.line("  and " + printable.Number(more) + " more; vtdiag dump -all draws the tree")
	}
	t.line("")
}

// A scopePath leads to a branch that has none under it.
type scopePath struct {
	names []string
	leaf  *branch
}

// leaves returns the paths through b, to which names lead. The tree has at most [maxTreeDepth] levels.
func (b *branch) leaves(names []string) []scopePath {
	if len(b.children) == 0 {
		return []scopePath{{names, b}}
	}
	var paths []scopePath
	for name, child := range b.children {
		paths = append(paths, child.leaves(append(slices.Clip(names), cmp.Or(name, "(unnamed)")))...)
	}
	return paths
}
