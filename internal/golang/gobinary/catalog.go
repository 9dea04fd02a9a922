package gobinary

import (
	"reflect"
	"strings"
	"sync"
)

const (
	// typeUncommon is the size of an abi.StructType. That of a named struct is followed by an
	// abi.UncommonType, which begins with the package's path, and then by the fields.
	typeUncommon = 80
	uncommonSize = 16
	// maxTypeBytes bounds the search for descriptors.
	maxTypeBytes = 1 << 30
)

// A Catalog finds the struct types of a program's libraries by name, so that their values can be
// read with a [View]. It is safe for concurrent use.
type Catalog struct {
	live *memory
	// start and end bound the descriptors.
	start, end uint64

	mu      sync.Mutex
	module  *module // with a cache of its own
	structs map[string]uint64
	types   map[uint64]*valueType
}

// A valueType is a decoded type descriptor.
type valueType struct {
	addr, size uint64
	kind       reflect.Kind
	name       string
	elem       uint64 // of a pointer
	fields     []valueField
}

type valueField struct {
	name        string
	offset, typ uint64
}

// NewCatalog returns a catalog of b's types. It searches them when it is first used.
func (b *Binary) NewCatalog() *Catalog {
	module := *b.module
	module.mem = newCachedMemory(b.live.mem)
	end := min(b.live.uint64(module.addr+b.Layout.typesEnd), module.types+maxTypeBytes)
	return &Catalog{live: b.live, start: module.types, end: end, module: &module, types: map[uint64]*valueType{}}
}

// named returns the struct with a name such as "database/sql.DB", or nil. The linker leaves out
// the descriptor of a type that the program neither allocates nor puts in an interface.
func (c *Catalog) named(name string) *valueType {
	c.mu.Lock()
	if c.structs == nil {
		c.structs = c.findStructs()
	}
	addr, ok := c.structs[name]
	c.mu.Unlock()
	if !ok {
		return nil
	}
	return c.typeAt(addr)
}

// findStructs searches the program's descriptors for those of named structs. The runtime's own
// list of types is incomplete and differs by release. But such a descriptor is easy to tell, since
// it has a pointer to its fields, which are a fixed distance away.
func (c *Catalog) findStructs() map[string]uint64 {
	structs := map[string]uint64{}
	start, end := c.start, c.end
	buf := make([]byte, 256<<10)
	for at := start &^ (wordSize - 1); at < end; at += uint64(len(buf)) {
		n, _ := c.live.mem.ReadAt(buf[:min(end-at, uint64(len(buf)))], int64(at))
		for i := 0; i+wordSize <= n; i += wordSize {
			t := typeRef{c.module, at + uint64(i) - typeFields}
			if order.Uint64(buf[i:]) == t.addr+typeUncommon+uncommonSize && t.kind() == reflect.Struct {
				path := t.nameAt(start + uint64(c.module.mem.uint32(t.addr+typeUncommon)))
				_, name, _ := strings.Cut(t.name(), ".")
				structs[path+"."+name] = t.addr
			}
		}
		if n < len(buf) {
			break
		}
	}
	c.module.mem.forget()
	return structs
}

// isDescriptor reports whether addr is among the executable's type descriptors.
func (c *Catalog) isDescriptor(addr uint64) bool { return c.start <= addr && addr < c.end }

// typeAt decodes the descriptor at addr.
func (c *Catalog) typeAt(addr uint64) *valueType {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t, ok := c.types[addr]; ok {
		return t
	}
	ref, mem := typeRef{c.module, addr}, c.module.mem
	t := &valueType{addr: addr, size: ref.size(), kind: ref.kind(), name: ref.name()}
	switch t.kind {
	case reflect.Pointer:
		t.elem = mem.uint64(addr + typeElem)
	case reflect.Struct:
		fields := mem.uint64(addr + typeFields)
		for i := range min(mem.uint64(addr+typeFields+wordSize), maxFields) {
			at := fields + i*fieldSize
			t.fields = append(t.fields, valueField{
				name: ref.nameAt(mem.uint64(at)), typ: mem.uint64(at + wordSize), offset: mem.uint64(at + 2*wordSize),
			})
		}
	}
	if len(c.types) == maxFields {
		clear(c.types)
	}
	c.types[addr] = t
	return t
}
