package dump

import (
	"cmp"
	"encoding/binary"
	"slices"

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
			i = len(groups)
			index[k] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// A stackRef identifies a stack by where it is stored. Readers share one stack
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

// An appearance is what tasks must have in common to be shown together.
type appearance struct {
	kind            TaskKind
	state, note     string
	reason          events.Reason
	stack, parent   int // as numbered by a stackNumbers
	creator, holder events.Frame
}

// groupByAppearance splits groups into the sets that text shows together, the most tasks first.
func groupByAppearance(groups []Group) [][]Group {
	stacks := stackNumbers{byRef: map[stackRef]int{}, byContent: map[string]int{}}
	return mostTasksFirst(groupBy(groups, func(g Group) appearance {
		task := &g.Task
		a := appearance{
			kind: task.Kind, state: task.State, note: task.StackNote,
			stack: stacks.of(task.Stack), parent: stacks.of(task.ParentStack), creator: task.CreatedBy,
		}
		if task.Pin != nil {
			a.reason, a.holder = task.Pin.Reason, task.Pin.Holder
		}
		return a
	}))
}

// A stackNumbers gives one number to the stacks that read the same, wherever they are stored.
type stackNumbers struct {
	byRef     map[stackRef]int
	byContent map[string]int
	buffer    []byte
}

func (s *stackNumbers) of(stack events.Stack) int {
	if number, ok := s.byRef[refOf(stack)]; ok {
		return number
	}
	content := s.buffer[:0]
	for _, f := range stack {
		content = append(append(content, f.Function...), 0)
		content = append(append(content, f.File...), 0)
		content = binary.AppendVarint(content, int64(f.Line))
		content = binary.AppendVarint(content, int64(f.Monitors))
	}
	s.buffer = content
	number, ok := s.byContent[string(content)]
	if !ok {
		number = len(s.byContent)
		s.byContent[string(content)] = number
	}
	s.byRef[refOf(stack)] = number
	return number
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

// countKind counts the tasks of one kind.
func countKind(groups []Group, kind TaskKind) int {
	n := 0
	for i := range groups {
		if groups[i].Task.Kind == kind {
			n += len(groups[i].IDs)
		}
	}
	return n
}
