// Package printable keeps text from a target from acting on a terminal.
package printable

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// String returns s with control characters and invalid UTF-8 written as Go escapes.
func String(s string) string {
	if isPlain(s) || (utf8.ValidString(s) && !strings.ContainsFunc(s, unsafeRune)) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unsafeRune(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// JSON returns compact encoded JSON with the same meaning, in which the control
// characters that JSON lets stand, such as the one-rune CSI, are escaped too.
func JSON(encoded []byte) []byte {
	if !slices.ContainsFunc(encoded, func(c byte) bool { return c > '~' }) {
		return encoded
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if unsafeRune(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// unsafeRune reports whether r can move the cursor or reorder a line.
func unsafeRune(r rune) bool {
	return unicode.IsControl(r) ||
		(r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

func isPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}
