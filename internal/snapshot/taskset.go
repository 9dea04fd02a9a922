package snapshot

import (
	"math/bits"
	"math/rand/v2"
)

// A taskSet is a subset of the tasks that have marks in one look.
//
// Sorting a million marks, or a map of them, would cost more than the look itself. This is a hash table of their
// places in the list, in which neighbouring ids get neighbouring slots, since they are mostly listed together.
type taskSet struct {
	marks []Mark
	// isMember has an element for each mark.
	isMember []bool
	// slots has one more than the index of a mark, or zero. Its length is a power of two.
	slots []uint32
	// multiplier is random, so that no target can choose ids that collide.
	multiplier uint64
	shift      int
	// next follows the mark that was found last. Tasks are mostly asked for in their order, which spares a look-up.
	next int
}

// neighbours is the number of consecutive ids whose slots are side by side. They fill a line of the CPU's cache.
const neighbours = 16

// unchangedTasks returns the tasks that have one mark in both lists.
func unchangedTasks(earlier, later []Mark) *taskSet {
	sizeBits := bits.Len(uint(len(later) + len(later)/2 + neighbours))
	s := &taskSet{
		marks: later, isMember: make([]bool, len(later)), slots: make([]uint32, 1<<sizeBits),
		multiplier: rand.Uint64() | 1, shift: 64 - sizeBits,
	}
	for i := range later {
		*s.slotOf(later[i].Task) = uint32(i + 1)
	}
	for _, mark := range earlier {
		if i := s.indexOf(mark.Task); i >= 0 {
			s.isMember[i] = later[i].Wait == mark.Wait
		}
	}
	return s
}

// indexOf returns the index of a task's mark, or -1.
func (s *taskSet) indexOf(task uint64) int {
	i := s.next
	if i >= len(s.marks) || s.marks[i].Task != task {
		i = int(*s.slotOf(task)) - 1
	}
	if i >= 0 {
		s.next = i + 1
	}
	return i
}

// slotOf returns the slot that has the task's mark, or the empty one in which that belongs.
func (s *taskSet) slotOf(task uint64) *uint32 {
	high, low := bits.Mul64(task/neighbours^s.multiplier, s.multiplier)
	i := (high^low)*s.multiplier>>s.shift&^(neighbours-1) | task%neighbours
	// The step leads out of the run that is in the way. It is odd, and so reaches every slot.
	for s.slots[i] != 0 && s.marks[s.slots[i]-1].Task != task {
		i = (i + neighbours + 1) & uint64(len(s.slots)-1)
	}
	return &s.slots[i]
}

func (s *taskSet) has(task uint64) bool {
	i := s.indexOf(task)
	return i >= 0 && s.isMember[i]
}
