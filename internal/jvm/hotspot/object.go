//go:build linux

package hotspot

import (
	"unicode/utf16"
	"unicode/utf8"
)

// maxText bounds the bytes that are read of a string, such as a thread's name.
const maxText = 4096

// An Object is a copy of an object's fields. Null is an Object without a Class: its
// fields read as zero, and so do those of any object after a fault.
type Object struct {
	Ref   Ref
	Class *Class

	reader *Reader
	data   block
}

// A Field is the offset of a field in the instances of a class.
type Field uint64

// Object reads the object at ref.
func (r *Reader) Object(ref Ref) Object {
	if ref == 0 {
		return Object{reader: r}
	}
	data, place := r.get(r.objects, uint64(ref), minObject)
	if moved := r.movedTo(data); moved != 0 {
		ref = moved
		data, place = r.get(r.objects, uint64(ref), minObject)
	}
	class := r.classAt(r.heap.classAddr(data))
	if class != nil && len(data) < class.Size {
		data, place = r.get(r.objects, uint64(ref), class.Size)
	}
	if !r.OK() {
		return Object{reader: r}
	}
	r.loads = append(r.loads, load{uint64(ref), place, class.Size})
	return Object{Ref: ref, Class: class, reader: r, data: data[:class.Size]}
}

// Instance reads an object that must be null or an instance of class.
func (r *Reader) Instance(ref Ref, class *Class) Object {
	o := r.Object(ref)
	if !o.IsNull() && !o.Is(class) {
		r.Failf("the %s at %#x is no %s", o.Class.Name, ref, class.Name)
		return Object{reader: r}
	}
	return o
}

// IsNull reports whether there is no object.
func (o Object) IsNull() bool { return o.Class == nil }

// Is reports whether o is an instance of class, which may be nil.
func (o Object) Is(class *Class) bool {
	for c := o.Class; c != nil; c = c.super {
		if c == class {
			return true
		}
	}
	return false
}

// Null returns the null of o's reader.
func (o Object) Null() Object { return Object{reader: o.reader} }

// IsSame reports whether o and other are one object, and not null.
func (o Object) IsSame(other Object) bool { return !o.IsNull() && o.Ref == other.Ref }

// Extends reports whether o is an instance of the class with this name.
func (o Object) Extends(name string) bool {
	for c := o.Class; c != nil; c = c.super {
		if c.Name == name {
			return true
		}
	}
	return false
}

// Has reports whether o has a field with this name.
func (o Object) Has(name string) bool {
	_, ok := o.reader.findField(o.Class, name)
	return ok
}

// Field looks up a field of o by its name.
func (o Object) Field(name string) Field { return o.reader.Field(o.Class, name) }

// Bool returns a field of the type boolean.
func (o Object) Bool(f Field) bool { return o.data.uint8(uint64(f)) != 0 }

// Int returns a field of the type int.
func (o Object) Int(f Field) int { return int(int32(o.data.uint32(uint64(f)))) }

// Long returns a field of the type long.
func (o Object) Long(f Field) int64 { return int64(o.data.word(uint64(f))) }

// RefAt returns a field that refers to an object.
func (o Object) RefAt(f Field) Ref { return o.reader.refAt(o.data, uint64(f)) }

// Follow follows a path of fields. It ends at null if any of them is null.
func (o Object) Follow(names ...string) Object {
	for _, name := range names {
		o = o.reader.Object(o.RefAt(o.Field(name)))
	}
	return o
}

// Len returns the length of an array, which is zero for null.
func (o Object) Len() int {
	if o.IsNull() {
		return 0
	}
	if !o.Class.isArray {
		o.reader.Failf("the %s at %#x is no array", o.Class.Name, o.Ref)
		return 0
	}
	return max(o.Int(Field(o.reader.heap.header)), 0)
}

// Elements appends to refs the elements of an array of objects from one index up to
// another, null ones too. [Reader.Changed] does not watch them.
func (o Object) Elements(refs []Ref, from, to int) []Ref {
	r := o.reader
	if from < 0 || to > o.Len() {
		r.Failf("the array at %#x has no element %d", o.Ref, to-1)
	}
	if from >= to || !r.OK() {
		return refs
	}
	size := r.heap.refSize
	data, _ := r.get(r.objects, uint64(o.Ref)+uint64(o.Class.Size)+uint64(from)*size, (to-from)*int(size))
	for i := range uint64(min(to-from, len(data))) {
		refs = append(refs, r.refAt(data, i*size))
	}
	return refs
}

// part reads size bytes of o that lie past its fields.
func (o Object) part(offset, size int) block {
	r := o.reader
	data, place := r.get(r.objects, uint64(o.Ref)+uint64(offset), size)
	if !r.OK() {
		return nil
	}
	r.loads = append(r.loads, load{uint64(o.Ref) + uint64(offset), place, size})
	return data[:size]
}

// A textLayout has the fields of java.lang.String.
type textLayout struct {
	class        *Class
	value, coder Field
}

// Text returns the content of a java.lang.String, which is empty for null.
func (o Object) Text() string {
	const latin1 = 0
	r := o.reader
	if o.IsNull() {
		return ""
	}
	if o.Class != r.text.class { // A census reads a million names.
		r.text = textLayout{o.Class, o.Field("value"), o.Field("coder")}
		if !r.OK() {
			r.text = textLayout{}
		}
	}
	array := r.Object(o.RefAt(r.text.value))
	size := min(array.Len(), maxText)
	if size == 0 {
		return ""
	}
	data := array.part(array.Class.Size, size)
	if o.data.uint8(uint64(r.text.coder)) != latin1 {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = data.uint16(2 * uint64(i))
		}
		return string(utf16.Decode(units))
	}
	var buffer [64]byte
	text := buffer[:0]
	for _, b := range data {
		text = utf8.AppendRune(text, rune(b))
	}
	return string(text)
}
