package library

// Who holds the slots of a semaphore, which records only how many are taken.
//
// A goroutine holds a slot if it is going to give one back before it takes one. That is found by looking
// ahead (see lookahead.go) in each of its frames, from the innermost outwards:
//
//   - A frame that releases the semaphore, and on no path acquires it first, holds a slot.
//   - But if the goroutine is acquiring now, or an inner frame will acquire and leave the release
//     to its callers, the next such frame only settles that debt.

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

const (
	// maxSudogs bounds the cases that are read of one select.
	maxSudogs = 64
	// maxBarrenLooks is for how many goroutines in a row a call must lead to no release of any semaphore,
	// before it is passed over. One is not enough, since a deferred call may depend on a condition.
	maxBarrenLooks = 100
)

func (r *Reader) findTokens(s *Stack, semaphore uint64) (holds []Hold) {
	debt := -1 // not known yet
	for i, frame := range s.Frames {
		c := r.callOf(frame)
		if goframe.IsRuntime(c.function) || c.barrenLooks >= maxBarrenLooks {
			continue
		}
		ahead := r.lookAhead(s, i, semaphore)
		c.barrenLooks++
		if ahead.meetsAny {
			c.barrenLooks = 0
		}
		if debt < 0 && ahead.meetsAny {
			debt = r.acquiring(s, semaphore)
		}
		switch {
		case ahead.keeps():
			debt++
		case ahead.givesBack() && debt > 0:
			debt--
		case ahead.givesBack():
			holds = append(holds, Hold{})
		}
	}
	return holds
}

// acquiring returns 1 if a goroutine may be in the midst of acquiring a semaphore, and else 0.
func (r *Reader) acquiring(s *Stack, semaphore uint64) int {
	if frame := r.find(s, weightedAcquire); frame >= 0 {
		if receiver := r.receiver(s, frame); receiver == semaphore || receiver == 0 {
			return 1
		}
		return 0
	}
	isSending := r.find(s, "runtime.chansend1") >= 0 || r.find(s, "runtime.selectgo") >= 0
	if channels := r.channelsOf(s); isSending && (len(channels) == 0 || slices.Contains(channels, semaphore)) {
		return 1
	}
	return 0
}

// channelsOf returns the channels that a goroutine waits for.
func (r *Reader) channelsOf(s *Stack) (channels []uint64) {
	l := &r.binary.Layout.Waits.Sudog
	for sudog := s.Sudog; sudog != 0 && len(channels) < maxSudogs; sudog = r.view.Word(sudog + l.Next) {
		channels = append(channels, r.view.Word(sudog+l.Chan))
	}
	return channels
}
