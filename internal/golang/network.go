//go:build linux

package golang

import (
	"strconv"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

// The offsets in runtime.pollDesc. They are the same in every release, and only a program that sets
// deadlines has a descriptor of the type. They count only where the pollDesc points back to its waiter.
const (
	pollDescriptorField = 8
	pollReaderField     = 32
	pollWriterField     = 40
)

// readDescriptors describes the waits in the network poller by their file descriptors.
func (r *waitReader) readDescriptors() {
	extent := gobinary.Extent{Start: pollDescriptorField, End: pollWriterField + wordSize}
	r.eachWaiter(extent, objectFrom(fromDescriptor), func(w *waiter, poll fields) {
		if poll.word(pollReaderField) != w.g && poll.word(pollWriterField) != w.g {
			w.object = 0
			return
		}
		w.detail = "descriptor " + strconv.Itoa(poll.int32(pollDescriptorField))
	})
}
