//go:build linux

package golang

import (
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// The offsets in runtime.pollDesc. They are the same in every release, and only a program that sets
// deadlines has a descriptor of the type. They count only where the pollDesc points back to its waiter.
const (
	pollDescriptorField = 8
	pollReaderField     = 32
	pollWriterField     = 40
)

// maxNamedSockets bounds the connections that one worker describes by both
// their ends. The goroutine that waits for such a one is a group of its own.
const maxNamedSockets = 20_000

// readDescriptors describes the waits in the network poller by their sockets, or other files.
func (r *waitReader) readDescriptors() {
	extent := gobinary.Extent{Start: pollDescriptorField, End: pollWriterField + wordSize}
	r.eachWaiter(extent, objectFrom(fromDescriptor), func(w *waiter, poll fields) {
		fd := poll.int32(pollDescriptorField)
		switch {
		case poll.word(pollReaderField) == w.g:
			r.describeDescriptor(w, "read from ", fd)
		case poll.word(pollWriterField) == w.g && w.plan.isConnect:
			r.describeDescriptor(w, "connect ", fd)
		case poll.word(pollWriterField) == w.g:
			r.describeDescriptor(w, "write to ", fd)
		default:
			w.object = 0
		}
	})
}

func (r *waitReader) describeDescriptor(w *waiter, action string, fd int) {
	socket, isSocket := r.connections.Of(fd)
	w.peer = socket.Peer()
	switch {
	case !isSocket:
		w.detail = action + r.kernel.FileName(fd)
	case socket.Role == proc.Listening:
		w.detail = "accept on " + socket.String()
	case r.namedSockets == maxNamedSockets:
		w.detail = action + "one of many " + socket.Protocol + " sockets"
	default:
		r.namedSockets++
		w.detail = action + socket.String()
	}
}
