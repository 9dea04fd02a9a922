package gobinary

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// A View reads typed values from a live process. Use one for each goroutine.
//
// A path through a nil pointer or unmapped memory gives the zero [Value], which reads as zero.
// So does a type or field that the program lacks, and the view remembers that.
type View struct {
	catalog *Catalog
	mem     *memory
	missing error
}

// NewView returns a view that reads the process each time.
func (c *Catalog) NewView() *View { return &View{catalog: c, mem: c.live} }

// NewCachedView returns a view that keeps the pages that it has read. It is quick to search with,
// but what it finds may be out of date.
func (c *Catalog) NewCachedView() *View { return &View{catalog: c, mem: newCachedMemory(c.live.mem)} }

// Missing names the first type or field that was asked for and not found, or is nil.
func (v *View) Missing() error { return v.missing }

func (v *View) lacks(format string, args ...any) Value {
	if v.missing == nil {
		v.missing = fmt.Errorf("the program has no "+format, args...)
	}
	return Value{}
}

// Word returns the eight bytes at addr, or zero.
func (v *View) Word(addr uint64) uint64 {
	if !isAddress(addr) || addr%wordSize != 0 {
		return 0
	}
	return v.mem.uint64(addr)
}

// Bytes returns n bytes at addr, or nil.
func (v *View) Bytes(addr uint64, n int) []byte { return v.mem.read(addr, n) }

// isAddress reports whether a process can have memory at addr. That spares a system call for most other numbers.
func isAddress(addr uint64) bool { return pageSize <= addr && addr < 1<<48 }

// FirstPointer returns the first field of the object at addr, if that is a pointer or an interface
// with methods. Of another object it returns some word.
func (v *View) FirstPointer(addr uint64) uint64 {
	first := v.Word(addr)
	if t := v.Word(first); v.catalog.isDescriptor(t) && v.catalog.typeAt(t).kind == reflect.Interface {
		return v.Word(addr + wordSize)
	}
	return first
}

// Has reports whether the program describes the struct with a name such as "database/sql.DB".
func (v *View) Has(name string) bool { return v.catalog.named(name) != nil }

// Struct returns the memory at addr as the struct with this name.
func (v *View) Struct(name string, addr uint64) Value {
	t := v.catalog.named(name)
	if t == nil {
		return v.lacks("description of the type %s", name)
	}
	return v.value(t, addr)
}

func (v *View) value(t *valueType, addr uint64) Value {
	if !isAddress(addr) {
		return Value{}
	}
	return Value{v, t, addr}
}

// A Value is a variable in a live process, with its type.
type Value struct {
	view *View
	typ  *valueType
	addr uint64
}

// Exists reports whether v is not the zero Value.
func (v Value) Exists() bool { return v.typ != nil }

// TypeName returns a name such as "net.Conn".
func (v Value) TypeName() string {
	if !v.Exists() {
		return ""
	}
	return v.typ.name
}

func (v Value) is(kinds ...reflect.Kind) bool {
	return v.Exists() && slices.Contains(kinds, v.typ.kind)
}

// Elem returns what a pointer points to. For an interface it returns the value in it, or if that
// is a pointer, what that points to. Any other value it returns as it is.
func (v Value) Elem() Value {
	switch {
	case v.is(reflect.Pointer):
		return v.view.value(v.view.catalog.typeAt(v.typ.elem), v.Pointer())
	case v.is(reflect.Interface):
		return v.dynamic()
	default:
		return v
	}
}

// IsSet reports whether v is an interface with methods that is not nil. Its first word then points to an
// abi.ITab, which begins with the types of the interface and of the value. Other memory fails that test.
func (v Value) IsSet() bool {
	return v.expect(reflect.Interface) && v.view.Word(v.FirstWord()) == v.typ.addr
}

// dynamic opens an interface.
func (v Value) dynamic() Value {
	if !v.IsSet() {
		return Value{}
	}
	t, data := v.view.catalog.typeAt(v.view.Word(v.FirstWord()+wordSize)), v.addr+wordSize
	switch {
	case t.kind == reflect.Pointer:
		return v.view.value(v.view.catalog.typeAt(t.elem), v.view.Word(data))
	case v.view.catalog.isPointerShaped(t):
		return v.view.value(t, data)
	default:
		return v.view.value(t, v.view.Word(data))
	}
}

// isPointerShaped reports whether an interface holds a value of t itself, and not its address.
func (c *Catalog) isPointerShaped(t *valueType) bool {
	const pointerBytes = 8 // the offset of abi.Type.PtrBytes
	return t.size == wordSize && c.live.uint64(t.addr+pointerBytes) == wordSize
}

// Has reports whether v is, or leads to, a struct with this field.
func (v Value) Has(name string) bool {
	v = v.Elem()
	return v.Exists() && v.typ.indexOf(name) >= 0
}

func (t *valueType) indexOf(name string) int {
	return slices.IndexFunc(t.fields, func(f valueField) bool { return f.name == name })
}

// Field returns the field at a path such as "dc.db.maxOpen". It follows the pointers and
// interfaces on the way. An embedded field has the name of its type.
func (v Value) Field(path string) Value {
	for name := range strings.SplitSeq(path, ".") {
		v = v.Elem()
		if !v.Exists() {
			break
		}
		i := v.typ.indexOf(name)
		if i < 0 {
			return v.view.lacks("field %s.%s", v.typ.name, name)
		}
		v = v.field(v.typ.fields[i])
	}
	return v
}

func (v Value) field(f valueField) Value {
	return v.view.value(v.view.catalog.typeAt(f.typ), v.addr+f.offset)
}

// Fields returns the fields of a struct.
func (v Value) Fields() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.Exists() {
			return
		}
		for _, f := range v.typ.fields {
			if !yield(v.field(f)) {
				return
			}
		}
	}
}

// expect reports whether v is of one of these kinds. A value of another kind counts as missing.
func (v Value) expect(kinds ...reflect.Kind) bool {
	if v.Exists() && !v.is(kinds...) {
		v.view.lacks("%s where it has a %s", kinds[0], v.typ.name)
	}
	return v.is(kinds...)
}

// FirstWord returns the first eight bytes of v, whatever its type.
func (v Value) FirstWord() uint64 {
	if !v.Exists() {
		return 0
	}
	return v.view.Word(v.addr)
}

// Pointer returns the address in a pointer or a channel.
func (v Value) Pointer() uint64 {
	if !v.expect(reflect.Pointer, reflect.Chan) {
		return 0
	}
	return v.FirstWord()
}

// Int returns an int or an int64.
func (v Value) Int() int {
	if !v.expect(reflect.Int, reflect.Int64) {
		return 0
	}
	return int(v.view.Word(v.addr))
}

// Bool returns a bool.
func (v Value) Bool() bool { return v.expect(reflect.Bool) && v.view.mem.bytes(v.addr, 1)[0] != 0 }

// Len returns the length of a slice or a map.
func (v Value) Len() int {
	switch {
	case !v.expect(reflect.Slice, reflect.Map):
		return 0
	case v.is(reflect.Map): // Both of the runtime's implementations begin with their count.
		return int(v.view.Word(v.view.Word(v.addr)))
	default:
		return int(v.view.Word(v.addr + wordSize))
	}
}

// Text returns a string, if it is short.
func (v Value) Text() string {
	if !v.expect(reflect.String) {
		return ""
	}
	text, _ := v.view.mem.stringAt(v.addr, maxShortString)
	return text
}
