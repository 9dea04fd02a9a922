//go:build linux

package proc

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Library is a shared library that a process has loaded.
type Library struct {
	process *Process
	// base is the address of its ELF header, from which the values of its symbols count.
	base uint64
	mappedFile
}

// Libraries returns those of the named libraries, such as "libjvm.so", that the process has loaded.
func (p *Process) Libraries(names ...string) (map[string]Library, error) {
	maps, err := p.OpenFile("maps")
	if err != nil {
		return nil, p.explain(err)
	}
	defer maps.Close()
	found := map[string]Library{}
	lines := bufio.NewScanner(maps)
	lines.Buffer(make([]byte, 64<<10), 64<<10)
	for len(found) < len(names) && lines.Scan() {
		start := bytes.IndexByte(lines.Bytes(), '/')
		if start < 0 {
			continue
		}
		library := Library{process: p, path: strings.TrimSuffix(string(lines.Bytes()[start:]), " (deleted)")}
		name := path.Base(library.path)
		if _, known := found[name]; known || !slices.Contains(names, name) {
			continue
		}
		var end, offset uint64
		var permissions string
		var major, minor uint32
		_, err := fmt.Sscanf(lines.Text(), "%x-%x %s %x %x:%x %d",
			&library.base, &end, &permissions, &offset, &major, &minor, &library.inode)
		if err == nil && offset == 0 {
			library.device = unix.Mkdev(major, minor)
			found[name] = library
		}
	}
	if err := lines.Err(); err != nil {
		return nil, p.explain(err)
	}
	for _, library := range found {
		fsType, err := p.deviceType(library.device)
		if err != nil {
			return nil, p.explain(err)
		}
		if isRemote(fsType) {
			p.isRemote.Store(true)
		}
	}
	return found, nil
}

// Local returns the address of a symbol that l does not export, or zero. That takes
// the library's file, with its symbol table.
func (l Library) Local(name string) uint64 {
	var symbols []elf.Symbol
	if l.process.readMapped(l.mappedFile, func(file *os.File) { symbols, _ = elfSymbols(file) }) != nil {
		return 0
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 {
		return 0
	}
	return l.base + symbols[i].Value
}
