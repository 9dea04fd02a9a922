//go:build linux

package golang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// maxCases bounds the cases that are read of one select. Package reflect can make one of 65,536.
const maxCases = 32

// A channelCase is a channel that a goroutine waits for, alone or in a select.
type channelCase struct {
	addr, sudog uint64
	channelState
}

// A channelState is all that the description of a case depends on. It is zero if the channel was not read.
type channelState struct {
	direction                     direction
	elementType, length, capacity uint64
}

type direction uint8

const (
	unknownDirection direction = iota
	receiving
	sending
)

// readSudogs follows each waiter's list of sudogs, a step at a time for all of them. That gives the
// channels, and since Go 1.26 the runtime's own record of the semaphore or Cond.
func (r *waitReader) readSudogs() {
	if r.binary.Layout.Waits.SudogErr != nil {
		return
	}
	l := &r.binary.Layout.Waits.Sudog
	next := func(w *waiter) uint64 { return w.sudog }
	visit := func(w *waiter, sudog fields) {
		addr := w.sudog
		w.sudog = 0
		switch {
		case sudog.word(l.G) != w.g:
		case w.plan.source == fromChannels:
			w.cases = append(w.cases, channelCase{addr: sudog.word(l.Chan), sudog: addr})
			w.sudog = sudog.word(l.Next)
		case w.plan.source != fromNothing && w.plan.source != fromDescriptor:
			w.setArgument(sudog.word(l.Element))
		}
	}
	for range maxCases {
		if r.eachWaiter(l.Extent, next, visit) == 0 {
			break
		}
	}
}

// readChannels reads the channel of each case, and describes the waits that have cases.
func (r *waitReader) readChannels() {
	if r.binary.Layout.Waits.ChanErr == nil {
		r.readChannelStates()
	}
	var previous *waiter
	for i := range r.waiters {
		w := &r.waiters[i]
		if len(w.cases) == 0 {
			continue
		}
		w.object = objectOfCases(w.cases)
		if previous != nil && readsLike(w, previous) {
			w.detail = previous.detail
		} else {
			previous, w.detail = w, r.describeCases(w)
		}
	}
}

// readsLike reports whether a and b each wait for one channel, and these have the same description.
func readsLike(a, b *waiter) bool {
	return a.kind == b.kind && len(a.cases) == 1 && len(b.cases) == 1 &&
		a.cases[0].channelState == b.cases[0].channelState
}

func (r *waitReader) readChannelStates() {
	l := &r.binary.Layout.Waits.Chan
	r.batch.Reset()
	for i := range r.waiters {
		for _, c := range r.waiters[i].cases {
			r.batch.Add(c.addr+l.Start, l.Size())
		}
	}
	if !r.read() {
		return
	}
	piece := 0
	for i := range r.waiters {
		cases := r.waiters[i].cases
		for j := range cases {
			if data := r.batch.Piece(piece); data != nil {
				cases[j].channelState = parseChannel(l, fields{data, l.Start}, cases[j].sudog)
			}
			piece++
		}
	}
}

// parseChannel returns the state of a channel that has sudog in one of its queues.
func parseChannel(l *gobinary.ChanLayout, channel fields, sudog uint64) channelState {
	state := channelState{
		elementType: channel.word(l.ElementType), length: channel.word(l.Length), capacity: channel.word(l.Capacity),
	}
	// A sudog does not say which queue it is in. But only one queue is in use,
	// unless a single select both sends and receives, and so heads both.
	switch receiver, sender := channel.word(l.FirstReceiver), channel.word(l.FirstSender); {
	case receiver == sudog, receiver != 0 && sender == 0:
		state.direction = receiving
	case sender == sudog, sender != 0 && receiver == 0:
		state.direction = sending
	}
	return state
}

// objectOfCases returns the channel that stands for a wait, or zero. In a select with a single
// send that is its channel, since the receives beside it mostly serve to give up.
func objectOfCases(cases []channelCase) (addr uint64) {
	if len(cases) == 1 {
		return cases[0].addr
	}
	for _, c := range cases {
		if c.direction == sending && addr != 0 {
			return 0
		}
		if c.direction == sending {
			addr = c.addr
		}
	}
	return addr
}

// describeCases returns the detail of w's wait. It has no addresses, so that goroutines
// which each wait for channels of their own are one group.
func (r *waitReader) describeCases(w *waiter) string {
	// The runtime keeps the cases in the order of their addresses.
	slices.SortFunc(w.cases, func(a, b channelCase) int {
		return cmp.Or(cmp.Compare(b.direction, a.direction), cmp.Compare(a.elementType, b.elementType),
			cmp.Compare(a.capacity, b.capacity), cmp.Compare(a.length, b.length))
	})
	key := r.detailKey[:0]
	key = append(key, w.kind...)
	for _, c := range w.cases {
		key = order.AppendUint64(append(key, byte(c.direction)), c.elementType)
		key = order.AppendUint64(order.AppendUint64(key, c.length), c.capacity)
	}
	r.detailKey = key
	detail := r.details.Intern(key, func(string) string {
		if w.kind != dump.WaitSelect {
			return r.describeChannel(w.cases[0].channelState)
		}
		verbs := [...]string{unknownDirection: "a case on ", receiving: "receive from ", sending: "send to "}
		texts := make([]string, len(w.cases))
		for i, c := range w.cases {
			texts[i] = verbs[c.direction] + r.describeChannel(c.channelState)
		}
		slices.Sort(texts)
		return strings.Join(texts, "; ")
	})
	if w.kind == dump.WaitSelect && w.sudog != 0 {
		return detail + "; and more cases"
	}
	return detail
}

// describeChannel returns, for example, "chan *main.job, 8 of 8 buffered".
func (p *Process) describeChannel(c channelState) string {
	if c.elementType == 0 || c.length > c.capacity || int(c.capacity) < 0 {
		return "a channel"
	}
	text := "a channel"
	if name := p.binary.NameOfType(c.elementType); name != "" {
		text = "chan " + name
	}
	if c.capacity == 0 {
		return text + ", unbuffered"
	}
	return fmt.Sprintf("%s, %s of %s buffered", text, printable.Number(int(c.length)), printable.Number(int(c.capacity)))
}
