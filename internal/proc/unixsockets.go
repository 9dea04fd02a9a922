//go:build linux

package proc

// The kernel's table of Unix sockets gives a server's path for its listener and for each connection that
// it has accepted. The client's end has no path, and the table does not say which server it belongs to.
// Only the sock_diag interface of netlink pairs the two ends, and only within the caller's network
// namespace. So for a process in another namespace, the server of a Unix socket is unknown.

import (
	"encoding/binary"
	"iter"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// These are the values of the columns Flags and St in /proc/net/unix.
const (
	unixAcceptsConnections = 1 << 16
	unixIsConnected        = 3
)

func unixSockets(fs procfs.FS) (socketTable, error) {
	sockets, err := fs.NetUNIX()
	if sockets == nil {
		return nil, err
	}
	table := make(socketTable, len(sockets.Rows))
	listening := map[string]bool{}
	for _, s := range sockets.Rows {
		if s.Flags&unixAcceptsConnections != 0 && s.Path != "" {
			listening[s.Path] = true
		}
	}
	for _, s := range sockets.Rows {
		c := Connection{Protocol: "unix", Local: s.Path}
		switch {
		case s.Flags&unixAcceptsConnections != 0:
			c.Role = Listening
		case s.State != unixIsConnected:
		case listening[s.Path]:
			c.Role = Accepted
		default:
			c.Role = Dialled
		}
		table[s.Inode] = c
	}
	// A socket's inode is unique across namespaces, so no pair of another one matches.
	for inode, otherEnd := range unixPairs() {
		if c, ok := table[inode]; ok {
			c.Remote = table[otherEnd].Local
			table[inode] = c
		}
	}
	return table, err
}

// These are from linux/unix_diag.h.
const (
	unixDiagShowPeer    = 1 << 2
	unixDiagShowPending = 1 << 3
	unixDiagPeer        = 2
	unixDiagPending     = 3
	// A reply is a struct unix_diag_msg, and then attributes.
	unixDiagInodeOffset = 4
	unixDiagMessageSize = 16
)

// A unixDiagRequest is a netlink header and a struct unix_diag_req.
type unixDiagRequest struct {
	header          unix.NlMsghdr
	family, _       uint8
	_               uint16
	states, _, show uint32
	_               [2]uint32
}

// unixPairs returns the inode of the other end of each Unix socket in the caller's network namespace.
// Until a connection is accepted, that is the listener. The result is empty if netlink is forbidden.
func unixPairs() map[uint64]uint64 {
	request := unixDiagRequest{family: unix.AF_UNIX, states: ^uint32(0), show: unixDiagShowPeer | unixDiagShowPending}
	request.header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	inodeAt := func(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
	pairs := map[uint64]uint64{}
	for reply := range askSockDiag(request) {
		inode := inodeAt(reply[unixDiagInodeOffset:])
		for kind, value := range netlinkAttributes(reply[unixDiagMessageSize:]) {
			switch {
			case kind == unixDiagPeer && inodeAt(value) != 0:
				pairs[inode] = inodeAt(value)
			case kind == unixDiagPending:
				for client := range slices.Chunk(value, 4) {
					pairs[inodeAt(client)] = inode
				}
			}
		}
	}
	return pairs
}

// askSockDiag returns the kernel's replies to a request, each of which is valid until the next. An error ends them.
func askSockDiag(request unixDiagRequest) iter.Seq[[]byte] {
	const maxDatagram = 32 << 10
	return func(yield func([]byte) bool) {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			return
		}
		defer unix.Close(fd)
		encoded, _ := binary.Append(nil, binary.NativeEndian, request) // Its size is fixed.
		_, err = unix.Write(fd, encoded)
		for buffer := make([]byte, maxDatagram); err == nil; {
			var n int
			// The kernel makes each part of its reply within these calls, so there is never one to wait for.
			n, _, err = unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
			replies, _ := syscall.ParseNetlinkMessage(buffer[:max(n, 0)])
			for _, reply := range replies {
				if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || !yield(reply.Data) {
					return
				}
			}
		}
	}
}

// netlinkAttributes returns the type and the value of each attribute in b.
func netlinkAttributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(b) >= unix.SizeofNlAttr {
			size, kind := int(binary.NativeEndian.Uint16(b)), binary.NativeEndian.Uint16(b[2:])
			if size < unix.SizeofNlAttr || size > len(b) || !yield(kind, b[unix.SizeofNlAttr:size]) {
				return
			}
			padded := (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
			b = b[min(padded, len(b)):]
		}
	}
}
