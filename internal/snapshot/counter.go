package snapshot

import "sync/atomic"

// A Counter keeps a count from going down. A reader makes such a count from several words that it does
// not read at one moment. The zero value is ready, and it is safe for concurrent use.
type Counter struct{ highest atomic.Uint64 }

// Raise takes in a reading, which is zero if there is none, and returns the highest so far.
func (c *Counter) Raise(reading uint64) uint64 {
	for {
		highest := c.highest.Load()
		if reading <= highest || c.highest.CompareAndSwap(highest, reading) {
			return max(reading, highest)
		}
	}
}
