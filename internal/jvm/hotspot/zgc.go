//go:build linux

package hotspot

import "math/bits"

// ZGC moves objects while the program runs, and mends references to them only later.
// Each reference has a color, which says in which round of moves it was last known to be
// right. One with an old color is looked up in the forwarding table of its page.

// The generations. Single-generation ZGC has only the first.
const young, old = 0, 1

// granuleShift gives the unit, of 2 MB, in which pages are looked up.
const granuleShift = 21

type zLayout struct {
	generational  bool
	globals, heap uint64
	// good is the address of the good color.
	good       uint64
	offsetMask uint64
	// forwarding has, for each generation, an array of each granule's forwarding table.
	forwarding [2]uint64
	// These are offsets in a forwarding table.
	pageStart, objectShift, entryCount, entries uint64
}

// uncolor returns the address that a reference of ZGC stands for now.
func (r *Reader) uncolor(ref uint64) uint64 {
	z, good := r.heap.z, r.epoch.goodColor
	if !z.generational {
		// The color is in the high bits, and part of the address.
		if ref == 0 || ref&^z.offsetMask == good {
			return ref
		}
		return r.forward(young, ref&z.offsetMask|good)
	}

	// One of four bits is set, and the address begins above it. Of the bit's two-bit
	// number, the young generation flips the lower and the old the upper with each round.
	const colorShift, colorBits, remembered = 12, 4, 0x30
	if ref>>(colorShift+colorBits) == 0 {
		return 0
	}
	color := bits.TrailingZeros64(ref >> colorShift)
	if color >= colorBits {
		r.Failf("the reference %#x has no color", ref)
		return 0
	}
	addr := ref >> (colorShift + 1 + color)
	switch color ^ bits.TrailingZeros64(good>>colorShift) {
	case 0:
		return addr
	case 1 << young:
		return r.forward(young, addr)
	case 1 << old:
		return r.forward(old, addr)
	}
	// Both have moved on. This is the rule of ZBarrier::remap_generation.
	if ref&remembered != remembered && r.forwardingTable(young, addr) != 0 {
		return r.forward(young, addr)
	}
	return r.forward(old, addr)
}

func (r *Reader) forwardingTable(generation int, addr uint64) uint64 {
	z := r.heap.z
	return r.word(z.forwarding[generation] + (addr&z.offsetMask)>>granuleShift*wordSize)
}

// forward returns where the object that was at addr is now.
func (r *Reader) forward(generation int, addr uint64) uint64 {
	// An entry has one bit that says it is in use, the new offset, and the object's index in its page.
	const offsetBits, maxProbes = 45, 1 << 16
	table := r.forwardingTable(generation, addr)
	if table == 0 {
		return addr
	}
	z := r.heap.z
	index := (addr&z.offsetMask - r.word(table+z.pageStart)) >> r.word(table+z.objectShift)
	count, cursor := r.word(table+z.entryCount), uint64(zHash(uint32(index)))
	for probe := range min(count, maxProbes) {
		slot := table + z.entries + (cursor+probe)&(count-1)*wordSize
		entry := r.word(slot)
		if entry&1 == 0 {
			r.unforwarded = append(r.unforwarded, slot)
			return addr
		}
		if entry>>(1+offsetBits) == index {
			return addr&^z.offsetMask | entry>>1&(1<<offsetBits-1)
		}
	}
	r.Failf("the forwarding table at %#x is full", table)
	return 0
}

// zHash is ZHash::uint32_to_uint32.
func zHash(key uint32) uint32 {
	key = ^key + key<<15
	key ^= key >> 12
	key += key << 2
	key ^= key >> 4
	key *= 2057
	return key ^ key>>16
}

// stayedInPlace reports whether the objects that ZGC was about to move when they were read have still not moved.
func (r *Reader) stayedInPlace() bool {
	b := &r.batch
	b.Reset()
	for _, slot := range r.unforwarded {
		b.Add(slot, wordSize)
	}
	r.check(r.process.Read(b))
	for i := range r.unforwarded {
		if block(b.Piece(i)).word(0) != 0 {
			return false
		}
	}
	return true
}
