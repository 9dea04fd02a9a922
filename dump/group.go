package dump

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/events"
)

// groupBy splits items by key, keeping the order in which keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func largestFirst[T any](groups [][]T) [][]T {
	slices.SortStableFunc(groups, func(a, b []T) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

// A stackRef identifies a stack by where it is stored. Sources share one stack
// between equal tasks, so work on a stack can be done once for each stackRef.
type stackRef struct {
	first *events.Frame
	depth int
}

func refOf(stack events.Stack) stackRef {
	if len(stack) == 0 {
		return stackRef{}
	}
	return stackRef{&stack[0], len(stack)}
}

// A look is what tasks must have in common to be shown together.
type look struct {
	state, note     string
	reason          events.Reason
	stack           int
	creator, holder events.Frame
}

// groupByLook splits groups into those that text shows together, the most tasks first.
func groupByLook(groups []Group) [][]Group {
	byRef, byContent := map[stackRef]int{}, map[string]int{}
	var content []byte
	number := func(stack events.Stack) int {
		n, ok := byRef[refOf(stack)]
		if ok {
			return n
		}
		content = content[:0]
		for _, f := range stack {
			content = append(append(append(content, f.Function...), 0), f.File...)
			content = append(strconv.AppendInt(append(content, 0), int64(f.Line), 10), 0)
			content = append(strconv.AppendInt(content, int64(f.Monitors), 10), 0)
		}
		if n, ok = byContent[string(content)]; !ok {
			n = len(byContent)
			byContent[string(content)] = n
		}
		byRef[refOf(stack)] = n
		return n
	}
	return mostTasksFirst(groupBy(groups, func(g Group) look {
		l := look{state: g.Task.State, note: g.Task.StackNote, stack: number(g.Task.Stack), creator: g.Task.CreatedBy}
		if g.Task.Pin != nil {
			l.reason, l.holder = g.Task.Pin.Reason, g.Task.Pin.Holder
		}
		return l
	}))
}

func mostTasksFirst(sets [][]Group) [][]Group {
	sizes := make(map[*Group]int, len(sets))
	for _, set := range sets {
		sizes[&set[0]] = countTasks(set)
	}
	slices.SortStableFunc(sets, func(a, b []Group) int { return cmp.Compare(sizes[&b[0]], sizes[&a[0]]) })
	return sets
}

func countTasks(groups []Group) int {
	n := 0
	for i := range groups {
		n += len(groups[i].IDs)
	}
	return n
}
