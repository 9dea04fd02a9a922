package gobinary

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
)

// Offsets in the descriptors of internal/abi: Type, and the PtrType, SliceType
// and StructType that extend it.
const (
	typeFlags  = 20
	typeKind   = 23
	typeName   = 40
	typeElem   = 48
	typeFields = 56
	fieldSize  = 24
	kindMask   = 1<<5 - 1
	// flagExtraStar says that the star in front of the stored name is no part of it.
	flagExtraStar = 1 << 1

	maxFields     = 1024
	maxStructSize = 64 << 10
)

// A typeRef is the address of a type descriptor.
type typeRef struct {
	module *module
	addr   uint64
}

type field struct {
	offset uint64
	typ    typeRef
}

func (t typeRef) size() uint64 { return t.module.mem.uint64(t.addr) }

func (t typeRef) kind() reflect.Kind {
	return reflect.Kind(t.module.mem.bytes(t.addr+typeKind, 1)[0] & kindMask)
}

// name returns the type's name without the star that the linker stores in
// front of it, to share the text with the pointer type.
func (t typeRef) name() string {
	offset := t.module.mem.uint32(t.addr + typeName)
	name := t.nameAt(t.module.types + uint64(offset))
	if t.module.mem.bytes(t.addr+typeFlags, 1)[0]&flagExtraStar != 0 {
		return strings.TrimPrefix(name, "*")
	}
	return name
}

// NameOfType returns the name of the type whose descriptor is at addr, such as "*http.Request". It is
// empty if it is very long, or if the type is a plugin's or was made by package reflect.
func (b *Binary) NameOfType(addr uint64) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if addr < b.module.types || addr >= b.tables.uint64(b.module.addr+b.Layout.typesEnd) {
		return ""
	}
	return typeRef{b.module, addr}.name()
}

// nameAt decodes an abi.Name: a byte of flags, a varint length and the text.
func (t typeRef) nameAt(addr uint64) string {
	in := &byteStream{mem: t.module.mem, addr: addr + 1}
	length, err := binary.ReadUvarint(in)
	if err != nil || length > maxShortString {
		return ""
	}
	return string(t.module.mem.bytes(in.position(), int(length)))
}

// base returns the type under a few levels of pointers and slices.
func (t typeRef) base() typeRef {
	for range 3 {
		if kind := t.kind(); kind == reflect.Pointer || kind == reflect.Slice {
			t.addr = t.module.mem.uint64(t.addr + typeElem)
		}
	}
	return t
}

// field returns the field at a path such as "sched.sp".
func (t typeRef) field(path string) (field, bool) {
	if t.kind() != reflect.Struct {
		return field{}, false
	}
	mem := t.module.mem
	name, rest, nested := strings.Cut(path, ".")
	fields := mem.uint64(t.addr + typeFields)
	for i := range min(mem.uint64(t.addr+typeFields+wordSize), maxFields) {
		at := fields + i*fieldSize
		if t.nameAt(mem.uint64(at)) != name {
			continue
		}
		f := field{typ: typeRef{t.module, mem.uint64(at + wordSize)}, offset: mem.uint64(at + 2*wordSize)}
		if !nested {
			return f, true
		}
		inner, ok := f.typ.field(rest)
		inner.offset += f.offset
		return inner, ok
	}
	return field{}, false
}

// structIn returns the struct called name that a landmark allocates, itself or
// as the element of a slice.
func (b *Binary) structIn(code runtimeCode, landmark, name string) (typeRef, error) {
	for _, addr := range code.operands(landmark) {
		if t := (typeRef{b.module, addr}).base(); t.kind() == reflect.Struct && t.name() == name {
			return t, nil
		}
	}
	return typeRef{}, fmt.Errorf("no type %s in %s", name, landmark)
}
