package testtarget_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestGoroutinesKeepsTheDepthOfElidedStacks(t *testing.T) {
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "stacks")
	deepest := slices.MaxFunc(p.Goroutines(t), func(a, b testtarget.Goroutine) int { return len(a.Stack) - len(b.Stack) })
	// The recursion has park above it and a closure below.
	if len(deepest.Stack) != 302 || deepest.Stack[0].Function != "main.park" || deepest.State != "chan receive" {
		t.Errorf("the deepest goroutine has %d frames, want 302 parked in main.park: %+v", len(deepest.Stack), deepest)
	}
}

func TestExhaustCrashesAtItsThreadLimit(t *testing.T) {
	status, stderr := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "exhaust").Wait(t)
	if status != 2 || !strings.Contains(stderr, "100-thread limit") || !strings.Contains(stderr, "main.readEmptyPipe") {
		t.Errorf("exit status %d, stderr:\n%.1000s", status, stderr)
	}
}
