package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// These bound the details of a finding, so that it fits a screen.
const (
	maxHolderLines = 6
	maxCrowdLines  = 3
	maxNamedTasks  = 4
)

// explain returns the details of an incident: who holds what, from the root outwards, and then who only waits.
func (in *incident) explain() []string {
	queues, others := in.queues, len(in.others)
	if in.root == nil { // Nothing says that the other causes are like this one.
		queues, others = in.allQueues(), 0
	}
	e := explanation{names: map[*resource]string{}, holders: map[uint64]bool{}}
	e.hasOneResource = haveOneResource(queues)
	e.addHolders(queues)
	e.addCrowds(queues)
	if others > 0 {
		line := "the same in " + printable.Count(others, "more case")
		if affected := in.total - in.affected(); affected > 0 {
			line += ", behind which " + tasksWait(affected)
		}
		e.lines = append(e.lines, line)
	}
	if e.hasInferred {
		e.lines = append(e.lines, "(Holders are inferred, since the runtime does not record them.)")
	}
	return e.lines
}

func haveOneResource(queues []*queue) bool {
	return !slices.ContainsFunc(queues, func(q *queue) bool { return q.resource != queues[0].resource })
}

type explanation struct {
	lines []string
	// names has the resources that have been mentioned. They get letters, unless there is only one.
	names          map[*resource]string
	hasOneResource bool
	// holders has the tasks that hold something, which are not counted among those that only wait.
	holders     map[uint64]bool
	hasInferred bool
}

var resourceNouns = map[dump.WaitKind]string{
	dump.WaitMutex: "mutex", dump.WaitWriteLock: "read-write lock", dump.WaitMonitor: "monitor",
	dump.WaitClassInit: "class", dump.WaitPool: "pool",
}

func (r *resource) noun() string { return cmp.Or(resourceNouns[r.kind], "task") }

// name returns "mutex A", or "the mutex" if there is only one. The first mention adds the detail,
// unless that only names the kind again.
func (e *explanation) name(r *resource) string {
	if name, ok := e.names[r]; ok {
		return name
	}
	name := "the " + r.noun()
	if !e.hasOneResource {
		name = r.noun() + " " + string(rune('A'+len(e.names))) // The bounds on lines keep this within Z.
	}
	e.names[r] = name
	if r.detail != "" && r.pool == nil && !strings.HasSuffix(r.detail, "Mutex") {
		name += " (" + r.detail + ")"
	}
	return name
}

// addHolders adds a line for each set of a queue's holders that do the same.
func (e *explanation) addHolders(queues []*queue) {
	told := map[uint64]bool{}
	for _, q := range queues {
		for _, h := range q.holders {
			e.holders[h.Task], e.hasInferred = true, e.hasInferred || h.Inferred
		}
		for _, alike := range alikeHolders(q.holders) {
			if len(e.lines) == maxHolderLines {
				break
			}
			// The readers and the other writers of a lock can both wait for one writer.
			if line := e.holderLine(q, alike); !slices.Contains(e.lines, line) {
				e.lines = append(e.lines, line)
			}
			for _, h := range alike {
				told[h.Task] = true
			}
		}
	}
	if more := len(e.holders) - len(told); more > 0 {
		e.lines = append(e.lines, "and "+printable.Count(more, "more holder"))
	}
}

// alikeHolders splits holders by where they took hold and what they do now, the largest set first.
// It drops the repeats of a task that holds several slots.
func alikeHolders(holders []holder) [][]holder {
	type likeness struct {
		taken, site events.Frame
		waitsIn     *queue
		activity    string
	}
	var sets [][]holder
	index := map[likeness]int{}
	for i, h := range holders {
		if i > 0 && h.Task == holders[i-1].Task {
			continue
		}
		key := likeness{taken: h.Site, site: h.site(), waitsIn: h.waitsIn}
		if h.task != nil {
			key.activity = h.task.Activity()
		}
		if _, ok := index[key]; !ok {
			index[key] = len(sets)
			sets = append(sets, nil)
		}
		sets[index[key]] = append(sets[index[key]], h)
	}
	slices.SortStableFunc(sets, func(a, b []holder) int { return cmp.Compare(len(b), len(a)) })
	return sets
}

// holderLine returns, for example, "task 7 holds mutex A, taken in main.f (a.go:3), and waits for mutex B at a.go:6".
func (e *explanation) holderLine(q *queue, alike []holder) string {
	h, n := alike[0], len(alike)
	who := nameTasks(alike)
	switch {
	case !q.kind.IsForHeld():
		return who + " " + e.doing(h, n, events.Frame{})
	case q.kind == dump.WaitWriteLock && h.waitsIn != nil && h.waitsIn != q && h.waitsIn.resource == q.resource &&
		h.task.Wait.Kind == dump.WaitWriteLock:
		return who + " " + e.doing(h, n, events.Frame{}) + ", and so keeps all later tasks out"
	}

	var holds string
	switch q.kind {
	case dump.WaitPool:
		holds = agree(n, "holds", "each hold") + " a slot of " + e.name(q.resource)
	case dump.WaitClassInit:
		holds = "initializes " + e.name(q.resource)
	default:
		holds = agree(n, "holds ", "hold ") + e.name(q.resource)
	}
	var taken events.Frame
	if h.Site.Function != "" && q.kind != dump.WaitClassInit {
		taken = h.Site
		holds += ", taken in " + taken.String() + ","
	}
	return who + " " + holds + " and " + e.doing(h, n, taken)
}

