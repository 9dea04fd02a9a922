package gobinary

import (
	"cmp"
	"slices"
)

// A StackScanner finds the live pointers of whole stacks, as the collector's scanstack does. Where a
// [FrameMap] alone may miss one, it misses none. Use one for each goroutine.
type StackScanner struct {
	binary *Binary
	// maps has nil for a call whose tables do not tell all.
	maps    map[uint64]*FrameMap
	objects []Extent
}

// NewStackScanner returns a StackScanner for b's stacks.
func (b *Binary) NewStackScanner() *StackScanner {
	return &StackScanner{binary: b, maps: map[uint64]*FrameMap{}}
}

// AppendLive appends the live pointers of a stack, and other words of its live stack objects. pointers has what
// leads into the stack from outside. frames are all its frames, and data is a copy from the SP of the first.
//
// It reports false if the tables do not describe a frame, such as one that was interrupted.
// Any word of the stack may then be a live pointer.
func (s *StackScanner) AppendLive(pointers []uint64, frames []Frame, data []byte) ([]uint64, bool) {
	base := frames[0].SP
	s.objects = s.objects[:0]
	for _, frame := range frames[:len(frames)-1] { // The last is runtime.goexit, which has no variables.
		m := s.mapAt(frame.PC)
		if m == nil || frame.Exact {
			return pointers, false
		}
		start := frame.SP - base
		for _, slot := range m.slots {
			pointers = append(pointers, wordAt(data, start+slot))
		}
		for _, object := range m.objects {
			s.objects = append(s.objects, Extent{start + object.Start, start + object.End})
		}
		if len(pointers)+len(s.objects) > len(data) {
			return pointers, false // The tables are corrupt.
		}
	}

	// A pointer opens the object that it leads into, which may be in an outer frame. The extents end with their
	// last pointers, so one that leads past an extent may still be for that object.
	slices.SortFunc(s.objects, func(a, b Extent) int { return cmp.Compare(a.Start, b.Start) })
	startsAfter := func(o Extent, offset uint64) int { return cmp.Compare(o.Start, offset+1) }
	for i := 0; i < len(pointers); i++ {
		offset := pointers[i] - base
		if offset >= uint64(len(data)) {
			continue
		}
		after, _ := slices.BinarySearchFunc(s.objects, offset, startsAfter)
		if after == 0 {
			continue
		}
		object := &s.objects[after-1]
		for at := object.Start; at < min(object.End, uint64(len(data))); at += wordSize {
			pointers = append(pointers, wordAt(data, at))
		}
		object.End = object.Start
		if len(pointers) > len(data) {
			return pointers, false
		}
	}
	return pointers, true
}

func (s *StackScanner) mapAt(pc uint64) *FrameMap {
	m, ok := s.maps[pc]
	if ok {
		return m
	}
	if s.binary.describesFrame(pc) {
		m = new(s.binary.FrameMap(pc))
	}
	if len(s.maps) == maxLocations {
		clear(s.maps)
	}
	s.maps[pc] = m
	return m
}

// describesFrame reports whether [Binary.FrameMap] has every pointer of the call at pc. It has not for
// the stubs of package reflect, whose arguments vary, for most assembly, or for a frame beyond its bounds.
func (b *Binary) describesFrame(pc uint64) bool {
	const argsSizeField = 8 // of runtime._func
	b.mu.Lock()
	defer b.mu.Unlock()
	m, ok := b.moduleOf(pc)
	if !ok {
		return false
	}
	f, ok := m.functionAt(pc)
	if !ok || f.pcdataCount <= pcdataStackMapIndex {
		return false
	}
	// A size that varies is negative, and so is too large here.
	argsSize, frameSize := m.mem.uint32(f.addr+argsSizeField), uint32(f.value(f.spTable, pc))
	base := b.tables.uint64(m.addr + b.Layout.funcdata)
	return frameSize >= wordSize && max(argsSize, frameSize) <= maxFrameWords*wordSize &&
		f.funcdataAt(base, funcdataLocalsMaps) != 0 && f.funcdataAt(base, funcdataArgsMaps) != 0 &&
		m.mem.uint64(f.funcdataAt(base, funcdataStackObjects)) <= maxStackObjects
}
