package pace

import (
	"runtime"
	"testing"
)

func TestOnlyWorkThatIsAloneHasOneWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	if alone, other := Workers(Alone(t.Context())), Workers(t.Context()); alone != 1 || other != 3 {
		t.Errorf("got %d workers alone, and else %d", alone, other)
	}
}
