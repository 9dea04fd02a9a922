package snapshot

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/events"
)

// A value has an address of its own each time that it is built.
type value struct{ key string }

func build(key string) *value { return &value{key} }

func TestEqualKeysShareOneValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stacks Stacks[*value]
		var buffer []byte // Readers reuse theirs.
		first := map[string]*value{}
		for _, key := range rapid.SliceOf(rapid.StringMatching(`[ab]{0,3}`)).Draw(t, "keys") {
			buffer = append(buffer[:0], key...)
			got := stacks.Intern(buffer, build)
			if first[key] == nil {
				first[key] = got
			}
			if got != first[key] || got.key != key {
				t.Fatalf("%q gave %q at %p, and at first %p", key, got.key, got, first[key])
			}
		}
	})
}

func TestStacksAreForgottenOnlyPastTheBound(t *testing.T) {
	const entrySize = 1 + entryOverhead
	stacks := Stacks[*value]{MaxBytes: 2 * entrySize}
	for i, wantsFirst := range []bool{true, true, true, false} {
		stacks.Intern([]byte{byte(i)}, build)
		if _, hasFirst := stacks.Find([]byte{0}); hasFirst != wantsFirst {
			t.Errorf("after %d entries, the first is known: %v", i+1, hasFirst)
		}
	}
	if got := stacks.TotalBytes(); got != 4*entrySize {
		t.Errorf("the total is %d bytes, want %d", got, 4*entrySize)
	}
}

func TestAKnownKeyAllocatesNothing(t *testing.T) {
	var stacks Stacks[*value]
	key := make([]byte, 1000)
	stacks.Intern(key, build)
	if n := testing.AllocsPerRun(10, func() { stacks.Intern(key, build) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOnlyEqualStacksHaveEqualKeys(t *testing.T) {
	stacks := rapid.SliceOfN(rapid.SampledFrom([]events.Frame{
		{Function: "a"}, {File: "a"}, {Function: "a", Line: 1}, {Function: "a", Monitors: 1},
		{Function: "a", Kind: events.AppFrame},
	}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		a, b := stacks.Draw(t, "a"), stacks.Draw(t, "b")
		if same := bytes.Equal(AppendFrames(nil, a), AppendFrames(nil, b)); same != slices.Equal(a, b) {
			t.Fatalf("the keys are equal: %v", same)
		}
	})
}
