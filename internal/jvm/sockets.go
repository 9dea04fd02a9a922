//go:build linux

package jvm

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// The functions here return the descriptor of the socket that a task waits for, or zero.

// polledSocket is for a virtual thread, which parks in a method of the JDK's poller.
func (r *reader) polledSocket(at place) uint64 {
	const descriptorArgument = 1 // The poller itself comes first.
	calls := r.callsOf(at, func(function string) bool { return strings.HasPrefix(function, java.PollFunction) })
	if len(calls) == 0 {
		return 0
	}
	return uint64(max(calls[0].Int(descriptorArgument), 0))
}

// socketOfSyscall is for a thread that is blocked in the kernel.
func (r *reader) socketOfSyscall(thread proc.Thread) uint64 {
	const pollOnAMD64 = 7 // arm64 has only ppoll, and its call of that number does not block.
	switch thread.Syscall {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_CONNECT:
		return thread.Args[0]
	case pollOnAMD64, unix.SYS_PPOLL:
		var descriptor [4]byte
		if _, err := r.kernel.ReadAt(descriptor[:], int64(thread.Args[0])); err == nil {
			return uint64(binary.NativeEndian.Uint32(descriptor[:]))
		}
	}
	return 0
}

// socketOfRequest is for a caller of HttpClient.send. That waits for a future which can cancel the
// exchange, and so leads to it. The future is the right one if this task is among its waiters.
func (r *reader) socketOfRequest(at place) uint64 {
	for _, call := range r.callsOf(at, func(function string) bool { return function == java.SendFunction }) {
		for _, future := range call.Objects() {
			if !hasClass(future, "jdk.internal.net.http.common.MinimalFuture") ||
				!followIfThere(future, "stack", "thread").IsSame(at.task) {
				continue
			}
			exchange := followIfThere(future, "cancelable", "cancelableRef", "referent", "exchange", "exchImpl")
			return socketOfConnection(followIfThere(exchange, "connection"))
		}
	}
	return 0
}

// socketOfConnection looks through the layers of HTTP/2, TLS and a proxy's tunnel.
func socketOfConnection(connection hotspot.Object) uint64 {
	for _, inner := range []string{"connection", "plainConnection", "delegate"} {
		if connection.Has(inner) {
			connection = connection.Follow(inner)
		}
	}
	channel := followIfThere(connection, "chan")
	return uint64(max(channel.Int(channel.Field("fdVal")), 0))
}

// followIfThere is like [hotspot.Object.Follow], but ends at null if a class lacks its field.
func followIfThere(o hotspot.Object, names ...string) hotspot.Object {
	for _, name := range names {
		if !o.Has(name) {
			return o.Null()
		}
		o = o.Follow(name)
	}
	return o
}
