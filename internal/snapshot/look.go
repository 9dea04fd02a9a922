package snapshot

import "github.com/vtdiag/vtdiag/dump"

// A Look is a dump of every task, with what it takes to tell later which of them have not moved.
type Look struct {
	*dump.Dump
	// Marks has an element for each task that waits or is pinned, in any order.
	Marks []Mark
}

// A Mark stands for one wait of one task.
type Mark struct {
	Task uint64
	// Wait is equal in two looks only if the task has stayed in one wait, as far as its reader can tell.
	Wait uint64
}
