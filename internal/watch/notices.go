package watch

import (
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// maxWaitingNotices is how far a listener may fall behind before it loses notices.
const maxWaitingNotices = 256

// A Listener is told what is no event. Any function may be nil.
type Listener struct {
	// Finding is called when a finding appears.
	Finding func(dump.Process, dump.Finding)
	// Note is called with what the watch cannot do, or has done on the side.
	Note func(string)
	// Exit is called when a program has ended: its process has exited, or has called exec.
	Exit func(p dump.Process, at time.Time, isExec bool)
}

// A listening is a listener with the calls that wait for it.
type listening struct {
	Listener
	calls   chan func()
	dropped int
}

type listeners struct {
	mu  sync.Mutex
	all map[*listening]bool
}

// Listen calls l's functions, one at a time on a goroutine of its own, until stop is called.
// stop waits for the calls that are due, and returns how many l has lost by being slow.
func (w *Watch) Listen(l Listener) (stop func() (dropped int)) {
	listener := &listening{Listener: l, calls: make(chan func(), maxWaitingNotices)}
	var wg sync.WaitGroup
	wg.Go(func() {
		for call := range listener.calls {
			call()
		}
	})
	w.listeners.add(listener)
	return func() int {
		w.listeners.remove(listener)
		close(listener.calls)
		wg.Wait()
		return listener.dropped
	}
}

// Tell passes a note to the listeners.
func (w *Watch) Tell(note string) {
	w.listeners.each(func(l *listening) {
		if l.Note != nil {
			l.send(func() { l.Note(note) })
		}
	})
}

func (w *Watch) announce(process dump.Process, finding dump.Finding) {
	w.listeners.each(func(l *listening) {
		if l.Finding != nil {
			l.send(func() { l.Finding(process, finding) })
		}
	})
}

func (w *Watch) announceExit(process dump.Process, at time.Time, isExec bool) {
	w.listeners.each(func(l *listening) {
		if l.Exit != nil {
			l.send(func() { l.Exit(process, at, isExec) })
		}
	})
}

func (l *listening) send(call func()) {
	select {
	case l.calls <- call:
	default:
		l.dropped++
	}
}

func (s *listeners) add(l *listening) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[*listening]bool{}
	}
	s.all[l] = true
}

func (s *listeners) remove(l *listening) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, l)
}

func (s *listeners) each(use func(*listening)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.all {
		use(l)
	}
}
