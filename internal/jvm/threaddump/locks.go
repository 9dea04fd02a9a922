package threaddump

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// This file works out who waits for whom.
//
// Every format says of a thread which object it waits for, and which it has locked. The formats word
// that differently, and Spring's words do not tell a monitor from a lock, so the kind of a wait comes from
// the thread's state and stack. A holder may come later in the file than its waiters. So each thread's
// locks go into a table, from which the waits get their holders at the end.

// maxLocks bounds the locks whose holders are kept, and those whose waiters are told apart.
const maxLocks = 200_000

// noFrame is the depth of a lock of java.util.concurrent, which belongs to no frame.
const noFrame = -1

// An object is one that threads lock or wait for.
type object struct {
	// id is unique within a dump: an address, or a class with an identity hash. It is empty if unknown.
	id    string
	class string
}

// An awaited is what a dump says that a thread waits for.
type awaited struct {
	object
	// enters says that the dump has the thread waiting to lock the object, and isClass that
	// another thread initializes it.
	enters, isClass bool
	// owner is the id of the thread that has it, if the dump says so here.
	owner uint64
}

// A hold is an object that a dump lists as locked by a thread.
type hold struct {
	object
	// depth counts the frames above the one that locked it, the hidden ones too.
	depth int
}

// identified returns the object for "java.lang.Object@6203c18d".
func identified(identity string) object {
	class, _, ok := strings.Cut(identity, "@")
	if !ok {
		return object{}
	}
	return object{id: identity, class: class}
}

// addressed returns the object for "0x000000069ec278b8".
func addressed(address, class string) object {
	return object{id: "0x" + strings.TrimLeft(address, "0x"), class: class}
}

func classObject(name string) object { return object{id: "class " + name, class: name} }

// parseObject parses "<0x069e> (a a.B)", "<6203c18d> (a a.B)", "<a.B@6203c18d>" or "a.B@6203c18d" within text.
func parseObject(text string) object {
	_, rest, isBracketed := strings.Cut(text, "<")
	if !isBracketed {
		return identified(text[strings.LastIndexByte(text, ' ')+1:])
	}
	name, rest, _ := strings.Cut(rest, ">")
	class, hasClass := strings.CutPrefix(rest, " (a ")
	class, _, _ = strings.Cut(class, ")")
	switch {
	case !hasClass || strings.Contains(name, " "): // It may be "<no object reference available>".
		return identified(name)
	case strings.HasPrefix(name, "0x"):
		return addressed(name, class)
	default:
		return object{id: class + "@" + name, class: class}
	}
}

var ownerPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:, owner #| owned by ".*" (?:t@|Id=))(\d+)`)
})

// parseOwner returns the id of the thread that a line names as a lock's owner, or zero.
func parseOwner(text string) uint64 {
	if !strings.Contains(text, " owne") {
		return 0
	}
	match := ownerPattern().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	id, _ := strconv.ParseUint(match[1], 10, 64) // Zero stands for an unknown owner.
	return id
}

// lockLine takes a line such as "- locked <0x069e> (a a.B)" from under the frame at a depth.
// It reports whether the line tells what the thread waits for.
func (t *Thread) lockLine(line string, depth int) bool {
	text := strings.TrimLeft(line, "- ")
	switch {
	case strings.HasPrefix(text, "locked "), depth == noFrame:
		if o := parseObject(text); o.id != "" && len(t.held) < maxLocks {
			t.held = append(t.held, hold{o, depth})
		}
		return false
	case t.awaited.id != "" || !java.HasAnyPrefix(text, "waiting ", "parking ", "blocked "):
		return false
	}
	if class, ok := strings.CutPrefix(text, "waiting on the Class initialization monitor for "); ok {
		t.awaited = awaited{object: classObject(class), isClass: true}
		return true
	}
	t.awaited.object, t.awaited.enters = parseObject(text), strings.HasPrefix(text, "waiting to ")
	t.awaited.owner = max(t.awaited.owner, parseOwner(text))
	return true
}

