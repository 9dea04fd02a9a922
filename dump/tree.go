package dump

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

const (
	maxTreeDepth    = 32
	maxTreeSiblings = 20
)

// A branch stands for the scopes that have one path of names from the root, so
// that a thousand requests draw as one.
type branch struct {
	name     string
	depth    int
	children map[string]*branch

	count  int
	oldest time.Duration
	group  bool
	// states counts the tasks for which this is the innermost scope.
	states map[string]int
	first  events.Task
}

func (b *branch) child(name string) *branch {
	if b.depth == maxTreeDepth {
		return b
	}
	c := b.children[name]
	if c == nil {
		c = &branch{name: name, depth: b.depth + 1, children: map[string]*branch{}, states: map[string]int{}}
		b.children[name] = c
	}
	return c
}

// inScopes returns the listed tasks that have scopes. Unlike [Dump.All], it costs nothing for the others.
func (d *Dump) inScopes() iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for _, group := range d.Groups() {
			for i := range group.Identities {
				if group.Identities[i].Scopes != nil && !yield(group.At(i)) {
					return
				}
			}
		}
	}
}

// scopeTree returns the tree of the scopes of all listed tasks.
func (d *Dump) scopeTree() *branch {
	scopes := map[uint64]*Scope{}
	for task := range d.inScopes() {
		for i := range task.Scopes {
			scopes[task.Scopes[i].ID] = &task.Scopes[i]
		}
	}
	root := &branch{children: map[string]*branch{}}
	placed := map[uint64]*branch{} // by the ids of the scopes that are parents
	var place func(s *Scope, depth int) *branch
	place = func(s *Scope, depth int) *branch {
		above := placed[s.Parent]
		if above == nil {
			switch parent := scopes[s.Parent]; {
			case s.Parent == 0 || depth > maxTreeDepth*maxTreeDepth: // Corrupt memory can hold a cycle.
				above = root
			case parent == nil: // It is a supervisor, or has ended.
				above = root.child(s.ParentName)
			default:
				above = place(parent, depth+1)
			}
			placed[s.Parent] = above
		}
		return above.child(s.Name)
	}

	for task := range d.inScopes() {
		for i := range task.Scopes {
			s := &task.Scopes[i]
			b := place(s, 0)
			b.count++
			if b.count == 1 {
				b.first = events.Task{ID: task.ID, Scope: s.ID}
			}
			b.oldest, b.group = max(b.oldest, s.Age), s.Group
			if i == 0 {
				b.states[task.Activity()]++
			}
		}
	}
	return root
}

func (t textWriter) tree(root *branch) {
	if len(root.children) > 0 {
		t.line("\n" + t.style.Strong("Groups and tasks:"))
		t.branches(root, "  ")
	}
}

func (t textWriter) branches(parent *branch, indent string) {
	children := slices.SortedFunc(maps.Values(parent.children), func(a, b *branch) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.name, b.name))
	})
	shown := children[:min(len(children), maxTreeSiblings)]
	for i, b := range shown {
		fork, under := "├─ ", "│  "
		if i == len(children)-1 {
			fork, under = "└─ ", "   "
		}
		t.line(indent + fork + printable.String(b.name+b.facts()))
		t.branches(b, indent+under)
	}
	if more := len(children) - len(shown); more > 0 {
		t.line(indent + "└─ and " + printable.Count(more, "more name"))
	}
}

func (b *branch) facts() string {
	var text string
	switch {
	case b.count == 0:
		return ""
	case b.count == 1:
		b.first.Age = b.oldest
		text = ", task " + tasktext.Task(b.first, events.Carrier{})
	case b.oldest > 0:
		text = " ×" + printable.Number(b.count) + ", up to " + printable.Duration(b.oldest) + " old"
	default:
		text = " ×" + printable.Number(b.count)
	}
	if b.group {
		text = " (group)" + text
	}
	return text + b.activities()
}

// activities returns ": 98 sleeping, 2 running" for the tasks whose innermost scope this is, or "".
func (b *branch) activities() string {
	var states []string
	for _, state := range slices.Sorted(maps.Keys(b.states)) {
		if b.count > 1 {
			state = printable.Number(b.states[state]) + " " + state
		}
		states = append(states, state)
	}
	if states == nil {
		return ""
	}
	return ": " + strings.Join(states, ", ")
}
