package traceback

import (
	"strconv"
	"strings"
	"time"
)

// Opening begins the first line of each goroutine.
const Opening = "goroutine "

// crashMark follows the id when the runtime dies, since Go 1.22.
const crashMark = " gp="

// A Header is what the first line of a goroutine says.
type Header struct {
	ID     uint64
	State  string
	Locked bool
	// Age is how long it has waited or been in a system call, in whole minutes.
	Age time.Duration
	// Leaked says that the runtime has proven that it can never wake, as it does for a profile of leaks.
	Leaked bool
	// Crash says that it has the form which the runtime uses when it dies.
	Crash bool
	// Labels is the text of its profiler labels, which Go 1.26 prints on request, and later ones by default.
	Labels string

	// semaphore is zero unless it waits for a lock. See [semaphoreOffsets].
	semaphore uint64
}

// IsHeader reports whether line is the first of a goroutine.
func IsHeader(line []byte) bool {
	_, _, ok := cutHeader(line)
	return ok
}

// cutHeader returns 7 and " [chan receive, 2 minutes]" of "goroutine 7 [chan receive,
// 2 minutes]:". A crash has more between the id and the bracket.
func cutHeader(line []byte) (id uint64, rest []byte, ok bool) {
	if !hasPrefix(line, Opening) || (!hasSuffix(line, "]:") && !hasSuffix(line, "}:")) {
		return 0, nil, false
	}
	text := line[len(Opening) : len(line)-1]
	id, rest = cutID(text)
	return id, rest, len(rest) < len(text) && (hasPrefix(rest, " [") || hasPrefix(rest, crashMark))
}

// cutID returns the number that text begins with, and what follows it.
func cutID(text []byte) (id uint64, rest []byte) {
	const maxDigits = 19
	digits := 0
	for ; digits < min(len(text), maxDigits) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		id = id*10 + uint64(text[digits]-'0')
	}
	return id, text[digits:]
}

func parseHeader(text string) Header {
	status, labels, _ := strings.Cut(strings.TrimPrefix(text, "["), "{")
	status = strings.TrimSuffix(strings.TrimRight(status, "] "), " labels:")
	state, facts, _ := strings.Cut(status, ",")
	state, afterMark, leaked := strings.Cut(strings.Replace(state, " (scan)", "", 1), " (leaked)")
	state += afterMark
	return Header{
		State: state, Locked: strings.Contains(facts, " locked to thread"),
		Age: parseAge(facts), Leaked: leaked, semaphore: semaphoreOffsets[state],
		Labels: strings.TrimSuffix(strings.TrimSuffix(labels, "]"), "}"),
	}
}

// parseAge returns the age that " 50 minutes, locked to thread" begins with, or zero.
func parseAge(facts string) time.Duration {
	const bits = 27 // More minutes would overflow a Duration.
	number, _, _ := strings.Cut(facts, " minutes")
	minutes, err := strconv.ParseUint(strings.TrimSpace(number), 10, bits)
	if err != nil {
		return 0
	}
	return time.Duration(minutes) * time.Minute
}

// ParseLabels parses `tenant: acme, "a b": "c, d"`. A profile has no space after the colon.
func ParseLabels(text string) (labels map[string]string) {
	next := func(separator string) (word string) {
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			word, _ = strconv.Unquote(quoted)
			text = strings.TrimPrefix(strings.TrimPrefix(text[len(quoted):], separator[:1]), " ")
		} else {
			word, text, _ = strings.Cut(text, separator)
		}
		return word
	}
	for text != "" {
		if labels == nil {
			labels = map[string]string{}
		}
		key := next(": ")
		labels[key] = next(", ")
	}
	return labels
}
