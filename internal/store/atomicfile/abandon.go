package atomicfile

import (
	"os"
	"sync"
)

// temporaries has as its keys the paths of the temporary files that exist.
var temporaries sync.Map

// Abandon removes the temporary files of the writes that are under way, which then fail.
// It is for a process that is about to exit without waiting for them.
func Abandon() {
	for path := range temporaries.Range {
		_ = os.Remove(path.(string)) // Its write may just have ended.
	}
}
