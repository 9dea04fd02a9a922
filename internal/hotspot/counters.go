//go:build linux

package hotspot

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// readCounters reads the JVM's performance counters from a line of its maps.
// They are a file too, but memory needs no path that the JVM controls.
func (p *Process) readCounters(mapping string) map[string]string {
	const maxSize = 2 << 20 // the most that -XX:PerfDataMemorySize allows
	var start, end int64
	if _, err := fmt.Sscanf(mapping, "%x-%x", &start, &end); err != nil {
		return nil
	}
	data := make([]byte, min(max(end-start, 0), maxSize))
	n, _ := p.kernel.ReadAt(data, start)
	return parseCounters(data[:n])
}

// parseCounters returns the counters that are strings, by name.
func parseCounters(data []byte) map[string]string {
	const magic, prologueSize, entrySize = "\xca\xfe\xc0\xc0", 32, 20
	if len(data) < prologueSize || string(data[:len(magic)]) != magic {
		return nil
	}
	text := func(entry []byte, offset uint32) string {
		s, _, _ := bytes.Cut(entry[min(int(offset), len(entry)):], []byte{0})
		return string(s)
	}
	order, counters := binary.NativeEndian, map[string]string{}
	// An entry has its size, the offset of its name, its length, its type, and
	// the offset of its value.
	for rest := data[min(int(order.Uint32(data[24:])), len(data)):]; len(rest) >= entrySize; {
		size := int(order.Uint32(rest))
		if size < entrySize || size > len(rest) {
			break
		}
		if entry := rest[:size]; entry[12] == 'B' {
			counters[text(entry, order.Uint32(entry[4:]))] = text(entry, order.Uint32(entry[16:]))
		}
		rest = rest[size:]
	}
	return counters
}
