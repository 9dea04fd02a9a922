package owners

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// A Role is what a goroutine does at a lock.
type Role uint32

// The roles. A writer of an RWMutex holds the Mutex that it begins with, also while it waits for the readers.
const (
	HoldsMutex Role = 1 + iota
	HoldsRead
	AwaitsMutex
	AwaitsWriter
	AwaitsReaders
)

// An entry is the runtime's ownerEntry, in testdata/owners.go.
type entry struct {
	Role  Role
	_     uint32
	Lock  uint64
	Task  uint64
	Calls [4]uint64
}

// A Table is the place of the record in a program that was built with [Overlay], and is not position-independent.
type Table struct{ entries, last int64 }

// Find locates the table by the symbols of an executable.
func Find(executable string) (Table, error) {
	file, err := elf.Open(executable)
	if err != nil {
		return Table{}, err
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		return Table{}, fmt.Errorf("%s: %w", executable, err)
	}
	var t Table
	for _, symbol := range symbols {
		switch symbol.Name {
		case "runtime.ownerEntries":
			t.entries = int64(symbol.Value)
		case "runtime.ownerLast":
			t.last = int64(symbol.Value)
		}
	}
	if t.entries == 0 || t.last == 0 {
		return Table{}, fmt.Errorf("%s does not record the owners of its locks", executable)
	}
	return t, nil
}

// Read returns the record in a process's memory. It is of one moment only if no lock is in use meanwhile.
func (t Table) Read(memory io.ReaderAt) (Record, error) {
	at := func(addr int64) io.Reader { return io.NewSectionReader(memory, addr, math.MaxInt32) }
	var last uint32
	if err := binary.Read(at(t.last), binary.NativeEndian, &last); err != nil {
		return Record{}, fmt.Errorf("read the owners: %w", err)
	}
	entries := make([]entry, last+1)
	if err := binary.Read(at(t.entries), binary.NativeEndian, entries); err != nil {
		return Record{}, fmt.Errorf("read the owners: %w", err)
	}

	r := Record{Waits: map[uint64]Access{}, Holds: map[Access][]Hold{}}
	for _, e := range entries {
		switch e.Role {
		case HoldsMutex, HoldsRead:
			access := Access{e.Lock, e.Role}
			r.Holds[access] = append(r.Holds[access], Hold{e.Task, e.Calls})
		case AwaitsMutex, AwaitsWriter:
			r.Waits[e.Task] = Access{e.Lock, HoldsMutex}
		case AwaitsReaders:
			r.Waits[e.Task] = Access{e.Lock, HoldsRead}
		}
	}
	return r, nil
}
