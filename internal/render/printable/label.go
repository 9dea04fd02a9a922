package printable

import (
	"fmt"
	"hash/fnv"
	"strings"
)

const maxLabel = 256

// Label returns s as the value of a metric's label: printable UTF-8 of at most
// 256 bytes. One that had to change ends in a hash, so that it stays distinct.
func Label(s string) string {
	text := String(s)
	if text == s && len(s) <= maxLabel {
		return s
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(s))
	suffix := fmt.Sprintf("~%016x", hash.Sum64())
	return strings.ToValidUTF8(text[:min(len(text), maxLabel-len(suffix))], "") + suffix
}
