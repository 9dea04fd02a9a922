//go:build linux

package hotspot

import (
	"context"
	"time"
)

const (
	// fullDumpRest keeps full dumps within 1% of the time.
	fullDumpRest = 100
	// fullDumpCredit is the rest that can be saved up, since pins come in bursts.
	fullDumpCredit = fullDumpRest * time.Second
	// stackPatience is how long a pin waits for its stack, before it is reported without.
	stackPatience = 2 * time.Second
)

// A stackFetcher gets the stacks of mounted tasks from a JVM that has them only
// in a full dump. That can take many seconds, so polling goes on meanwhile.
type stackFetcher struct {
	next    time.Time
	running chan func() // yields what to do with the result; nil if no dump runs
}

// fetch starts a dump if a pin that lasts lacks its stack and the budget allows,
// and reports whether it did.
func (f *stackFetcher) fetch(ctx context.Context, p *Process, slots map[int]*slot) bool {
	start := time.Now()
	var waiting []*slot
	var copies []*carrier
	for _, slot := range slots {
		if c := slot.carrier; c != nil && c.lacksStack() && slot.task == nil && start.Sub(slot.since) >= lasting {
			waiting, copies = append(waiting, slot), append(copies, new(*c))
		}
	}
	if waiting == nil || start.Before(f.next) {
		return false
	}
	result := make(chan func(), 1)
	f.running = result
	paid := start.Add(-min(start.Sub(f.next), fullDumpCredit))
	go func() {
		_, err := p.addStacks(ctx, copies, true)
		next := paid.Add(fullDumpRest * time.Since(start))
		result <- func() {
			if f.next = next; err != nil {
				f.next = time.Now().Add(time.Minute) // the pins are reported without stacks
				return
			}
			for i, slot := range waiting {
				slot.carrier = copies[i]
			}
		}
	}()
	return true
}

// busy reports whether a dump runs, and takes in the result of one that has ended.
func (f *stackFetcher) busy() bool {
	select {
	case apply := <-f.running:
		f.running = nil
		apply()
	default:
	}
	return f.running != nil
}

// givesUp reports whether slot's pin would get its stack too late, or not at all.
func (f *stackFetcher) givesUp(slot *slot) bool {
	return slot.carrier.late || (time.Since(slot.since) >= lasting && f.next.Sub(slot.since) > stackPatience)
}

// wait returns once no dump runs. Its context must be done, or the JVM gone.
func (f *stackFetcher) wait() {
	if f.running != nil {
		<-f.running
	}
}
