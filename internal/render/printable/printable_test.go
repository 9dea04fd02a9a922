package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestString(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 日本":         "naïve 日本",
		"a\x1b[2J\r\n":     `a\x1b[2J\r\n`,
		"\u009b\u202e\xff": `\u009b\u202e\xff`,
	} {
		if got := String(in); got != want {
			t.Errorf("String(%q) = %q, want %q", in, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := String(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("%q is not printable", got)
		}
	})
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text") + "\u009b\x7f"
		encoded, _ := json.Marshal(want)
		encoded = JSON(encoded)
		var got string
		err := json.Unmarshal(encoded, &got)
		if err != nil || got != want || strings.ContainsFunc(string(encoded), unicode.IsControl) {
			t.Fatalf("%q became %q: %v", want, encoded, err)
		}
	})
}

func TestCount(t *testing.T) {
	for n, want := range map[int]string{0: "0 tasks", 1: "1 task", 999: "999 tasks", 1234567: "1,234,567 tasks"} {
		if got := Count(n, "task"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
