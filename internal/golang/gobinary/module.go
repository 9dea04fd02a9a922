package gobinary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
)

const (
	// pclntabMagic opens the function table of Go 1.20 and later.
	pclntabMagic = 0xfffffff1
	// maxSegment bounds the search for the moduledata in one segment.
	maxSegment = 1 << 30
	maxFuncs   = 1 << 24
	maxPlugins = 256
)

// The leading words of runtime.moduledata are the same in every release. The
// offsets of later fields come from its type descriptor.
const (
	wordHeader    = 0
	wordNames     = 1
	wordUnits     = 4
	wordFiles     = 7
	wordValues    = 10
	wordFuncs     = 13
	wordIndex     = 16
	wordIndexSize = 17
	wordText      = 22
	wordTextEnd   = 23
	wordData      = 24 // the initialised variables without pointers
	wordDataEnd   = 25
	wordTypes     = 37
)

// A module is a runtime.moduledata: the tables of the executable or of a plugin.
type module struct {
	mem  *memory
	addr uint64

	names, units, files, values, funcs, index uint64 // the tables' addresses
	count                                     int    // of functions
	text, textEnd, types                      uint64
}

// readModule reads the moduledata at addr, if there is one.
func readModule(mem *memory, addr uint64) (*module, bool) {
	words := mem.bytes(addr, (wordTypes+1)*wordSize)
	word := func(i int) uint64 { return order.Uint64(words[i*wordSize:]) }

	// runtime.pcHeader holds the magic, and the count of functions and the
	// offset of their names as its second and fifth words. The index has one
	// entry more, for the end of the text.
	header := word(wordHeader)
	count := mem.uint64(header + wordSize)
	if mem.uint32(header) != pclntabMagic || header+mem.uint64(header+4*wordSize) != word(wordNames) ||
		count > maxFuncs || count+1 != word(wordIndexSize) {
		return nil, false
	}
	return &module{
		mem: mem, addr: addr, count: int(count),
		names: word(wordNames), units: word(wordUnits), files: word(wordFiles),
		values: word(wordValues), funcs: word(wordFuncs), index: word(wordIndex),
		text: word(wordText), textEnd: word(wordTextEnd), types: word(wordTypes),
	}, true
}

type segment struct{ addr, size uint64 }

// writableSegments returns the initialised data of a program, the last segment
// first: the earlier one of a PIE holds only relocated constants.
func writableSegments(mem *memory, headers, count uint64) []segment {
	programs := make([]elf.Prog64, min(count, 256))
	if _, err := binary.Decode(mem.bytes(headers, binary.Size(programs)), order, programs); err != nil {
		return nil
	}
	// The first entry is PT_PHDR, the headers' own, or else the segment that
	// starts on their page. Either tells where a PIE was loaded.
	var segments []segment
	for _, p := range slices.Backward(programs) {
		if elf.ProgType(p.Type) == elf.PT_LOAD && elf.ProgFlag(p.Flags)&elf.PF_W != 0 {
			bias := (headers - programs[0].Vaddr) &^ (pageSize - 1)
			segments = append(segments, segment{bias + p.Vaddr, min(p.Filesz, maxSegment)})
		}
	}
	return segments
}

// findModule searches segments for the first moduledata. It starts with two
// pointers that are a header's size apart, which little else does.
func findModule(mem *memory, segments []segment) (*module, bool) {
	const minHeader, maxHeader = 72, 256
	buf := make([]byte, 64<<10)
	for _, s := range segments {
		end := s.addr + s.size
		for addr := (s.addr + wordSize - 1) &^ (wordSize - 1); addr < end && end-addr >= 2*wordSize; {
			chunk := buf[:min(end-addr, uint64(len(buf)))]
			if _, err := mem.mem.ReadAt(chunk, int64(addr)); err != nil {
				break
			}
			for ; len(chunk) >= 2*wordSize; addr, chunk = addr+wordSize, chunk[wordSize:] {
				first := order.Uint64(chunk)
				if gap := order.Uint64(chunk[wordSize:]) - first; gap < minHeader || gap > maxHeader || first < pageSize {
					continue
				}
				if mem.uint32(first) != pclntabMagic {
					continue
				}
				if m, ok := readModule(mem, addr); ok {
					return m, true
				}
			}
		}
	}
	return nil, false
}

// moduleOf returns the module that holds pc: the executable's or a plugin's.
func (b *Binary) moduleOf(pc uint64) (*module, bool) {
	m, ok := b.module, true
	for range maxPlugins {
		if !ok || (m.text <= pc && pc < m.textEnd) {
			return m, ok
		}
		m, ok = readModule(b.tables, b.live.uint64(m.addr+b.Layout.nextModule))
	}
	return nil, false
}

// FindData returns the address of a pattern among the program's small initialised
// variables that hold no pointers, or zero. The linker sorts variables by size, so
// embedded files come later, and are not read.
func (b *Binary) FindData(pattern []byte) uint64 {
	const smallVariables = 4 << 20
	start, end := b.live.uint64(b.module.addr+wordData*wordSize), b.live.uint64(b.module.addr+wordDataEnd*wordSize)
	end = min(end, start+smallVariables)
	buf := make([]byte, 64<<10)
	for addr := start; addr < end; addr += uint64(len(buf) - len(pattern)) {
		n, _ := b.live.mem.ReadAt(buf[:min(end-addr, uint64(len(buf)))], int64(addr))
		if i := bytes.Index(buf[:n], pattern); i >= 0 {
			return addr + uint64(i)
		}
		if n < len(buf) {
			break
		}
	}
	return 0
}
