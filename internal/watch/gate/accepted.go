package gate

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// header opens a new file.
var header = []string{
	"# The sites at which vtdiag run -fail-on-pin accepts pins. A line has the reason, the function,",
	"# and for a JVM's monitor the function that holds it. Say in a comment why each is meant.",
}

// A Site is a place at which pins can be accepted. It has no line or file, so it outlasts edits.
type Site struct {
	Reason   events.Reason
	Function string
	// Holder is the function that holds the monitor of a monitor pin.
	Holder string
}

func (s Site) compare(other Site) int {
	return cmp.Or(
		cmp.Compare(s.Function, other.Function), cmp.Compare(s.Reason, other.Reason), cmp.Compare(s.Holder, other.Holder))
}

// String returns the site as a file has it.
func (s Site) String() string {
	text := string(s.Reason) + " " + quoteIfNeeded(s.Function)
	if s.Holder != "" {
		text += " " + quoteIfNeeded(s.Holder)
	}
	return text
}

// quoteIfNeeded keeps a name in one field. A Kotlin function's may have spaces.
func quoteIfNeeded(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || quoted != `"`+name+`"` || strings.ContainsAny(name, " #") {
		return quoted
	}
	return name
}

// Accepted is a file of accepted sites. It keeps the comments, so that adding to the file loses none.
// The zero value is empty.
type Accepted struct {
	sites map[Site]comments
	// opening has the comments at the top that an empty line sets apart, and closing those after the last site.
	opening, closing []string
}

// The comments of a site are the lines above it, and the rest of its own line.
type comments struct {
	above  []string
	beside string
}

func (a *Accepted) has(site Site) bool {
	_, ok := a.sites[site]
	return ok
}

// add accepts a site, with a comment that names its source file.
func (a *Accepted) add(site Site, file string) {
	if a.sites == nil {
		a.sites, a.opening = map[Site]comments{}, header
	}
	var c comments
	if file != "" {
		c.beside = "# in " + printable.String(path.Base(file))
	}
	a.sites[site] = c
}

// siteLine matches a reason, one or two names, and perhaps a comment.
var siteLine = func() *regexp.Regexp {
	const name = `("(?:[^"\\]|\\.)*"|[^\s"#]+)`
	return regexp.MustCompile(`^([a-z-]+)\s+` + name + `(?:\s+` + name + `)?\s*(#.*)?$`)
}()

// ReadAccepted reads a file of accepted sites, which may have CRLF and a BOM. An error names the line.
func ReadAccepted(r io.Reader) (Accepted, error) {
	a := Accepted{sites: map[Site]comments{}}
	var above []string
	lines := bufio.NewScanner(r)
	number := 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		switch {
		case strings.HasPrefix(line, "#"):
			above = append(above, line)
		case line != "":
			site, beside, ok := parseSite(line)
			if !ok {
				return Accepted{}, fmt.Errorf(
					"line %d is no site; write a reason and a function in UTF-8, as in: syscall main.load", number)
			}
			earlier := a.sites[site] // A merge of two branches can list a site twice.
			a.sites[site], above = comments{append(earlier.above, above...), cmp.Or(earlier.beside, beside)}, nil
		case len(a.sites) == 0 && len(above) > 0:
			a.opening, above = append(a.opening, above...), nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return Accepted{}, fmt.Errorf("line %d is longer than 64 KiB; give a file that -write-accept wrote", number)
	}
	a.closing = above
	return a, lines.Err()
}

func parseSite(line string) (site Site, comment string, ok bool) {
	match := siteLine.FindStringSubmatch(line)
	if match == nil {
		return Site{}, "", false
	}
	function, errFunction := unquote(match[2])
	holder, errHolder := unquote(match[3])
	return Site{events.Reason(match[1]), function, holder}, match[4], errFunction == nil && errHolder == nil
}

func unquote(field string) (string, error) {
	if strings.HasPrefix(field, `"`) {
		return strconv.Unquote(field)
	}
	return field, nil
}

// String returns the file, sorted by function.
func (a Accepted) String() string {
	lines := a.opening
	if a.sites == nil {
		lines = header
	}
	if len(lines) > 0 {
		lines = append(slices.Clone(lines), "")
	}
	for _, site := range slices.SortedFunc(maps.Keys(a.sites), Site.compare) {
		c := a.sites[site]
		lines = append(append(lines, c.above...), strings.TrimSpace(site.String()+" "+c.beside))
	}
	return strings.Join(append(lines, a.closing...), "\n") + "\n"
}
