//go:build linux

package proc

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

const (
	// maxSymbolBytes bounds the symbol and string tables that are read of one file.
	maxSymbolBytes = 256 << 20
	maxCachedPCs   = 1 << 16
)

// A Symbol is a place in native code.
type Symbol struct {
	// Name is the function's, or for one that has no symbol the offset in the
	// file, such as "0x85f16".
	Name string
	// Library is the base name of the file.
	Library string
}

// String returns, for example, "clock_nanosleep (libc.so.6)".
func (s Symbol) String() string { return s.Name + " (" + s.Library + ")" }

// CallOf returns the C function that t is in, or else its system call, or "".
func (p *Process) CallOf(t Thread, inC bool) string {
	call := lookupSyscall(t.Syscall).name
	if !inC {
		return call
	}
	symbol, ok := p.Symbol(t.PC)
	switch {
	case ok && !strings.HasPrefix(symbol.Name, "0x"):
		return symbol.Name
	case ok && call == "":
		return "[" + symbol.Library + "]"
	default:
		return call
	}
}

// DescribeNative returns, for example, " in recv (libc.so.6): recvfrom tcp …" for a
// thread that is blocked in native code, in the system call that syscall describes.
func (p *Process) DescribeNative(t Thread, syscall string) (text string) {
	symbol, ok := p.Symbol(t.PC)
	if ok {
		text = " in " + symbol.String()
	}
	if syscall != "" && syscall != symbol.Name {
		text += ": " + syscall
	}
	return text
}

type symbolCache struct {
	mu       sync.Mutex
	byPC     map[uint64]Symbol
	mappings []*procfs.ProcMap        // the executable ones
	tables   map[string][]symbolRange // by path
}

// A symbolRange is a function, placed by its offsets in the file.
type symbolRange struct {
	start, end uint64
	name       string
}

// Symbol returns the native function that holds pc, if pc is in executable memory.
func (p *Process) Symbol(pc uint64) (Symbol, bool) {
	c := &p.symbols
	c.mu.Lock()
	defer c.mu.Unlock()
	if symbol, ok := c.byPC[pc]; ok {
		return symbol, symbol.Name != ""
	}
	if len(c.byPC) == 0 || len(c.byPC) >= maxCachedPCs {
		c.byPC, c.tables = map[uint64]Symbol{}, map[string][]symbolRange{}
	}

	holds := func(m *procfs.ProcMap) bool { return uint64(m.StartAddr) <= pc && pc < uint64(m.EndAddr) }
	if !slices.ContainsFunc(c.mappings, holds) {
		all, err := p.proc.ProcMaps()
		if isShortage(err) {
			return Symbol{}, false // That may pass, so it is not cached.
		}
		c.mappings = slices.Clone(slices.DeleteFunc(all, func(m *procfs.ProcMap) bool { return !m.Perms.Execute }))
	}
	i := slices.IndexFunc(c.mappings, holds)
	if i < 0 {
		c.byPC[pc] = Symbol{}
		return Symbol{}, false
	}
	m := c.mappings[i]
	table, ok := c.tables[m.Pathname]
	if !ok {
		var err error
		if table, err = p.readSymbols(m); err != nil {
			return Symbol{}, false // Likewise.
		}
		c.tables[m.Pathname] = table
	}

	offset := pc - uint64(m.StartAddr) + uint64(m.Offset)
	symbol := Symbol{Name: fmt.Sprintf("%#x", offset), Library: path.Base(cmp.Or(m.Pathname, "anonymous"))}
	next := sort.Search(len(table), func(i int) bool { return table[i].start > offset })
	if next > 0 && offset < table[next-1].end {
		symbol.Name = table[next-1].name
	}
	c.byPC[pc] = symbol
	return symbol, true
}

func (p *Process) readSymbols(m *procfs.ProcMap) ([]symbolRange, error) {
	var table []symbolRange
	err := p.readMapped(mappedFile{m.Pathname, m.Dev, m.Inode}, func(file *os.File) { table = parseSymbols(file) })
	if err != nil {
		return nil, err
	}
	return table, nil
}

// elfSymbols returns the symbols and sections of an ELF file, or none if it is corrupt.
func elfSymbols(r io.ReaderAt) (symbols []elf.Symbol, sections []*elf.Section) {
	defer func() {
		if recover() != nil { // Package elf is not hardened against hostile files.
			symbols, sections = nil, nil
		}
	}()
	file, err := elf.NewFile(r)
	if err != nil || slices.ContainsFunc(file.Sections, isOversizedTable) {
		return nil, nil
	}
	symbols, err = file.Symbols()
	if err != nil {
		symbols, _ = file.DynamicSymbols()
	}
	return symbols, file.Sections
}

func isOversizedTable(s *elf.Section) bool {
	isTable := s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_DYNSYM || s.Type == elf.SHT_STRTAB
	return isTable && s.Size > maxSymbolBytes
}

// parseSymbols returns the functions of an ELF file in order, or none if it is corrupt.
func parseSymbols(r io.ReaderAt) (table []symbolRange) {
	symbols, sections := elfSymbols(r)
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && int(s.Section) < len(sections) {
			section := sections[s.Section]
			start := s.Value - section.Addr + section.Offset
			table = append(table, symbolRange{start, start + s.Size, s.Name})
		}
	}
	// Of the aliases of one function, keep the public name: "read", not "__read".
	slices.SortFunc(table, func(a, b symbolRange) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(len(a.name), len(b.name)), strings.Compare(a.name, b.name))
	})
	return slices.CompactFunc(table, func(a, b symbolRange) bool { return a.start == b.start })
}
