//go:build linux

package kernel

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

// A Cache is for following pointers through a process's memory. Get reads what it is
// asked for unless the cache has it. A caller that knows what it will need says so
// first, with Want and Fetch, which takes far fewer system calls. Reread and Changed
// then tell which of the bytes that Get gave have changed since.
type Cache struct {
	// Raw is as in [Batch].
	Raw bool

	process *Process
	// data has the bytes of ranges, one after another; again has them as Reread found them.
	ranges      []unix.RemoteIovec
	data, again []byte
	// blocks says, by a block's number, where data has it and the blocks that follow it in memory.
	blocks map[uint64]span
	wanted []uint64 // the numbers of blocks
}

// A Place says where a [Cache] keeps some bytes.
type Place int

// NewCache returns an empty cache of p's memory.
func (p *Process) NewCache() *Cache { return &Cache{process: p, blocks: map[uint64]span{}} }

// Reset empties c. What Get has returned becomes invalid.
func (c *Cache) Reset() {
	c.ranges, c.data, c.again, c.wanted = c.ranges[:0], c.data[:0], c.again[:0], c.wanted[:0]
	clear(c.blocks)
}

// Size returns how many bytes c holds.
func (c *Cache) Size() int { return len(c.data) }

// Peek returns the bytes that c has from addr on, which may be none.
func (c *Cache) Peek(addr uint64) ([]byte, Place) {
	run, ok := c.blocks[addr/blockSize]
	if !ok {
		return nil, 0
	}
	start := run.start + int(addr%blockSize)
	return c.data[start:run.end], Place(start)
}

// Get returns at least n bytes from addr on.
func (c *Cache) Get(addr uint64, n int) ([]byte, Place, error) {
	data, place := c.Peek(addr)
	if len(data) >= n {
		return data, place, nil
	}
	if len(c.data)+n > maxCached {
		return nil, 0, ErrCacheFull
	}
	c.wanted = c.wanted[:0]
	c.Want(addr, n)
	if err := c.Fetch(); err != nil {
		return nil, 0, err
	}
	if data, place = c.Peek(addr); len(data) < n {
		return nil, 0, ErrUnmapped
	}
	return data, place, nil
}

// Want has the next Fetch read n bytes at addr, unless c has them or has no room.
func (c *Cache) Want(addr uint64, n int) {
	if addr < blockSize || addr > maxAddress || len(c.data)+len(c.wanted)*blockSize+n > maxCached {
		return
	}
	if data, _ := c.Peek(addr); len(data) >= n {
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
	c.data = slices.Grow(c.data, end-start)[:end]
	holes, err := c.process.readRanges(c.data[start:], c.ranges[first:], c.Raw, nil)
	if err != nil {
		return err
	}
	offset := 0
	for _, r := range c.ranges[first:] {
		run := span{start + offset, start + offset + r.Len}
		offset += r.Len
		if len(holes) > 0 && holes[0].end == offset {
			run.end, holes = start+holes[0].start, holes[1:]
		}
		for block := uint64(r.Base) / blockSize; run.start < run.end; block++ {
			c.blocks[block] = run
			run.start += blockSize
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
			c.ranges, end = append(c.ranges, unix.RemoteIovec{Base: uintptr(addr)}), addr
		}
		added := int(addr + blockSize - end)
		c.ranges[len(c.ranges)-1].Len += added
		size, end = size+added, addr+blockSize
	}
	c.wanted = c.wanted[:0]
	return size
}

// Reread reads a second copy of all that c holds, for Changed to compare.
func (c *Cache) Reread() error {
	c.again = slices.Grow(c.again[:0], len(c.data))[:len(c.data)]
	holes, err := c.process.readRanges(c.again, c.ranges, c.Raw, nil)
	for _, hole := range holes {
		clear(c.again[hole.start:hole.end])
	}
	return err
}

// Changed reports whether n bytes that Get gave were different at the last Reread, or are newer than that.
func (c *Cache) Changed(place Place, n int) bool {
	start, end := int(place), int(place)+n
	return end > len(c.again) || !bytes.Equal(c.data[start:end], c.again[start:end])
}
