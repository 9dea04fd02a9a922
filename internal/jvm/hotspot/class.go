//go:build linux

package hotspot

import (
	"errors"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

const (
	maxSuperclasses = 256
	maxFields       = 1 << 16
	maxInstanceSize = 1 << 20
	maxBootClasses  = 1 << 17
)

// A Class is a loaded class. A reader has one Class for each class of the boot loader,
// which is never unloaded, so those can be compared and kept.
type Class struct {
	// Name is such as "java.lang.Thread$State".
	Name string
	// Size is that of an instance's header and fields, or of an array's header, in bytes.
	Size int

	addr            uint64
	super           *Class
	isArray, isBoot bool
	// fields has those that the class itself declares. It is nil until they are needed.
	fields map[string]declaredField
	// kind is empty until it is needed.
	kind events.FrameKind
}

type declaredField struct {
	offset    Field
	signature string
	isStatic  bool
}

// bootClasses are those of the boot loader, which has the JDK's core.
type bootClasses struct {
	// newest is the head of the loader's list, as of the last look.
	newest uint64
	// addrByName has the names as the JVM writes them, with slashes.
	addrByName  map[string]uint64
	classByAddr map[uint64]*Class
}

// symbol returns the text of a Symbol, which is the JVM's form of a name.
func (r *Reader) symbol(addr uint64) string {
	return string(r.bytes(addr+r.classes.symbolBody, int(r.uint16(addr+r.classes.symbolLength))))
}

// poolSymbol returns the text at an index of a constant pool.
func (r *Reader) poolSymbol(pool, index uint64) string {
	return r.symbol(r.word(pool + r.classes.poolSize + index*wordSize))
}

func (r *Reader) className(addr uint64) string {
	return strings.ReplaceAll(r.symbol(r.word(addr+r.classes.name)), "/", ".")
}

// classAt returns the class at addr, or nil after a fault.
func (r *Reader) classAt(addr uint64) *Class {
	recent := &r.recentClasses[addr/wordSize%recentSize]
	if *recent == nil || (*recent).addr != addr {
		*recent = r.classWithin(addr, maxSuperclasses)
	}
	return *recent
}

// classWithin reads a class and up to depth superclasses.
func (r *Reader) classWithin(addr uint64, depth int) *Class {
	if c := r.boot.classByAddr[addr]; c != nil {
		return c
	}
	if c := r.classByAddr[addr]; c != nil {
		return c
	}
	l := &r.classes
	c := &Class{Name: r.className(addr), addr: addr, isBoot: r.word(addr+l.loader) == r.bootLoader}
	// The layout helper is an instance's size, with flags in its low bits. For an array it is
	// negative, and has the size of the header in its third byte.
	helper := r.int32(addr + l.layoutHelper)
	c.isArray, c.Size = helper < 0, helper&^(wordSize-1)
	if c.isArray {
		c.Size = helper >> 16 & 0xff
	}
	if c.Size > maxInstanceSize || depth == 0 {
		r.Failf("there is no class at %#x", addr)
	}
	if super := r.word(addr + l.super); super != 0 {
		c.super = r.classWithin(super, depth-1)
	}
	switch {
	case !r.OK():
		return nil
	case c.isBoot:
		r.boot.classByAddr[addr] = c
	default:
		r.makeRoom(len(c.Name))
		r.classByAddr[addr] = c
	}
	return c
}

// BootClass returns a class of the boot loader, or nil if that has not loaded it.
func (r *Reader) BootClass(name string) *Class {
	name = strings.ReplaceAll(name, ".", "/")
	if r.boot.addrByName[name] == 0 {
		r.listBootClasses()
	}
	if addr := r.boot.addrByName[name]; addr != 0 {
		return r.classAt(addr)
	}
	return nil
}

// listBootClasses learns the names of the classes that are new. The loader adds them to the head of its list.
func (r *Reader) listBootClasses() {
	l := &r.classes
	newest := r.word(r.bootLoader + l.firstOfLoader)
	// The classes lie far apart and are read once, so the cache would only take up memory.
	var added, names []uint64
	for addr := newest; addr != r.boot.newest && addr != 0 && r.OK(); {
		class := r.readOnce(addr, int(max(l.name, l.next))+wordSize)
		if class == nil || len(added) == maxBootClasses {
			r.Failf("the boot loader's list of classes is broken")
		}
		added, names = append(added, addr), append(names, class.word(l.name))
		addr = class.word(l.next)
	}
	// A redefinition lists a second class of the same name, so the oldest counts.
	for i, name := range slices.Backward(r.symbols(names)) {
		if r.OK() && r.boot.addrByName[name] == 0 {
			r.boot.addrByName[name] = added[i]
		}
	}
	if r.OK() {
		r.boot.newest = newest
	}
}

// readOnce reads n bytes without the cache. They are valid until its next call, and nil if they are not mapped.
func (r *Reader) readOnce(addr uint64, n int) block {
	r.batch.Reset()
	r.batch.Add(addr, min(n, maxCString))
	r.check(r.process.Read(&r.batch))
	return r.batch.Piece(0)
}

// symbols returns the texts of many symbols, in few system calls.
func (r *Reader) symbols(addrs []uint64) []string {
	const usualSize, perRead = 96, 64
	l, texts := &r.classes, make([]string, 0, len(addrs))
	for some := range slices.Chunk(addrs, perRead) {
		r.batch.Reset()
		for _, addr := range some {
			r.batch.Add(addr, usualSize)
		}
		r.check(r.process.Read(&r.batch))
		for i, addr := range some {
			symbol := block(r.batch.Piece(i))
			if size := uint64(symbol.uint16(l.symbolLength)); symbol.has(l.symbolBody, size) {
				texts = append(texts, string(symbol[l.symbolBody:][:size]))
			} else {
				texts = append(texts, r.symbol(addr))
			}
		}
	}
	return texts
}

// ErrNoField is in the fault for a field that a class lacks.
var ErrNoField = errors.New("has no field")

// Field looks up a field that class declares or inherits. It is zero for a nil class.
func (r *Reader) Field(class *Class, name string) Field {
	offset, ok := r.findField(class, name)
	if !ok && class != nil {
		r.Failf("%s %w %s", class.Name, ErrNoField, name)
	}
	return offset
}

func (r *Reader) findField(class *Class, name string) (Field, bool) {
	for c := class; c != nil; c = c.super {
		if field, ok := r.fieldsOf(c)[name]; ok {
			return field.offset, true
		}
	}
	return 0, false
}

// OptionalField is like [Reader.Field] for one that some releases lack. It is then zero.
func (r *Reader) OptionalField(class *Class, name string) Field {
	offset, _ := r.findField(class, name)
	return offset
}

// FieldOfType returns an instance field of class by its type, such as "Ljava/lang/Thread;".
func (r *Reader) FieldOfType(class *Class, signature string) (Field, bool) {
	for _, field := range r.fieldsOf(class) {
		if field.signature == signature && !field.isStatic {
			return field.offset, true
		}
	}
	return 0, false
}

// fieldsOf decodes the stream in which a class describes its fields.
func (r *Reader) fieldsOf(c *Class) map[string]declaredField {
	const accessStatic = 0x8
	if c.fields != nil || c.isArray {
		return c.fields
	}
	l := &r.classes
	pool := r.word(c.addr + l.constants)
	s := stream{&r.memory, r.word(c.addr+l.fields) + l.fieldBytes}
	declared, injected := s.number(), s.number()
	fields := map[string]declaredField{}
	for range min(declared+injected, maxFields) {
		name, signature, offset := s.number(), s.number(), s.number()
		access, flags := s.number(), s.number()
		for _, optional := range []uint64{l.initialized, l.generic, l.contended} {
			if flags&optional != 0 {
				s.number()
			}
		}
		text := func(index uint64) string {
			if flags&l.injected != 0 { // The JVM has added the field, and has a table of such names.
				return r.symbol(r.word(l.injectedSymbols + index*wordSize))
			}
			return r.poolSymbol(pool, index)
		}
		fields[text(name)] = declaredField{Field(offset), text(signature), access&accessStatic != 0}
		if !r.OK() {
			return nil
		}
	}
	if r.OK() {
		c.fields = fields
	}
	return c.fields
}

// mirror returns the java.lang.Class of a class.
func (r *Reader) mirror(class *Class) Object {
	if class == nil {
		return Object{reader: r}
	}
	return r.Object(r.Resolve(Handle(r.word(class.addr + r.classes.mirror))))
}

// static returns the bytes of a static field, which lie in the mirror after its own fields.
func (r *Reader) static(class *Class, name string, size int) block {
	mirror := r.mirror(class)
	if mirror.IsNull() {
		return nil
	}
	return mirror.part(int(r.Field(class, name)), size)
}

// Static returns the object in a static field. It is null if class is nil.
func (r *Reader) Static(class *Class, name string) Object {
	return r.Object(r.refAt(r.static(class, name, int(r.heap.refSize)), 0))
}

// Constant returns a static field of the type int, if class has it.
func (r *Reader) Constant(class *Class, name string) (value int, ok bool) {
	if _, ok := r.findField(class, name); !ok {
		return 0, false
	}
	return int(int32(r.static(class, name, 4).uint32(0))), true
}
