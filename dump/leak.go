package dump

// A Leak says that a task's wait cannot end, since nothing that can still run reaches what it waits on.
type Leak struct {
	Certainty Certainty `json:"certainty"`
	// StackBytes is the memory that the task's stack takes.
	StackBytes int `json:"stack_bytes"`
	// InCycle says that the task holds a lock, and that a task which waits for this lock could have ended the wait.
	InCycle bool `json:"in_cycle,omitempty"`
}

// A Certainty says what a [Leak] rests on.
type Certainty string

// The certainties, from the highest down.
const (
	// Proven is said if nothing ran while the heap was read, or if the task waits on nothing, as on a nil channel.
	Proven Certainty = "proven"
	// Inferred is like Proven, given that a lock is released only by the task that was inferred to hold it.
	Inferred Certainty = "inferred"
	// Probable is said if the process ran meanwhile. Three passes then found no path to what the task waits on,
	// and no other object that points there.
	Probable Certainty = "probable"
)

// A LeakSearch says how far the search for leaks has got.
type LeakSearch struct {
	// Suspects counts the tasks that it was about. Without any, the heap is not read.
	Suspects int `json:"suspects"`
	// Passes counts how often the heap was marked, in whole or in part.
	Passes int `json:"passes,omitempty"`
	// Undecided counts the suspects that were shown neither to have leaked nor to be reachable. A note says why.
	Undecided int `json:"undecided,omitempty"`
}

// HasLeaked reports whether the task is known to be in a wait that cannot end.
func (t *Task) HasLeaked() bool { return t.Wait != nil && t.Wait.Leak != Leak{} }
