package focus

import (
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// Ignores reports whether task has a pin whose blocker or site, or a function on
// whose stack, matches ignore. A nil ignore matches nothing.
func Ignores(ignore *regexp.Regexp, task *dump.Task) bool {
	if ignore == nil || task.Pin == nil {
		return false
	}
	matches := func(f events.Frame) bool { return ignore.MatchString(f.Function) }
	return ignore.MatchString(task.Pin.BlockedOn) || matches(task.Pin.Site) || slices.ContainsFunc(task.Stack, matches)
}

// Either returns an expression that matches what earlier or pattern does. A nil earlier and an
// empty pattern each match nothing.
func Either(earlier *regexp.Regexp, pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return earlier, nil
	}
	if earlier == nil {
		return regexp.Compile(pattern)
	}
	// Joining the texts would let a (?i) or an open \Q of one reach into the other.
	either := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, text := range []string{earlier.String(), pattern} {
		parsed, err := syntax.Parse(text, syntax.Perl)
		if err != nil {
			return nil, err
		}
		either.Sub = append(either.Sub, parsed)
	}
	return regexp.Compile(either.String())
}
