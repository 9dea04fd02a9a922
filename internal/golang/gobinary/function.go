package gobinary

import (
	"encoding/binary"
	"sort"
)

// Bits of runtime._func.flag.
const (
	flagTopFrame = 1 << 0 // the outermost frame of a stack
	flagSPWrite  = 1 << 1 // sets the stack pointer in a way that the tables do not describe
)

const (
	funcSize = 44 // of runtime._func, which its pcdata and funcdata offsets follow

	pcdataInlineIndex  = 2
	funcdataInlineTree = 3

	// maxValueSteps bounds the decoding of one pc-value table.
	maxValueSteps = 1 << 20
)

// A function is a runtime._func.
type function struct {
	module     *module
	addr       uint64
	entry, end uint64

	nameOffset                    uint32
	spTable, fileTable, lineTable uint32
	pcdataCount, unit             uint32
	id, flags, funcdataCount      uint8
}

// entry returns the address of function i, or for i == m.count that of the end of the text.
func (m *module) entry(i int) uint64 {
	return m.text + uint64(m.mem.uint32(m.index+uint64(i)*8))
}

func (m *module) function(i int) function {
	addr := m.funcs + uint64(m.mem.uint32(m.index+uint64(i)*8+4))
	raw := m.mem.bytes(addr, funcSize)
	return function{
		module: m, addr: addr, entry: m.entry(i), end: m.entry(i + 1),
		nameOffset: order.Uint32(raw[4:]),
		spTable:    order.Uint32(raw[16:]), fileTable: order.Uint32(raw[20:]), lineTable: order.Uint32(raw[24:]),
		pcdataCount: order.Uint32(raw[28:]), unit: order.Uint32(raw[32:]),
		id: raw[40], flags: raw[41], funcdataCount: raw[43],
	}
}

func (m *module) functionAt(pc uint64) (function, bool) {
	i := sort.Search(m.count, func(i int) bool { return m.entry(i+1) > pc })
	if i == m.count || pc < m.entry(i) {
		return function{}, false
	}
	return m.function(i), true
}

func (m *module) name(offset uint32) string { return m.mem.cString(m.names + uint64(offset)) }

// value returns what a pc-value table holds for pc, or -1. Such a table is a
// list of varint pairs: a change of the value, and the code that it covers.
func (f function) value(table uint32, pc uint64) int32 {
	if table == 0 {
		return -1
	}
	in := &byteStream{mem: f.module.mem, addr: f.module.values + uint64(table)}
	value, end := int32(-1), f.entry
	for step := range maxValueSteps {
		change, err := binary.ReadVarint(in)
		if err != nil || (change == 0 && step > 0) {
			break
		}
		length, err := binary.ReadUvarint(in)
		if err != nil {
			break
		}
		value, end = value+int32(change), end+length*instructionAlignment
		if pc < end {
			return value
		}
	}
	return -1
}

func (f function) fileLine(pc uint64) (file string, line int) {
	m := f.module
	index := f.value(f.fileTable, pc)
	if index < 0 {
		return "", 0
	}
	offset := m.mem.uint32(m.units + (uint64(f.unit)+uint64(index))*4)
	return m.mem.cString(m.files + uint64(offset)), int(max(f.value(f.lineTable, pc), 0))
}

// An inlinedCall is a runtime.inlinedCall.
type inlinedCall struct {
	id         uint8
	nameOffset uint32
	parentPC   uint64 // an instruction whose position is that of the call
}

// inlinedAt returns the innermost inlined call that pc is part of. funcdata is
// the base of the module's funcdata.
func (f function) inlinedAt(pc, funcdata uint64) (inlinedCall, bool) {
	const callSize, absent = 16, ^uint32(0)
	if f.pcdataCount <= pcdataInlineIndex || f.funcdataCount <= funcdataInlineTree {
		return inlinedCall{}, false
	}
	mem, offsets := f.module.mem, f.addr+funcSize
	tree := mem.uint32(offsets + (uint64(f.pcdataCount)+funcdataInlineTree)*4)
	index := f.value(mem.uint32(offsets+pcdataInlineIndex*4), pc)
	if tree == absent || index < 0 {
		return inlinedCall{}, false
	}
	raw := mem.bytes(funcdata+uint64(tree)+uint64(index)*callSize, callSize)
	return inlinedCall{
		id: raw[0], nameOffset: order.Uint32(raw[4:]), parentPC: f.entry + uint64(order.Uint32(raw[8:])),
	}, true
}
