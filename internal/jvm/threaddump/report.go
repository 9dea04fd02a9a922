package threaddump

import (
	"bytes"
	"regexp"
	"sync"
)

// This file reads the report of deadlocks that HotSpot prints after its threads. Each deadlock is a chain:
//
//	"left":
//	  waiting to lock monitor 0x00007fb0 (object 0x000000069ec278b8, a java.lang.Object),
//	  which is held by "right"
//
// and then the stacks of its threads once more. The report knows holders that the list does not
// show: those of a ReentrantLock without -l, and of a monitor that JNI has entered.

// ReportTitle begins each deadlock of the report.
const ReportTitle = "Found one Java-level deadlock:"

type report struct {
	part  reportPart
	steps []step
	// chains counts the deadlocks so far.
	chains int
	// listed has the names of the threads that came before the report.
	listed map[string]bool
}

type reportPart int

const (
	outsideReport reportPart = iota
	inChain
	inStacks
)

// A step is one thread of a chain. The report calls threads by their names, which need not be unique.
type step struct {
	chain          int
	waiter, holder string
	awaited        awaited
}

var stepPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^waiting (to lock|for) .*(0x[0-9a-f]+),? ?\(?(?:a ([^)]*))?`)
})

// reportLine takes a line of the report, and reports whether it is one.
func (p *Print) reportLine(text []byte) bool {
	r := &p.report
	if string(text) == ReportTitle {
		p.flush()
		if r.listed == nil {
			r.listed = map[string]bool{}
			for _, e := range p.entries {
				r.listed[e.Name] = true
			}
		}
		p.ended, r.part = true, inChain
		r.chains++
		return true
	}
	isName := len(text) > 2 && text[0] == '"' && bytes.HasSuffix(text, []byte(`":`))
	switch {
	case r.part == outsideReport:
		return false
	case bytes.HasPrefix(text, []byte("Java stack information")):
		r.part = inStacks
	case bytes.HasPrefix(text, []byte("Found ")) && bytes.Contains(text, []byte(" deadlock")):
		p.flush()
		r.part = outsideReport
	case isName && r.part == inChain:
		r.steps = append(r.steps, step{chain: r.chains, waiter: string(text[1 : len(text)-2])})
	case isName:
		p.flush()
		if name := string(text[1 : len(text)-2]); !r.listed[name] { // Only the report has been pasted.
			p.current = &entry{Name: name}
		}
	case r.part == inStacks: // Without a current thread, the stack repeats one of the list.
		return p.current == nil && (bytes.HasPrefix(text, []byte("at ")) || bytes.HasPrefix(text, []byte("- ")))
	default:
		return len(r.steps) > 0 && r.steps[len(r.steps)-1].line(text)
	}
	return true
}

func (s *step) line(text []byte) bool {
	if _, name, ok := bytes.Cut(text, []byte(`which is held by "`)); ok {
		s.holder = string(bytes.TrimSuffix(name, []byte(`"`)))
		return true
	}
	match := stepPattern().FindSubmatch(text)
	if match != nil {
		s.awaited = awaited{object: addressed(string(match[2]), string(match[3])), enters: string(match[1]) == "to lock"}
	}
	return match != nil
}

// apply gives the threads of each chain their waits and owners. Every thread must have its id.
func (r *report) apply(entries []*entry) {
	type waiter struct{ name, object string }
	byWait := map[waiter][]*entry{}
	for _, e := range entries {
		key := waiter{e.Name, e.awaited.id}
		byWait[key] = append(byWait[key], e)
	}
	type member struct {
		chain int
		name  string
	}
	threads, first := make([]*entry, len(r.steps)), map[member]*entry{}
	for i, s := range r.steps {
		found := byWait[waiter{s.waiter, s.awaited.id}]
		if found == nil {
			found = byWait[waiter{name: s.waiter}] // A carrier of JDK 21 does not show its task's wait.
		}
		if len(found) == 1 {
			threads[i] = found[0]
		}
		if _, ok := first[member{s.chain, s.waiter}]; !ok {
			first[member{s.chain, s.waiter}] = threads[i]
		}
	}
	for i, s := range r.steps {
		// Each thread waits for the next, and the last for an earlier one.
		holder := first[member{s.chain, s.holder}]
		if i+1 < len(r.steps) && r.steps[i+1].chain == s.chain && r.steps[i+1].waiter == s.holder {
			holder = threads[i+1]
		}
		if threads[i] != nil && holder != nil && s.awaited.id != "" {
			threads[i].awaited = s.awaited
			threads[i].awaited.owner = holder.ID
		}
	}
}
