package testtarget

import (
	"io"
	"strings"
	"testing"
)

// Traceback returns the text that runtime.Stack gives in the target, of all goroutines.
func (p *Process) Traceback(t testing.TB) string {
	t.Helper()
	_, err := io.WriteString(p.stdin, "stack\n")
	check(t, err)
	var text strings.Builder
	for line := p.readLine(t); line != "end"; line = p.readLine(t) {
		text.WriteString(line + "\n")
	}
	return text.String()
}
