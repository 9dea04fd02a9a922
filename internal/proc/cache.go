//go:build linux

package proc

import (
	"bytes"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// blockSize is the unit in which a [Cache] reads. Copying this much costs little
	// more than the kernel's work to find the page.
	blockSize = 512
	// maxCached bounds what a Cache holds between two resets.
	maxCached = 48 << 20
	// maxAddress is above all memory of a user process.
	maxAddress = 1 << 56
)

var (
	// ErrUnmapped means that there is no memory at an address.
	ErrUnmapped = errors.New("nothing is mapped there")
	// ErrCacheFull means that a [Cache] would hold too much.
	ErrCacheFull = errors.New("too much memory would have to be read at once")
)

// A Cache is for following pointers through a process's memory. It is used in rounds:
//
//  1. Want names the memory that will be needed, and Fetch reads it all in few system calls.
//  2. Get returns bytes, and reads those that the cache lacks.
//  3. Reread takes a second copy of everything, and Changed tells whether some bytes differ in it.
//  4. Reset starts the next round.
//
// Memory is read in aligned blocks. Neighbouring blocks are merged into runs, which are appended to
// one buffer, and a map leads from a block's number to its run.
type Cache struct {
	// Raw is as in [Batch].
	Raw bool

	process *Process
	// data has the bytes of ranges, one after another; reread has them as Reread found them.
	ranges       []unix.RemoteIovec
	data, reread []byte
	// blocks has, by a block's number, the run that it was last read in.
	blocks map[uint64]run
	// recent is the run that was used last. Most objects are near the one that points to them.
	recent run
	wanted []uint64 // the numbers of blocks
}

// A run is memory from addr on, which lies in one piece in a cache's data.
type run struct {
	addr       uint64
	start, end int32
}

func (r run) has(addr uint64, n int) bool {
	size := uint64(r.end - r.start)
	return addr-r.addr < size && uint64(n) <= size-(addr-r.addr)
}

// A Place says where a [Cache] keeps some bytes.
type Place int

// NewCache returns an empty cache of p's memory.
func (p *Process) NewCache() *Cache { return &Cache{process: p, blocks: map[uint64]run{}} }

// Reset empties c. What Get has returned becomes invalid.
func (c *Cache) Reset() {
	c.ranges, c.data, c.reread, c.wanted = c.ranges[:0], c.data[:0], c.reread[:0], c.wanted[:0]
	c.recent = run{}
	clear(c.blocks)
}

// Size returns how many bytes c holds.
func (c *Cache) Size() int { return len(c.data) }

// Peek returns at least n bytes from addr on if c has them, and else nil.
func (c *Cache) Peek(addr uint64, n int) ([]byte, Place) {
	if !c.recent.has(addr, n) {
		r := c.blocks[addr/blockSize]
		if !r.has(addr, n) {
			return nil, 0
		}
		c.recent = r
	}
	start := int(c.recent.start) + int(addr-c.recent.addr)
	return c.data[start:c.recent.end], Place(start)
}

// Get returns at least n bytes from addr on.
func (c *Cache) Get(addr uint64, n int) ([]byte, Place, error) {
	data, place := c.Peek(addr, n)
	if data != nil || n == 0 {
		return data, place, nil
	}
	c.wanted = c.wanted[:0]
	if !c.hasRoom(n) {
		return nil, 0, ErrCacheFull
	}
	c.Want(addr, n)
	if err := c.Fetch(); err != nil {
		return nil, 0, err
	}
	data, place = c.Peek(addr, n)
	if data == nil {
		return nil, 0, ErrUnmapped
	}
	return data, place, nil
}

// hasRoom reports whether n more bytes fit. A negative n never does, since it comes from a size that overflowed.
func (c *Cache) hasRoom(n int) bool {
	return n >= 0 && n <= maxCached-len(c.data)-len(c.wanted)*blockSize
}

// Want has the next Fetch read n bytes at addr, unless c has them or has no room.
func (c *Cache) Want(addr uint64, n int) {
	if addr < blockSize || addr > maxAddress || !c.hasRoom(n) {
		return
	}
	if data, _ := c.Peek(addr, n); data != nil {
		return
	}
	for block := addr / blockSize; block*blockSize < addr+uint64(n); block++ {
		c.wanted = append(c.wanted, block)
	}
}

// Fetch reads what is wanted. It also keeps what lies in the small gaps between, since
// what an object points to is often next to it. Memory that is not mapped is no error.
func (c *Cache) Fetch() error {
	first, start := len(c.ranges), len(c.data)
	end := start + c.plan()
	if end > cap(c.data) {
		c.data = slices.Grow(c.data, max(end-start, start)) // This doubles it, where append would add a quarter.
	}
	c.data = c.data[:end]
	holes, err := c.process.readRanges(c.data[start:], c.ranges[first:], c.Raw, nil)
	if err != nil {
		return err
	}
	offset := 0
	for _, remote := range c.ranges[first:] {
		read := span{offset, offset + remote.Len}
		offset = read.end
		if len(holes) > 0 && holes[0].end == read.end {
			read.end, holes = holes[0].start, holes[1:]
		}
		r := run{uint64(remote.Base), int32(start + read.start), int32(start + read.end)}
		for i := range uint64(read.end-read.start) / blockSize {
			c.blocks[r.addr/blockSize+i] = r
		}
	}
	return nil
}

// plan turns the wanted blocks into ranges, and returns the size of those.
func (c *Cache) plan() (size int) {
	slices.Sort(c.wanted)
	first := len(c.ranges)
	var end uint64 // of the last range
	for _, block := range c.wanted {
		addr := block * blockSize
		if len(c.ranges) == first || addr > end+mergeGap || len(c.data)+size > maxCached {
			c.ranges = append(c.ranges, unix.RemoteIovec{Base: uintptr(addr)})
			end = addr
		}
		added := int(addr + blockSize - end)
		c.ranges[len(c.ranges)-1].Len += added
		size += added
		end = addr + blockSize
	}
	c.wanted = c.wanted[:0]
	return size
}

// Reread reads a second copy of all that c holds, for Changed to compare.
func (c *Cache) Reread() error {
	c.reread = slices.Grow(c.reread[:0], len(c.data))[:len(c.data)]
	holes, err := c.process.readRanges(c.reread, c.ranges, c.Raw, nil)
	for _, hole := range holes {
		clear(c.reread[hole.start:hole.end])
	}
	return err
}

// Changed reports whether n bytes that Get gave were different at the last Reread, or are newer than that.
func (c *Cache) Changed(place Place, n int) bool {
	start, end := int(place), int(place)+n
	return end > len(c.reread) || !bytes.Equal(c.data[start:end], c.reread[start:end])
}
