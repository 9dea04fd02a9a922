package printable

import (
	"strconv"
	"strings"
	"time"
)

// Number returns n, which is not negative, with its thousands grouped: "5,000".
func Number(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count returns n with a regular noun: "1 task", "5,000 tasks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration returns d to about three digits: "25ms", "1.52s", "3m18s", "2h5m".
func Duration(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return d.String()
	case d < time.Millisecond:
		return d.Round(time.Microsecond).String()
	case d < 10*time.Millisecond:
		return d.Round(10 * time.Microsecond).String()
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(10 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	default:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
}

// Age returns the age of a pin, which is a lower bound if atLeast is set.
func Age(d time.Duration, atLeast bool) string {
	if atLeast {
		return "at least " + Duration(d)
	}
	return Duration(d)
}

// Percent returns "37%" for an estimated share of 0.37, and never more than "100%".
func Percent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return strconv.FormatFloat(100*min(share, 1), 'f', 0, 64) + "%"
}
