//go:build linux

package proc

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Library is a shared library that a process has loaded.
type Library struct {
	process *Process
	// base is the address of its ELF header, from which the values of its symbols count.
	base  uint64
	path  string
	inode uint64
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
		var permissions, device string
		_, err := fmt.Sscanf(lines.Text(), "%x-%x %s %x %s %d",
			&library.base, &end, &permissions, &offset, &device, &library.inode)
		if err == nil && offset == 0 {
			found[name] = library
		}
	}
	if err := lines.Err(); err != nil {
		return nil, p.explain(err)
	}
	return found, nil
}

// Local returns the address of a symbol that l does not export, or zero. That takes
// the library's file, with its symbol table.
func (l Library) Local(name string) uint64 {
	file := l.process.openMapped(l.path, l.inode)
	if file == nil {
		return 0
	}
	defer file.Close()
	symbols, _ := elfSymbols(file)
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 {
		return 0
	}
	return l.base + symbols[i].Value
}
