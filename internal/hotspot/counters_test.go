//go:build linux

package hotspot

import "testing"

func FuzzCounters(f *testing.F) {
	f.Add([]byte("\xca\xfe\xc0\xc0\x01\x02\x00\x01" + string(make([]byte, 16)) + "\x20\x00\x00\x00\x01\x00\x00\x00" +
		"\x18\x00\x00\x00\x14\x00\x00\x00\x02\x00\x00\x00B\x00\x00\x00\x16\x00\x00\x00a\x00b\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := 0
		for name, value := range parseCounters(data) {
			size += len(name) + len(value)
		}
		if size > 2*len(data) {
			t.Errorf("%d bytes gave %d", len(data), size)
		}
	})
}
