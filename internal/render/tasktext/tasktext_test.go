package tasktext

import (
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

func TestRecursionIsFolded(t *testing.T) {
	var stack events.Stack
	for name := range strings.FieldsSeq("f f g h g h g h g main") {
		stack = append(stack, events.Frame{Function: name})
	}
	want := "f (2 times) > g h (these 2 calls 3 times) g main"
	if got := strings.Join(strings.Fields(Stack(stack, stack[2], events.Frame{}, false)), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
