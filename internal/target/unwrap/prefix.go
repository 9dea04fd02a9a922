package unwrap

import (
	"bytes"
	"slices"
	"strings"
)

// A Prefix is what a log had before the first line of a dump, as a sample of what it has before each.
type Prefix []byte

// varyingWords are the words that change between the lines of one program. Others, such as the name of a
// host, tell programs apart.
var varyingWords = strings.Fields(`trace debug info notice warn warning error err fatal severe
	jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm stdout stderr`)

// Strip returns line without the prefix, or whole if it has another. Two prefixes are the same
// if they differ only in numbers, durations, dates, levels and the spaces that pad those.
func (p Prefix) Strip(line []byte) []byte {
	text := TrimEnd(p)
	i, j, spaces := 0, 0, len(p)-len(text)
	for i < len(text) {
		switch {
		case j == len(line):
			return line
		case isDigit(text[i]) && isDigit(line[j]):
			i, j = skipNumber(text, i), skipNumber(line, j)
		case text[i] == line[j]:
			i, j = i+1, j+1
		case text[i] == ' ':
			i++
		case line[j] == ' ':
			j++
		default:
			word, wordInLine := varyingWordAt(text, i), varyingWordAt(line, j)
			if word.length == 0 || wordInLine.length == 0 {
				return line
			}
			i, j = word.end, wordInLine.end
			if i == len(text) && spaces > 0 {
				spaces = max(spaces+word.length-wordInLine.length, 1)
			}
		}
	}
	// The spaces that end the prefix are followed by the line's own indent.
	start := j
	for j < min(start+spaces, len(line)) && (line[j] == ' ' || line[j] == p[len(p)-1]) {
		j++
	}
	if j == start && j < len(line) && len(text) > 0 && spaces > 0 {
		return line
	}
	return line[j:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// skipNumber returns the end of a number, or of a duration such as 1m2.5s.
func skipNumber(text []byte, i int) int {
	for i < len(text) && (isDigit(text[i]) || text[i] == '.' || strings.IndexByte("hmsnuµ", text[i]) >= 0) {
		i++
	}
	return i
}

type span struct{ end, length int }

// varyingWordAt returns the word around text[i] if it is one of [varyingWords], and else an empty span.
func varyingWordAt(text []byte, i int) span {
	start, end := i, i
	for start > 0 && isLetter(text[start-1]) {
		start--
	}
	for end < len(text) && isLetter(text[end]) {
		end++
	}
	isWord := func(word string) bool { return bytes.EqualFold(text[start:end], []byte(word)) }
	if !slices.ContainsFunc(varyingWords, isWord) {
		return span{}
	}
	return span{end, end - start}
}
