//go:build linux

package heap

import (
	"context"
	"errors"
	"io"
	"unsafe"
)

const (
	wordsPerPage = pageSize / wordSize
	// cachedPages is few enough for the copies to stay in the CPU's cache.
	cachedPages = 256
	// maxReadAhead is the number of pages beyond which a longer read saves nothing.
	maxReadAhead = 16
)

// A pageCache has copies of the pages that were read last. Each page has one slot that it can be in.
type pageCache struct {
	// addrs has the address of the page in each slot, or zero.
	addrs [cachedPages]uint64
	words [cachedPages * wordsPerPage]uint64
	// start and end bound the last read.
	start, end uint64
}

func slotOf(addr uint64) uint64 { return addr / pageSize % cachedPages }

// wordsAt returns the words from addr up to end, or to the end of addr's page if that comes first.
// They are valid until the next call. It returns none after a failure.
func (m *Marker) wordsAt(ctx context.Context, addr, end uint64) []uint64 {
	page := addr &^ (pageSize - 1)
	if m.pages.addrs[slotOf(page)] != page && !m.fetch(ctx, page) {
		return nil
	}
	first := slotOf(page)*wordsPerPage + (addr-page)/wordSize
	return m.pages.words[first : first+(min(end, page+pageSize)-addr)/wordSize]
}

// fetch reads a page into the cache. While each read follows on from the last, upwards or downwards,
// it reads twice as many pages, as far as those hold pointers.
func (m *Marker) fetch(ctx context.Context, page uint64) bool {
	c := m.pages
	start, end := page, page+pageSize
	most := min(2*(c.end-c.start), maxReadAhead*pageSize)
	switch {
	case start-c.end <= most:
		for end-start < most && slotOf(end) != 0 && m.spanAt(end).hasPointers {
			end += pageSize
		}
	case c.start-end <= most:
		for end-start < most && slotOf(start) != 0 && m.spanAt(start-pageSize).hasPointers {
			start -= pageSize
		}
	}
	first := slotOf(start) * wordsPerPage
	if !m.read(ctx, start, c.words[first:first+(end-start)/wordSize]) {
		return false
	}
	for page := start; page < end; page += pageSize {
		c.addrs[slotOf(page)] = page
	}
	c.start, c.end = start, end
	return true
}

// read fills words from addr on, and reports whether that and all before it has gone well.
// The runtime never unmaps its heap, so an address that cannot be read is a corrupt one.
func (m *Marker) read(ctx context.Context, addr uint64, words []uint64) bool {
	m.Fail(context.Cause(ctx))
	if m.err != nil {
		return false
	}
	// Both processes are on one machine, and so have the same order of bytes.
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*wordSize)
	_, err := m.memory.ReadAt(bytes, int64(addr))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCorrupt
	}
	m.Fail(err)
	return err == nil
}

// eachPiece reads the words from start up to end afresh, and visits them a piece at a time.
func (m *Marker) eachPiece(ctx context.Context, start, end uint64, visit func(addr uint64, words []uint64)) {
	for addr := start; addr < end && end-addr >= wordSize; {
		words := m.piece[:min((end-addr)/wordSize, uint64(len(m.piece)))]
		if !m.read(ctx, addr, words) {
			return
		}
		visit(addr, words)
		addr += uint64(len(words)) * wordSize
	}
}
