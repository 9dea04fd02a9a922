// Package taskmark is the contract between package task, which leaves marks in
// a program's memory, and the readers of that memory, which may be in another
// process and of another release.
//
// A mark is a local variable in the frame that runs a task. A dump copies every
// stack anyway, so marks cost the program no allocation, registry or goroutine
// id, and a goroutine that a task starts does not inherit them.
package taskmark

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// Package is the prefix of the functions of package task.
const Package = "github.com/vtdiag/vtdiag/agent/task."

// HasMark reports whether the frame of this function holds a [Mark].
func HasMark(function string) bool {
	return function == Package+"(*task).run" || function == Package+"(*Limiter).wait"
}

// A Kind says what a mark stands for. The values also number the layout of
// [Mark]: if that changes, so must they.
type Kind uint64

// The kinds of mark.
const (
	Spawned Kind = 0x7674_0001 + iota // a task on a goroutine of its own
	Inline                            // a task on its caller's goroutine
	Group                             // likewise, and it owns a group
	Waiting                           // a wait for a slot of a limiter
)

// A Mark describes a task, or a wait, for as long as its frame is on the stack.
type Mark struct {
	// self is how a reader finds the mark: a word that holds its own address.
	// The runtime adjusts it when it moves the stack.
	self *Mark
	Kind Kind
	// Name is the task's, or for a wait the limiter's.
	Name, ParentName string
	// Seq and Parent are the numbers of the task and of the one that owns it.
	Seq, Parent uint64
	// Start is in nanoseconds since 1970.
	Start int64
	// Limiter numbers the limiter that is held or waited for, which has Limit slots.
	Limiter, Limit uint32
}

// Set makes m, which must be a local variable that is filled in, visible to readers.
//
//go:noinline
func (m *Mark) Set() {
	// Going through an integer hides the cycle, which would move m to the heap.
	// The stack cannot move in between, since this function makes no call.
	*(*uintptr)(unsafe.Pointer(&m.self)) = uintptr(unsafe.Pointer(m))
}

// Clear hides m again. Calling it also keeps m in its frame until then.
//
//go:noinline
func (m *Mark) Clear() { m.self = nil }

// A Remote is a Mark as a reader sees it, with its strings still in the program's memory.
type Remote struct {
	Kind             Kind
	Name, ParentName String
	Seq, Parent      uint64
	Start            int64
	Limiter, Limit   uint32
}

// A String is the header of a string in the program.
type String struct{ Addr, Size uint64 }

// Find returns the mark in a copy of the frame at addr of a 64-bit little-endian program.
func Find(frame []byte, addr uint64) (Remote, bool) {
	const size = 10 * 8
	for ; len(frame) >= size; frame, addr = frame[8:], addr+8 {
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(frame[8*i:]) }
		if kind := Kind(word(1)); word(0) == addr && kind >= Spawned && kind <= Waiting {
			return Remote{
				Kind: kind, Name: String{word(2), word(3)}, ParentName: String{word(4), word(5)},
				Seq: word(6), Parent: word(7), Start: int64(word(8)), Limiter: uint32(word(9)), Limit: uint32(word(9) >> 32),
			}, true
		}
	}
	return Remote{}, false
}

// A Beacon is a global variable that tells readers when it is worth reading
// every goroutine. They find it in the program's data by its signature.
type Beacon struct {
	Signature [2]uint64
	// Suspects counts the limiters whose holders may all be waiting on them.
	Suspects atomic.Int64
}

// The words of a beacon's signature, and the offset of its count.
const (
	Signature0     = 0x9f3b_61c4_7674_6469
	Signature1     = 0x2d58_e7a0_6167_0001
	SuspectsOffset = 16
)