// settleObjectWait takes the monitor that Object.wait has released out of those that the thread holds.
// A dump still lists it as locked, by the frame that entered it.
//
// Some dumps do not say which monitor that is. It is one of those listed, so if there are several,
// none is known to be held.
func (t *Thread) settleObjectWait() {
	if t.cause.Via != java.ViaMonitor || t.awaited.id != "" {
		return
	}
	monitors := map[object]bool{}
	var others []hold
	for _, h := range t.held {
		if h.depth == noFrame {
			others = append(others, h)
		} else {
			monitors[h.object], t.awaited.object = true, h.object
		}
	}
	if len(monitors) > 1 {
		t.awaited.object = object{}
	}
	t.held = others
}

// A wait is a [dump.Wait] without its holders. It is zero for a thread that does not wait.
type wait struct {
	kind           dump.WaitKind
	object, detail string
}

// wait returns what the thread waits for. Only what can be held has an object, so that
// a million tasks that each wait on a condition of their own are one group.
func (t *Thread) wait() wait {
	on := t.awaited
	switch {
	case on.isClass:
		return wait{dump.WaitClassInit, on.id, on.class}
	case t.State == "BLOCKED" || (t.State == "" && on.enters):
		return wait{dump.WaitMonitor, on.id, on.class}
	case t.State == "RUNNABLE" && t.cause.Kind != dump.WaitNetwork:
		return wait{} // It has been woken, and has yet to leave the call.
	case t.cause.Kind.IsForHeld():
		return wait{t.cause.Kind, on.id, t.cause.Detail}
	case on.owner != 0 && t.cause.Via != java.ViaMonitor: // It is a lock of a library's own making.
		return wait{dump.WaitMutex, on.id, on.class}
	default:
		return wait{kind: t.cause.Kind, detail: t.cause.Detail}
	}
}

func (w wait) expand() *dump.Wait {
	if w.kind == "" {
		return nil
	}
	return &dump.Wait{Kind: w.kind, Object: w.object, Detail: w.detail}
}

// A lockTable says who holds each object. The zero value is empty.
type lockTable struct {
	// holders has a zero holder for an object that several threads claim. Thread.dump_to_file reads
	// the threads one after another, and two objects can have one identity hash.
	holders map[string]dump.Holder
	// isPartial says that there were more than maxLocks.
	isPartial bool
	bytes     int
}

// add notes what a thread holds, and whom it names as an owner.
func (l *lockTable) add(t *Thread) {
	t.settleObjectWait()
	for _, h := range t.held {
		if h.id != t.awaited.id {
			l.claim(h.id, dump.Holder{Task: t.ID, Site: withoutLine(t.frameAt(h.depth))})
		}
	}
	for _, frame := range t.initializers {
		class := strings.TrimSuffix(frame.Function, initializer)
		l.claim(classObject(class).id, dump.Holder{Task: t.ID, Site: withoutLine(frame), Inferred: true})
	}
	if t.awaited.owner != 0 && t.awaited.id != "" {
		l.claim(t.awaited.id, dump.Holder{Task: t.awaited.owner})
	}
}

// withoutLine returns a frame as the place where a lock was taken. A dump has only the line that it is at now.
func withoutLine(frame events.Frame) events.Frame {
	frame.Line = 0
	return frame
}

func (l *lockTable) claim(id string, holder dump.Holder) {
	known, isKnown := l.holders[id]
	switch {
	case !isKnown && len(l.holders) >= maxLocks:
		l.isPartial = true
	case !isKnown:
		if l.holders == nil {
			l.holders = map[string]dump.Holder{}
		}
		l.holders[strings.Clone(id)] = holder
		l.bytes += len(id)
	case known.Task != holder.Task:
		l.holders[id] = dump.Holder{}
	case holder.Site.Function != "": // Of the frames that entered one monitor, the outermost comes last.
		l.holders[id] = holder
	}
}

// nameHolders gives the waits of d their holders.
func (l *lockTable) nameHolders(d *dump.Dump) {
	name := func(w *dump.Wait) {
		if w != nil && l.holders[w.Object].Task != 0 {
			w.Holders = []dump.Holder{l.holders[w.Object]}
		}
	}
	for i := range d.Tasks {
		name(d.Tasks[i].Wait)
	}
	for i := range d.Unmounted {
		name(d.Unmounted[i].Task.Wait)
	}
	if l.isPartial {
		d.Notes = append(d.Notes, "The dump has more than 200,000 locks. The waiters of the others have no holder.")
	}
}
