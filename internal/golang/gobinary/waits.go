package gobinary

import (
	"cmp"
	"slices"
)

// A WaitLayout describes the runtime's records of who waits for a channel. A dump can do without them.
type WaitLayout struct {
	Sudog SudogLayout
	Chan  ChanLayout
	// SudogErr and ChanErr say why the layout of that name is unknown, and must not be used.
	SudogErr, ChanErr error
}

// SudogLayout describes runtime.sudog, which is a goroutine's place in the queue of one channel or semaphore.
type SudogLayout struct {
	Extent
	// G is the goroutine that waits, and Next its sudog for the next case of a select.
	G, Next uint64
	// Chan is nil in the queue of a semaphore or a sync.Cond, whose address Element then has.
	Chan, Element uint64
}

// ChanLayout describes runtime.hchan, a channel.
type ChanLayout struct {
	Extent
	Length, Capacity, ElementType uint64
	// FirstReceiver and FirstSender are the sudogs at the heads of its queues.
	FirstReceiver, FirstSender uint64
}

// findWaitLayout adds the fields for waits to the layout of g, which g reads, and finds what they lead to.
func (b *Binary) findWaitLayout(code runtimeCode, g *structReader) {
	l := &b.Layout
	l.G.Sudog, l.G.WaitSince = g.optionalWord("waiting"), g.optionalWord("waitsince")

	sudog := g.follow("waiting")
	if l.G.Sudog == 0 {
		sudog.err = g.missing("waiting", wordSize)
	}
	l.Waits.Sudog = SudogLayout{
		G: sudog.word("g"), Next: sudog.word("waitlink"),
		// Since Go 1.26 these two are structs, which can hide a pointer from the search for leaks.
		Chan:    cmp.Or(sudog.optionalWord("c.maybeTraceablePtr.vu"), sudog.optionalWord("c")),
		Element: cmp.Or(sudog.optionalWord("elem.vu"), sudog.optionalWord("elem")),
	}
	if l.Waits.Sudog.Chan == 0 || l.Waits.Sudog.Element == 0 {
		sudog.err = cmp.Or(sudog.err, sudog.missing("c or elem", wordSize))
	}
	l.Waits.Sudog.Extent, l.Waits.SudogErr = sudog.extent, sudog.err

	channel := b.openStruct(code, "runtime.makechan", "runtime.hchan")
	l.Waits.Chan = ChanLayout{
		Length: channel.word("qcount"), Capacity: channel.word("dataqsiz"), ElementType: channel.word("elemtype"),
		FirstReceiver: channel.word("recvq.first"), FirstSender: channel.word("sendq.first"),
	}
	l.Waits.Chan.Extent, l.Waits.ChanErr = channel.extent, channel.err
}

// FirstArgumentHome returns where a call of function keeps its first argument, or its receiver, while
// it calls others. That is an offset from the innermost stack pointer of pcs, a result of
// [Unwinder.Unwind]. Where function was inlined, it is about the function that holds its code.
//
// A caller reserves a word at the bottom of its own frame for each argument that it passes in a register.
// The compiler mostly saves the argument there, but not one that is dead, and it may prefer another slot.
func (u *Unwinder) FirstArgumentHome(pcs []uint64, function string) (offset uint64, ok bool) {
	isIt := func(c call) bool { return c.Function == function }
	for _, frame := range u.AppendFrames(nil, Origin{}, pcs) {
		if loc := u.binary.locate(frame.PC); loc != nil && slices.ContainsFunc(loc.calls, isIt) {
			// A return address comes first: on amd64 that of this frame, and on arm64 that of the caller's.
			return frame.EntrySP + wordSize, true
		}
	}
	return 0, false
}
