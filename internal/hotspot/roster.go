//go:build linux

package hotspot

import (
	"time"

	"github.com/vtdiag/vtdiag/internal/threaddump"
)

// A Roster follows the scheduler's threads by their names, which the kernel
// knows, so that it costs the JVM nothing.
type Roster struct {
	process *Process
	// names has each thread's, once it has had the time to name itself.
	names   map[int]string
	listed  time.Time
	threads int
	young   bool
	tids    []int
}

// NewRoster returns a roster of p's carriers.
func (p *Process) NewRoster() *Roster { return &Roster{process: p} }

// A Clock has the time that a carrier has run, and waited for a CPU.
type Clock struct{ Ran, Waited time.Duration }

// Read fills clocks, by tid. It fails once the JVM has ended.
func (r *Roster) Read(clocks map[int]Clock) error {
	const often, seldom = 100 * time.Millisecond, 2 * time.Second
	k := r.process.kernel
	threads, _ := k.Threads()
	if age := time.Since(r.listed); age > seldom || (age > often && (r.young || threads != r.threads)) {
		r.listed, r.threads = time.Now(), threads
		r.list()
	}
	clear(clocks)
	for _, tid := range r.tids {
		if ran, waited := k.Clock(tid); ran > 0 {
			clocks[tid] = Clock{ran, waited}
		}
	}
	if !k.Alive() {
		return k.Check()
	}
	return nil
}

func (r *Roster) list() {
	const unsure = "?"
	before := r.names
	r.names, r.tids, r.young = make(map[int]string, len(before)), r.tids[:0], false
	for _, tid := range r.process.kernel.TIDs() {
		name, seen := before[tid]
		if !seen || name == unsure {
			name = r.process.kernel.ThreadName(tid)
		}
		// A new thread bears its creator's name at first.
		if r.names[tid] = name; !seen {
			r.names[tid], r.young = unsure, true
		}
		if threaddump.Pool(name) != "" {
			r.tids = append(r.tids, tid)
		}
	}
}

// IsCarrier reports whether a thread that Read gave is the scheduler's, and not another pool's.
func (r *Roster) IsCarrier(tid int) bool {
	name := r.names[tid]
	if threaddump.Pool(name) == "" {
		name = r.process.kernel.ThreadName(tid)
	}
	return r.process.isScheduler(name)
}
