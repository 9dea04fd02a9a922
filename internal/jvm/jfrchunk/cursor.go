package jfrchunk

import "unicode/utf16"

// maxNesting bounds structs within structs, which metadata could make cyclic.
const maxNesting = 16

// A cursor reads values from a chunk. After a fault it reads zeros.
type cursor struct {
	data []byte
	pos  int
	bad  bool
	// end is that of the event. The data go on, so that most reads need no check of each byte.
	end int
}

func (c *cursor) overran() bool { return c.bad || c.pos > c.end }

func (c *cursor) fail() { c.pos, c.bad = len(c.data), true }

func (c *cursor) byte() byte {
	if c.pos >= len(c.data) {
		c.fail()
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// uint reads an integer. It is LEB128, except that a ninth byte counts in full.
func (c *cursor) uint() (n uint64) {
	if rest := c.data[c.pos:]; len(rest) >= 8 {
		for i, b := range rest[:8] {
			n |= uint64(b&0x7f) << (7 * i)
			if b < 0x80 {
				c.pos += i + 1
				return n
			}
		}
	}
	return c.slowUint()
}

func (c *cursor) slowUint() (n uint64) {
	for shift := 0; shift < 56; shift += 7 {
		b := c.byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	return n | uint64(c.byte())<<56
}

// count reads the number of items that follow, each of a byte or more.
func (c *cursor) count() int {
	n := c.uint()
	if n > uint64(len(c.data)-c.pos) {
		c.fail()
		return 0
	}
	return int(n)
}

func (c *cursor) bytes(n int) []byte {
	if n > len(c.data)-c.pos {
		c.fail()
		return nil
	}
	c.pos += n
	return c.data[c.pos-n : c.pos]
}

// The encodings of a string.
const (
	stringNull = iota
	StringEmpty
	stringPooled
	StringUTF8
	stringUTF16
	stringLatin1
)

// string reads a string, or else the key under which the pool of strings has it.
func (c *cursor) string() (text string, key uint64) {
	switch encoding := c.byte(); encoding {
	case stringNull, StringEmpty:
	case stringPooled:
		key = c.uint()
	case StringUTF8:
		text = string(c.bytes(c.count()))
	case stringUTF16, stringLatin1:
		units := make([]uint16, c.count())
		for i := range units {
			if encoding == stringLatin1 {
				units[i] = uint16(c.byte())
			} else {
				units[i] = uint16(c.uint())
			}
		}
		text = string(utf16.Decode(units))
	default:
		c.fail()
	}
	return text, key
}

// skip passes the value of a field.
func (c *cursor) skip(f *field, depth int) {
	n := 1
	if f.array {
		n = c.count()
	}
	for ; n > 0 && !c.bad; n-- {
		if f.pooled {
			c.uint()
		} else {
			c.skipValue(f.class, depth)
		}
	}
}

func (c *cursor) skipValue(t *class, depth int) {
	switch {
	case t.width > 0:
		c.bytes(t.width)
	case t.width == varying:
		c.uint()
	case t.name == StringClass && c.pos < len(c.data) && c.data[c.pos] == StringUTF8:
		c.byte()
		c.bytes(c.count())
	case t.name == StringClass:
		c.string()
	case depth == maxNesting || len(t.fields) == 0: // so that each step reads a byte
		c.fail()
	default:
		for i := 0; i < len(t.fields) && !c.bad; i++ {
			c.skip(&t.fields[i], depth+1)
		}
	}
}

// number reads a field that is an integer, a boolean or the key of a constant.
// A field of another type is passed, and gives zero.
func (c *cursor) number(f *field) uint64 {
	switch {
	case !f.array && (f.pooled || f.class.width == varying):
		return c.uint()
	case !f.array && f.class.width == 1:
		return uint64(c.byte())
	default:
		c.skip(f, 0)
		return 0
	}
}
