package unwrap

import (
	"bytes"
	"html"
	"regexp"

	"github.com/charmbracelet/x/ansi"
)

var (
	// A frame has brackets and parentheses of its own, which pair up, in the link's text and in its address.
	markdownLink = regexp.MustCompile(`\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?:https?|mailto):(?:[^()]|\([^()]*\))*\)`)
	slackLink    = regexp.MustCompile(`<https?://[^|<>]*\|([^<>]*)>`)
	htmlLink     = regexp.MustCompile(`<a [^<>]*>([^<>]*)</a>`)
)

// removeMarkup returns a line without a terminal's escapes, and with the text of each link in its place.
func removeMarkup(line []byte) []byte {
	if len(line) > maxShaped*4 {
		return line
	}
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = []byte(ansi.Strip(string(line)))
	}
	if bytes.Contains(line, []byte("](")) {
		line = markdownLink.ReplaceAll(line, []byte("$1"))
	}
	if bytes.Contains(line, []byte("<http")) {
		line = slackLink.ReplaceAll(line, []byte("$1"))
	}
	if bytes.Contains(line, []byte("</a>")) {
		line = []byte(html.UnescapeString(string(htmlLink.ReplaceAll(line, []byte("$1")))))
	}
	return line
}
