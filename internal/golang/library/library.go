// Package library knows what goroutines wait for inside some well-known libraries.
//
// To the runtime, a goroutine that waits for a connection to a database, or for the answer of an HTTP
// server, is only in a select. This package names the pool or the server, and finds who holds a pool's slots.
//
//   - A [Rule] is picked by a goroutine's frames, and reads its [Wait] from their live pointers.
//   - A pool's counters are read by the names of their fields, from the program's own type descriptors.
//   - Each kind of pool has a file, which also says how its holders are told.
//
// A library that has changed gives no answer, and [Reader.Notes] says why. It never gives a wrong one.
package library

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const wordSize = 8

// A Stack is a copy of a goroutine's stack.
type Stack struct {
	// Frames runs from the innermost outwards, and Data is the memory from the SP of the first.
	Frames []gobinary.Frame
	Data   []byte
	// Sudog is the first of the runtime's records of the channels that the goroutine waits for, or zero.
	Sudog uint64
}

// word returns the word at addr, if that is within the copy.
func (s *Stack) word(addr uint64) (uint64, bool) {
	offset := addr - s.Frames[0].SP
	if offset >= uint64(len(s.Data)) || uint64(len(s.Data))-offset < wordSize {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.Data[offset:]), true
}

// from returns the copy from the SP of a frame on.
func (s *Stack) from(frame int) []byte {
	return s.Data[min(s.Frames[frame].SP-s.Frames[0].SP, uint64(len(s.Data))):]
}

// A Reader reads the libraries of one process. Use one for each goroutine.
type Reader struct {
	binary *gobinary.Binary
	view   *gobinary.View

	calls    map[uint64]*call // by pc
	codes    map[uint64]*code // by pc
	pointers []uint64
	// steps counts the machine code that was run on paper.
	steps int
}

// A call is what the program's tables say about the frames that are at one pc.
type call struct {
	function string
	pointers gobinary.FrameMap
	// barrenLooks counts the goroutines in a row in which the code after the call meets no semaphore.
	barrenLooks int
}

// NewReader returns a reader that sees the process through view.
func NewReader(program *gobinary.Binary, view *gobinary.View) *Reader {
	return &Reader{binary: program, view: view, calls: map[uint64]*call{}, codes: map[uint64]*code{}}
}

// Notes says what r could not examine.
func (r *Reader) Notes() (notes []string) {
	if err := r.view.Missing(); err != nil {
		notes = append(notes, fmt.Sprintf("The state of a library's pool or connection was not read: %v.", err))
	}
	if r.isExhausted() {
		notes = append(notes, "There was too much code to search for all the holders of semaphores.")
	}
	return notes
}

func (r *Reader) callOf(frame gobinary.Frame) *call {
	c := r.calls[frame.PC]
	if c == nil {
		c = &call{function: r.binary.Function(frame.PC), pointers: r.binary.FrameMap(frame.PC)}
		r.calls[frame.PC] = c
	}
	return c
}

// find returns the index of the innermost frame of a function, or -1.
func (r *Reader) find(s *Stack, function string) int {
	return slices.IndexFunc(s.Frames, func(f gobinary.Frame) bool { return r.callOf(f).function == function })
}

// receiver returns the receiver of a frame's method, or zero if the frame no longer needs it.
// Only a frame that is in a call has a map of its pointers.
func (r *Reader) receiver(s *Stack, frame int) uint64 {
	if frame < 0 || s.Frames[frame].Exact {
		return 0
	}
	return r.callOf(s.Frames[frame]).pointers.FirstArgument(s.from(frame))
}

// live returns the pointers that a frame will still use. They are valid until the next call.
func (r *Reader) live(s *Stack, frame int) []uint64 {
	if frame < 0 || s.Frames[frame].Exact {
		return nil
	}
	f := s.Frames[frame]
	r.pointers = r.callOf(f).pointers.AppendLive(r.pointers[:0], s.from(frame), f.SP)
	return r.pointers
}
