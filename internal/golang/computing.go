//go:build linux

package golang

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// minComputing is how many tasks must be in C before a review asks what they do. No rule minds fewer.
const minComputing = 10

// computingInC returns the tasks that compute in C. They are no pins, so the watch never inspects
// them, but each holds a thread. They are looked for as often as the budget allows.
func (s *source) computingInC() []dump.Task {
	var inC []*slot
	for i := range s.slots {
		if slot := &s.slots[i]; slot.g.status == statusSyscall && slot.m.call.cgoCalls > 0 {
			inC = append(inC, slot)
		}
	}
	if len(inC) < minComputing {
		s.computing = nil
		return nil
	}
	s.computingSearches.Run(func() { s.computing = s.findComputing(inC) })
	return slices.Clone(s.computing)
}

// findComputing returns those of the slots' tasks that compute in C. The next poll reports a failure.
func (s *source) findComputing(slots []*slot) []dump.Task {
	var carriers []*carrier
	for _, slot := range slots {
		if s.binary.Function(slot.g.pc) != "runtime.cgocall" {
			continue
		}
		if thread, err := s.kernel.Thread(s.kernel.Translate(slot.m.tid)); err == nil && !thread.OffCPU {
			carriers = append(carriers, &carrier{m: slot.m})
		}
	}
	var tasks []dump.Task
	blockers := s.kernel.Blockers()
	for chunk := range slices.Chunk(carriers, carrierChunk) {
		s.observe(chunk, blockers)
		for _, c := range chunk {
			if c.settled && c.g.alive() && c.computesInC() {
				tasks = append(tasks, s.task(c))
			}
		}
	}
	return tasks
}

// addCores sets the number of cores in d, if one of its tasks computes in C.
func (p *Process) addCores(d *dump.Dump) {
	if slices.ContainsFunc(d.Tasks, func(task dump.Task) bool { return task.State == dump.RunningInC }) {
		d.Summary.Cores = p.kernel.Cores()
	}
}
