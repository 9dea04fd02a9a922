package snapshot

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// A MemoryGauge spares a watch's reviews the several files behind a process's memory limit.
// The zero value is ready. It is not safe for concurrent use.
type MemoryGauge struct {
	last dump.Memory
	time time.Time
}

// Read returns what read has given within the last seconds, or else calls it.
func (g *MemoryGauge) Read(read func() (used, limit uint64)) dump.Memory {
	const lifetime = 5 * time.Second
	if time.Since(g.time) > lifetime {
		g.last.Used, g.last.Limit = read()
		g.time = time.Now()
	}
	return g.last
}
