package snapshot

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/vtdiag/vtdiag/events"
)

// entryOverhead is about what an entry of [Stacks] takes besides its key, in bytes.
const entryOverhead = 128

// Stacks interns stacks: it keeps one T for each distinct stack. T is what a reader makes of a
// stack, and the key is the form in which the reader first has it, such as text or return addresses.
//
// The zero value is empty and has no bound. Stacks is not safe for concurrent use.
type Stacks[T any] struct {
	// MaxBytes bounds the size of the keys, and with it that of the stacks. A new entry that finds
	// the bound passed makes Stacks forget all others, so a key may give a new, equal T later on.
	// Zero means no bound.
	MaxBytes int

	byKey      map[string]T
	bytes      int
	totalBytes int
}

// Intern returns the value for key. If there is none it calls build with a copy of key, which build
// may keep, and remembers the result. It does not allocate for a key that is known.
func (s *Stacks[T]) Intern(key []byte, build func(key string) T) T {
	value, ok := s.Find(key)
	if !ok {
		own := string(key)
		value = build(own)
		s.Add(own, value)
	}
	return value
}

// Find returns the value for key. With [Stacks.Add], it is for a reader that can fail to build a value.
func (s *Stacks[T]) Find(key []byte) (value T, ok bool) {
	value, ok = s.byKey[string(key)]
	return value, ok
}

// Add remembers the value for a key that [Stacks.Find] did not find.
func (s *Stacks[T]) Add(key string, value T) {
	s.Trim()
	if s.byKey == nil {
		s.byKey = map[string]T{}
	}
	s.byKey[key] = value
	s.bytes += len(key) + entryOverhead
	s.totalBytes += len(key) + entryOverhead
}

// Trim forgets all entries if they have passed MaxBytes. Call it after lowering that.
func (s *Stacks[T]) Trim() {
	if s.MaxBytes > 0 && s.bytes > s.MaxBytes {
		s.byKey, s.bytes = nil, 0
	}
}

// TotalBytes returns the size of all entries that were ever added, the forgotten ones too.
// A reader whose dump keeps every stack uses it to refuse an input that is too large.
func (s *Stacks[T]) TotalBytes() int { return s.totalBytes }

var frameSeed = maphash.MakeSeed()

// AppendFrames appends to key eight bytes for each frame, for a reader that interns stacks which it
// has already decoded. They are a hash whose seed is random, so no target can make two frames collide.
func AppendFrames(key []byte, stack events.Stack) []byte {
	for _, frame := range stack {
		key = binary.LittleEndian.AppendUint64(key, maphash.Comparable(frameSeed, frame))
	}
	return key
}
