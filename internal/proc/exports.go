//go:build linux

package proc

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

// Exports are the symbols that a loaded library offers to others. They are read from
// memory, as the loader does, so the file may have been replaced by an upgrade.
type Exports struct {
	Library
	symbols, names uint64
	// buckets and chains are the two arrays of the GNU hash table.
	buckets, chains uint64
	header          gnuHashHeader
}

type gnuHashHeader struct {
	Buckets uint32
	// FirstSymbol is the index of the first symbol in the table. Those before it are imports.
	FirstSymbol uint32
	BloomWords  uint32
	BloomShift  uint32
}

// Exports finds l's table of exported symbols.
func (l Library) Exports() (*Exports, error) {
	dynamic, err := l.dynamicSection()
	if err != nil {
		return nil, fmt.Errorf("reading the headers of %s: %w", l.path, err)
	}
	e := &Exports{Library: l, symbols: dynamic[elf.DT_SYMTAB], names: dynamic[elf.DT_STRTAB]}
	table := dynamic[elf.DT_GNU_HASH]
	e.header, err = readValue[gnuHashHeader](l.process, table)
	if err != nil || e.header.Buckets == 0 {
		return nil, fmt.Errorf("%s has no GNU hash table of its symbols", l.path)
	}
	e.buckets = table + uint64(binary.Size(e.header)) + 8*uint64(e.header.BloomWords)
	e.chains = e.buckets + 4*uint64(e.header.Buckets)
	return e, nil
}

// dynamicSection returns the entries of l's dynamic section, each taken for an address.
func (l Library) dynamicSection() (map[elf.DynTag]uint64, error) {
	const maxEntries = 256
	header, err := readValue[elf.Header64](l.process, l.base)
	if err != nil {
		return nil, err
	}
	programs := make([]elf.Prog64, header.Phnum)
	if err := binary.Read(l.process.from(l.base+header.Phoff), binary.NativeEndian, programs); err != nil {
		return nil, err
	}
	for _, program := range programs {
		if elf.ProgType(program.Type) != elf.PT_DYNAMIC {
			continue
		}
		entries := make([]elf.Dyn64, min(program.Memsz/uint64(binary.Size(elf.Dyn64{})), maxEntries))
		err := binary.Read(l.process.from(l.base+program.Vaddr), binary.NativeEndian, entries)
		addresses := map[elf.DynTag]uint64{}
		for _, entry := range entries {
			// The loader of glibc turns the offsets into addresses, and that of musl does not.
			if entry.Val < l.base {
				entry.Val += l.base
			}
			addresses[elf.DynTag(entry.Tag)] = entry.Val
		}
		return addresses, err
	}
	return nil, errors.New("it has no dynamic section")
}

// Lookup returns the address of a symbol, or zero.
func (e *Exports) Lookup(name string) uint64 {
	const maxChain = 1024
	hash := uint32(5381) // This is the hash function of the GNU format.
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	first, err := readValue[uint32](e.process, e.buckets+4*uint64(hash%e.header.Buckets))
	if err != nil || first < e.header.FirstSymbol {
		return 0
	}
	// A chain has the hash of each symbol in the bucket, with the lowest bit set in the last.
	for index := uint64(first); index < uint64(first)+maxChain; index++ {
		link, err := readValue[uint32](e.process, e.chains+4*(index-uint64(e.header.FirstSymbol)))
		if link|1 == hash|1 {
			symbol, _ := readValue[elf.Sym64](e.process, e.symbols+index*elf.Sym64Size) // A failed read matches no name.
			if e.isNamed(symbol, name) {
				return e.base + symbol.Value
			}
		}
		if err != nil || link&1 != 0 {
			break
		}
	}
	return 0
}

func (e *Exports) isNamed(symbol elf.Sym64, name string) bool {
	text := make([]byte, len(name)+1)
	_, err := e.process.ReadAt(text, int64(e.names+uint64(symbol.Name)))
	return err == nil && string(text) == name+"\x00"
}

func readValue[T uint32 | gnuHashHeader | elf.Header64 | elf.Sym64](p *Process, addr uint64) (value T, err error) {
	err = binary.Read(p.from(addr), binary.NativeEndian, &value)
	return value, err
}