func nameTasks(holders []holder) string {
	var names []string
	for _, h := range holders[:min(len(holders), maxNamedTasks)] {
		name := strconv.FormatUint(h.Task, 10)
		if h.task != nil && h.task.Name != "" {
			name += ` "` + h.task.Name + `"`
		}
		names = append(names, name)
	}
	return tasktext.List(names, len(holders))
}

// doing says what n holders like h do now. It does not repeat the function of a frame that the line has named.
func (e *explanation) doing(h holder, n int, named events.Frame) string {
	if h.task == nil {
		return agree(n, "is", "are") + " not in this dump"
	}
	site, via := h.task.Site()
	place := " in " + tasktext.Site(site, via, events.Frame{})
	if site.Function == named.Function && site.File != "" && via == "" {
		place = fmt.Sprintf(" at %s:%d", path.Base(site.File), site.Line)
	}
	if h.waitsIn == nil {
		return agree(n, "is ", "are ") + activity(h.task) + place
	}
	if isPool(h.waitsIn) && slices.ContainsFunc(h.waitsIn.holders, func(o holder) bool { return o.Task == h.Task }) {
		return agree(n, "waits ", "wait ") + "for another" + place
	}
	return agree(n, "waits ", "wait ") + e.goal(h.waitsIn, h.task.Wait.Kind) + place
}

// goal says what the tasks of a queue wait for, to follow "wait".
func (e *explanation) goal(q *queue, kind dump.WaitKind) string {
	switch {
	case kind == dump.WaitReadLock:
		return "to read under " + e.name(q.resource)
	case kind == dump.WaitWriteLock:
		return "to write under " + e.name(q.resource)
	case kind == dump.WaitPool:
		return "for a slot of " + e.name(q.resource)
	case kind.IsForHeld():
		return "for " + e.name(q.resource)
	default:
		return "for " + nameTasks(q.holders) + " to end"
	}
}

// activity says what a root does, to follow "is". It names what a pinned task is blocked on.
func activity(task *dump.Task) string {
	switch {
	case task.Wait != nil && task.Wait.Kind != dump.WaitOther:
		return task.Wait.String()
	case task.Pin != nil && task.Pin.BlockedOn != "":
		return "blocked on " + task.Pin.BlockedOn
	default:
		return task.Activity()
	}
}

// A crowd is the tasks that wait in one queue at one site.
type crowd struct {
	queue *queue
	kind  dump.WaitKind
	site  events.Frame
	via   string
	size  int
}

// crowdsOf returns the crowds of some queues, the largest first. It does not count the tasks in except.
func crowdsOf(queues []*queue, except map[uint64]bool) []crowd {
	var crowds []crowd
	for _, q := range queues {
		sizes := map[crowd]int{}
		for _, group := range q.waiters {
			key := crowd{queue: q, kind: group.Task.Wait.Kind}
			key.site, key.via = group.Task.Site()
			for _, id := range group.IDs {
				if !except[id] {
					key.size++
				}
			}
			if size := key.size; size > 0 {
				key.size = 0
				sizes[key] += size
			}
		}
		for _, c := range slices.SortedFunc(maps.Keys(sizes), compareCrowdSites) {
			c.size = sizes[c]
			crowds = append(crowds, c)
		}
	}
	slices.SortStableFunc(crowds, func(a, b crowd) int { return cmp.Compare(b.size, a.size) })
	return crowds
}

func compareCrowdSites(a, b crowd) int {
	return cmp.Or(cmp.Compare(a.site.Function, b.site.Function), cmp.Compare(a.site.Line, b.site.Line),
		cmp.Compare(a.via, b.via), cmp.Compare(a.kind, b.kind))
}

// addCrowds adds the largest crowds of the tasks that hold nothing.
func (e *explanation) addCrowds(queues []*queue) {
	isJoin := func(c crowd) bool { return !c.kind.IsForHeld() }
	more := 0
	for i, c := range slices.DeleteFunc(crowdsOf(queues, e.holders), isJoin) {
		if i >= maxCrowdLines {
			more += c.size
			continue
		}
		place := tasktext.Site(c.site, c.via, events.Frame{})
		e.lines = append(e.lines, tasksWait(c.size)+" "+e.goal(c.queue, c.kind)+" in "+place)
	}
	if more > 0 {
		e.lines = append(e.lines, "and "+printable.Number(more)+" more "+agree(more, "waits", "wait")+" elsewhere")
	}
}
