package library

import (
	"slices"
	"testing"
)

func TestASlotHasOneHolderAtMost(t *testing.T) {
	type holds = map[uint64][]Hold
	for name, c := range map[string]struct {
		holds holds
		inUse int
		want  []uint64
	}{
		"one each":               {holds{2: {{Slot: 20}}, 1: {{Slot: 10}}}, 2, []uint64{1, 2}},
		"two pointers to one":    {holds{1: {{Slot: 10}, {Slot: 10, InCall: true}}}, 1, []uint64{1}},
		"two slots of one task":  {holds{1: {{}, {}}}, 2, []uint64{1, 1}},
		"shared and idle":        {holds{1: {{Slot: 10}}, 2: {{Slot: 10}}, 3: {{Slot: 30}}}, 2, []uint64{3}},
		"shared and used by one": {holds{1: {{Slot: 10}}, 2: {{Slot: 10, InCall: true}}}, 1, []uint64{2}},
		"shared and used by two": {holds{1: {{Slot: 10, InCall: true}}, 2: {{Slot: 10, InCall: true}}}, 1, nil},
		"more than are in use":   {holds{1: {{}}, 2: {{}}, 3: {{Slot: 30}}}, 2, nil},
	} {
		if got := Holders(c.holds, c.inUse); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
