package tracer

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/watch"
)

// A gatedWriter blocks until open is closed.
type gatedWriter struct {
	open chan struct{}
	text strings.Builder
}

func (w *gatedWriter) Write(p []byte) (int, error) {
	<-w.open
	return w.text.Write(p)
}

// traceNotices returns the trace of a watch that gives n notices while the output is blocked.
// They are notes, which wait in the same queue as findings.
func traceNotices(t *testing.T, n int) string {
	t.Helper()
	out := &gatedWriter{open: make(chan struct{})}
	var w watch.Watch
	err := Trace(t.Context(), Options{Output: out}, &w, func(context.Context) error {
		defer close(out.open)
		for range n {
			w.Tell("a notice")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.text.String()
}

func TestWhatASlowOutputLosesIsCounted(t *testing.T) {
	const few, many = 3, 5000
	if text := traceNotices(t, few); strings.Count(text, "a notice") != few || strings.Contains(text, "lost") {
		t.Errorf("of %d notices, got:\n%s", few, text)
	}
	text := traceNotices(t, many)
	want := fmt.Sprintf("and %d findings and notes were lost", many-strings.Count(text, "a notice"))
	if !strings.Contains(text, want) {
		t.Errorf("the trace lacks %q:\n%s", want, strings.ReplaceAll(text, prefix+"a notice\n", ""))
	}
}
