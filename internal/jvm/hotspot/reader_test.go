//go:build linux

package hotspot

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// readerOfInlinedCode returns a reader that knows one address, at which so many calls are inlined. It needs no process.
func readerOfInlinedCode(pc uint64, calls int) *Reader {
	r := (&VM{process: new(proc.Process)}).NewReader(false)
	m := &method{class: &Class{kind: "app"}, function: "Deep.call"}
	c := &code{pc: pc, method: m}
	for range calls {
		c.calls = append(c.calls, call{method: m})
	}
	r.codeByPC[pc] = c
	return r
}

func TestInlinedCallsCountTowardTheLimitOfFrames(t *testing.T) {
	const pc = 0x1000
	r := readerOfInlinedCode(pc, maxInlining)
	for range maxFrames / maxInlining {
		r.walked = append(r.walked, physicalFrame{pc: pc})
	}
	if trace := r.trace(); trace == nil || len(trace.Stack) != maxFrames {
		t.Fatalf("a stack at the limit is not whole: %v", r.TakeFault())
	}
	r.walked = append(r.walked, physicalFrame{pc: pc})
	if r.trace() != nil || r.TakeFault() == nil {
		t.Error("a stack over the limit is no fault")
	}
}

func TestAReaderOfAJVMThatNeverPausesForgetsToo(t *testing.T) {
	const pc = 0x1000
	r := readerOfInlinedCode(pc, 1)
	r.makeRoom(maxLearned)
	if r.codeByPC[pc] == nil {
		t.Fatal("it has forgotten while it had room")
	}
	r.makeRoom(0)
	if r.codeByPC[pc] != nil || r.size > maxLearned {
		t.Errorf("it keeps %d bytes, and the code %v", r.size, r.codeByPC[pc])
	}
}
