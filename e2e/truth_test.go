//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// This file reads a scenario's own record of its calls, which is the truth that reports are judged by.

// A recordedCall is a line of that record.
type recordedCall struct {
	began, ended time.Time
}

func (c recordedCall) took() time.Duration { return c.ended.Sub(c.began) }

// within returns how much of the call lies between two times.
func (c recordedCall) within(from, to time.Time) time.Duration {
	return max(0, min(c.ended.Sub(from), to.Sub(from))-max(c.began.Sub(from), 0))
}

func recordPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "record")
}

// readCalls returns the calls of each function, in order.
func readCalls(t *testing.T, record string) map[string][]recordedCall {
	t.Helper()
	byFunction := map[string][]recordedCall{}
	for line := range strings.Lines(readFile(t, record)) {
		var function string
		var began, ended int64
		_, err := fmt.Sscan(line, &function, &began, &ended)
		check(t, err)
		byFunction[function] = append(byFunction[function], recordedCall{time.Unix(0, began), time.Unix(0, ended)})
	}
	return byFunction
}
