//go:build linux

package hotspot

import "slices"

// LockedAt reports whether the call holds the monitor of an object, or waits to enter it. line is
// where it has taken that, or zero if its bytecode does not tell.
func (c Call) LockedAt(o Object) (line int, isLocked bool) {
	i := slices.IndexFunc(c.monitors, func(s slot) bool {
		return slices.ContainsFunc(c.reader.objectsInSlot(s.word, s.format), o.IsSame)
	})
	if i < 0 {
		return 0, false
	}
	m := c.call.method
	entries := openBlocks(c.reader.bytes(m.bytecode.start, int(m.bytecode.end-m.bytecode.start)), c.call.index)
	if m.isSynchronized {
		entries = slices.Insert(entries, 0, 0)
	}
	if len(entries) != len(c.monitors) {
		return 0, true
	}
	return m.lineAt(entries[i]), true
}

// openBlocks returns where each synchronized block that is open at an index has entered its monitor, outermost
// first. Compilers begin a block by saving the object and entering. They end it with a handler that leaves the
// monitor and throws again. The bytes are not decoded, so the caller must check the count.
func openBlocks(code block, index int) (entries []int) {
	const (
		aload, aload0, aload3, astore, astore0, astore3 = 0x19, 0x2a, 0x2d, 0x3a, 0x4b, 0x4e
		athrow, monitorEnter, monitorExit               = 0xbf, 0xc2, 0xc3
	)
	at := func(i int) uint8 { return code.uint8(uint64(i)) }
	for i := range min(index+1, len(code)) {
		followsStore := at(i-2) == astore || (astore0 <= at(i-1) && at(i-1) <= astore3)
		throwsNext := (at(i+1) == aload && at(i+3) == athrow) || (aload0 <= at(i+1) && at(i+1) <= aload3 && at(i+2) == athrow)
		switch {
		case at(i) == monitorEnter && followsStore:
			entries = append(entries, i)
		case at(i) == monitorExit && throwsNext && len(entries) > 0:
			entries = entries[:len(entries)-1]
		}
	}
	return entries
}
