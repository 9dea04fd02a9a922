// Package lineage lends a goroutine that a library started the frames of its parent.
//
// A driver that must honour a context makes its blocking call on a goroutine of its own, while the caller
// waits. That goroutine has none of the application's frames, so the line to change is on the caller's stack.
//
// The parent's stack is read now, and not at the go statement. It is therefore used only while the
// parent is still in the library. Otherwise whatever main.main had once set up would be blamed on the
// line at which that has come to rest.
package lineage

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// NeedsParent reports whether a library started a goroutine, and it has no frame of the application.
func NeedsParent(stack events.Stack, creator events.Frame) bool {
	return creator.Kind == events.LibraryFrame && stack.Site(creator).Kind != events.AppFrame
}

// Adopt gives task the stack of its parent, and its pin the site that follows, if it needs
// that and the parent is still in the library.
func Adopt(task *dump.Task, parent events.Stack) {
	if !NeedsParent(task.Stack, task.CreatedBy) || !isInLibrary(parent, task.CreatedBy) {
		return
	}
	task.ParentStack = parent
	if task.Pin != nil {
		task.Pin.Site, task.Pin.Via = task.Site()
	}
}

// isInLibrary reports whether a stack has a frame in the package of a go statement.
func isInLibrary(stack events.Stack, creator events.Frame) bool {
	library := goframe.Package(creator.Function)
	return slices.ContainsFunc(stack, func(f events.Frame) bool { return goframe.Package(f.Function) == library })
}

// A Link joins a goroutine for which [NeedsParent] is true to its parent, by their ids.
type Link struct{ Child, Parent uint64 }

// Apply calls [Adopt] for each linked task whose parent d lists. It splits a
// group whose tasks get different stacks.
func Apply(d *dump.Dump, links []Link) {
	stacks := parentStacks(d, links)
	if len(stacks) == 0 {
		return
	}
	for i := range d.Tasks {
		Adopt(&d.Tasks[i], stacks[d.Tasks[i].ID])
	}
	groups := make([]dump.Group, 0, len(d.Unmounted))
	for _, group := range d.Unmounted {
		if NeedsParent(group.Task.Stack, group.Task.CreatedBy) {
			groups = appendByParent(groups, group, stacks)
		} else {
			groups = append(groups, group)
		}
	}
	d.Unmounted = groups
}

// parentStacks returns the stacks of the parents that d lists, by the ids of their children.
func parentStacks(d *dump.Dump, links []Link) map[uint64]events.Stack {
	if len(links) == 0 {
		return nil
	}
	byParent := map[uint64]events.Stack{}
	for _, link := range links {
		byParent[link.Parent] = nil
	}
	offer := func(id uint64, stack events.Stack) {
		if _, isParent := byParent[id]; isParent {
			byParent[id] = stack
		}
	}
	for i := range d.Tasks {
		offer(d.Tasks[i].ID, d.Tasks[i].Stack)
	}
	for i := range d.Unmounted {
		for _, id := range d.Unmounted[i].IDs {
			offer(id, d.Unmounted[i].Task.Stack)
		}
	}
	byChild := map[uint64]events.Stack{}
	for _, link := range links {
		if stack := byParent[link.Parent]; len(stack) > 0 {
			byChild[link.Child] = stack
		}
	}
	return byChild
}

// appendByParent appends the parts into which their parents' stacks divide the tasks of a group.
func appendByParent(list []dump.Group, group dump.Group, stacks map[uint64]events.Stack) []dump.Group {
	// Both go by the address of a stack, which equal stacks share. Nil stands for no stack.
	var parts snapshot.Groups[*events.Frame]
	isUsable := map[*events.Frame]bool{}
	for i, id := range group.IDs {
		var key *events.Frame
		if stack := stacks[id]; stack != nil {
			if _, isKnown := isUsable[&stack[0]]; !isKnown {
				isUsable[&stack[0]] = isInLibrary(stack, group.Task.CreatedBy)
			}
			if isUsable[&stack[0]] {
				key = &stack[0]
			}
		}
		var identity *dump.Identity
		if group.Identities != nil {
			identity = &group.Identities[i]
		}
		part := parts.At(key, func() dump.Task {
			task := group.Task
			Adopt(&task, stacks[id])
			return task
		})
		if group.Objects == nil {
			part.Add(id, identity)
		} else {
			part.AddWithObject(id, identity, group.Objects[i])
		}
	}
	return parts.AppendTo(list)
}
