package task

import (
	"strconv"
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

func TestAMillionNamesStayWithinTheCap(t *testing.T) {
	const names = 1_000_000
	r := registry[int]{create: func(string) *int { return new(int) }}
	for i := range names {
		*r.get(strconv.Itoa(i))++
	}
	if n, rest := len(r.all()), *r.get(events.Other); n != events.MaxNames+1 || rest != names-events.MaxNames {
		t.Errorf("%d entries, with %d under %q", n, rest, events.Other)
	}
}
