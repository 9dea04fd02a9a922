package gobinary

// Which pointers a frame still uses.
//
// A frame is full of words that once were pointers. The collector tells them from the live ones with
// tables that the compiler writes for each call, and this file reads those, as runtime/stkframe.go does:
//
//   - two bitmaps, with a bit for each word of the locals and of the arguments;
//   - a list of stack objects, which are variables whose address is taken, such as a deferred
//     closure. One is live only if a live pointer leads to it.

import "slices"

const (
	pcdataStackMapIndex  = 1
	funcdataArgsMaps     = 0
	funcdataLocalsMaps   = 1
	funcdataStackObjects = 2

	// maxFrameWords and maxStackObjects bound what is read of a frame's tables.
	maxFrameWords   = 1 << 16
	maxStackObjects = 1 << 10
)

// A FrameMap says where the pointers of a frame are during one call. Its offsets count from the
// frame's stack pointer.
type FrameMap struct {
	slots   []uint64
	objects []Extent // the parts of them that may hold pointers
	args    uint64
}

// FrameMap returns the map of the frame that is in the call at pc. It is not valid for a frame
// that was interrupted.
func (b *Binary) FrameMap(pc uint64) FrameMap {
	b.mu.Lock()
	defer b.mu.Unlock()
	m, ok := b.moduleOf(pc)
	if !ok {
		return FrameMap{}
	}
	f, ok := m.functionAt(pc)
	if !ok || f.pcdataCount <= pcdataStackMapIndex {
		return FrameMap{}
	}
	size := f.value(f.spTable, pc)
	if size < wordSize {
		return FrameMap{}
	}
	// The locals end below the saved frame pointer. The arguments begin after a return address, which
	// is this call's on amd64, and the caller's on arm64.
	localsEnd := uint64(size) - wordSize
	frame := FrameMap{args: uint64(size) + wordSize}

	base := b.tables.uint64(m.addr + b.Layout.funcdata)
	index := max(f.value(m.mem.uint32(f.addr+funcSize+pcdataStackMapIndex*4), pc), 0)
	live, words := m.stackMap(f.funcdataAt(base, funcdataLocalsMaps), index)
	for _, word := range live {
		frame.slots = append(frame.slots, localsEnd-(words-word)*wordSize)
	}
	live, _ = m.stackMap(f.funcdataAt(base, funcdataArgsMaps), index)
	for _, word := range live {
		frame.slots = append(frame.slots, frame.args+word*wordSize)
	}

	// The list is a count, and for each object a runtime.stackObjectRecord of four 32-bit words.
	list := f.funcdataAt(base, funcdataStackObjects)
	for i := range min(m.mem.uint64(list), maxStackObjects) {
		record := m.mem.bytes(list+wordSize+16*i, 16)
		offset, pointerBytes := int32(order.Uint32(record)), int32(order.Uint32(record[8:]))
		start := frame.args + uint64(offset)
		if offset < 0 {
			start = localsEnd + uint64(offset)
		}
		// Before Go 1.24, the length is negated for a very large object.
		frame.objects = append(frame.objects, Extent{start, start + uint64(max(pointerBytes, -pointerBytes))})
	}
	return frame
}

// funcdataAt returns the address of one of f's tables, or zero. base is that of its module's funcdata.
func (f function) funcdataAt(base uint64, table uint8) uint64 {
	if table >= f.funcdataCount {
		return 0
	}
	offset := f.module.mem.uint32(f.addr + funcSize + (uint64(f.pcdataCount)+uint64(table))*4)
	if offset == ^uint32(0) {
		return 0
	}
	return base + uint64(offset)
}

// stackMap returns the bits that are set in one bitmap of the runtime.stackmap at addr, and its length.
func (m *module) stackMap(addr uint64, index int32) (set []uint64, length uint64) {
	count, length := m.mem.uint32(addr), uint64(m.mem.uint32(addr+4))
	if addr == 0 || uint32(index) >= count || length == 0 || length > maxFrameWords {
		return nil, 0
	}
	size := (length + 7) / 8
	bitmap := m.mem.bytes(addr+8+uint64(index)*size, int(size))
	for bit := range length {
		if bitmap[bit/8]>>(bit%8)&1 != 0 {
			set = append(set, bit)
		}
	}
	return set, length
}

// FirstArgument returns the receiver or first argument, if it is a live pointer, or else zero.
// stack is a copy of the stack from the frame on.
func (m *FrameMap) FirstArgument(stack []byte) uint64 {
	if !slices.Contains(m.slots, m.args) {
		return 0
	}
	return wordAt(stack, m.args)
}

// AppendLive appends the frame's live pointers that lead out of its stack objects, and other words
// of those objects. stack is a copy of the stack from sp, the frame's stack pointer.
func (m *FrameMap) AppendLive(pointers []uint64, stack []byte, sp uint64) []uint64 {
	first := len(pointers)
	for _, slot := range m.slots {
		pointers = append(pointers, wordAt(stack, slot))
	}
	var opened []int
	for i := first; i < len(pointers) && len(pointers)-first < maxFrameWords; i++ {
		offset := pointers[i] - sp
		object := slices.IndexFunc(m.objects, func(o Extent) bool { return o.Start <= offset && offset < o.End })
		if object < 0 || slices.Contains(opened, object) {
			continue
		}
		opened = append(opened, object)
		for at := m.objects[object].Start; at < min(m.objects[object].End, uint64(len(stack))); at += wordSize {
			pointers = append(pointers, wordAt(stack, at))
		}
	}
	kept := slices.DeleteFunc(pointers[first:], func(p uint64) bool { return p < pageSize })
	return pointers[:first+len(kept)]
}

// wordAt returns the word at an offset in data, or zero if that is outside it.
func wordAt(data []byte, offset uint64) uint64 {
	if offset > uint64(len(data)) || uint64(len(data))-offset < wordSize {
		return 0
	}
	return order.Uint64(data[offset:])
}
