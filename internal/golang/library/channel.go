package library

// A buffered channel that serves as a semaphore: a send takes a slot, and a receive gives it back.
//
// A full queue of work looks the same in memory, and so does a queue of signals. What differs is who
// receives. At a semaphore the sender does, or a goroutine that it starts, and it drops the value.

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

var (
	channelPool = &PoolKind{
		Name: "buffered channel", setting: "the channel's capacity",
		count: (*Reader).countBuffer, find: (*Reader).findTokens,
	}
	errgroupPool = &PoolKind{
		Name: "errgroup", setting: "Group.SetLimit",
		count: (*Reader).countBuffer, find: (*Reader).findTokens,
	}
)

// SemaphoreKind returns the kind of pool that a full channel is to a goroutine that waits to send to it.
// It is nil if the channel is a queue.
func (r *Reader) SemaphoreKind(s *Stack, channel uint64) *PoolKind {
	const errgroupMethod = "golang.org/x/sync/errgroup.(*Group)."
	if slices.ContainsFunc(s.Frames, func(f gobinary.Frame) bool {
		return r.callOf(f).function == errgroupMethod+"Go"
	}) {
		return errgroupPool
	}
	for i := range s.Frames {
		if r.lookAhead(s, i, channel).releases {
			return channelPool
		}
	}
	return nil
}

func (r *Reader) countBuffer(addr uint64, pool *dump.Pool) {
	l := &r.binary.Layout.Waits.Chan
	pool.Size, pool.InUse = int(r.view.Word(addr+l.Capacity)), int(r.view.Word(addr+l.Length))
}
