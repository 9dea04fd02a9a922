//go:build linux

package proc

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
)

// A Connection describes a socket.
type Connection struct {
	// Protocol is "tcp", "udp" or "unix".
	Protocol string
	// Local and Remote are addresses such as "10.0.0.5:5432" and "[::1]:80", or the paths of Unix
	// sockets. Each is empty if that end has none, or if it is unknown.
	Local, Remote string
	Role          Role
}

// A Role says how a socket came to be connected.
type Role int

// The roles of a socket.
const (
	Unconnected Role = iota
	Listening
	// Dialled is the client's end, also while it still connects. The kernel does not record that, so
	// a TCP connection counts as dialled unless its network namespace listens on its local address.
	Dialled
	// Accepted is the server's end.
	Accepted
)

// Peer returns the address of the server that the process has dialled, or "" if there is none.
func (c Connection) Peer() string {
	if c.Role != Dialled {
		return ""
	}
	return c.Remote
}

// String returns "tcp 10.0.0.4:41000->10.0.0.5:5432", or "unix /run/db.sock".
func (c Connection) String() string {
	if c.Protocol == "unix" || c.Remote == "" {
		return strings.TrimSpace(c.Protocol + " " + cmp.Or(c.Local, c.Remote))
	}
	return c.Protocol + " " + c.Local + "->" + c.Remote
}

// Connections describes the sockets of a process. It reads each of the kernel's tables at most once,
// and only if needed, so make a new one for each look at a process. It is safe for concurrent use.
type Connections struct {
	process *Process
	tables  socketTables
	// settled has the sockets that this look has found and that cannot change, and earlier those of the look
	// before, or nil. A table of TCP takes the kernel some 10 ms however few it lists, which these save.
	settled, earlier *settledSockets
}

type settledSockets struct {
	mu      sync.Mutex
	byInode socketTable
}

func (s *settledSockets) find(inode uint64) (found Connection, ok bool) {
	if s == nil {
		return Connection{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok = s.byInode[inode]
	return found, ok
}

// add keeps a socket, unless it may yet be connected elsewhere.
func (s *settledSockets) add(inode uint64, c Connection) {
	if c.Protocol == "tcp" && c.Role != Unconnected {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byInode[inode] = c
	}
}

// Connections returns the sockets of p, in its own network namespace.
func (p *Process) Connections() *Connections {
	settled := &settledSockets{byInode: socketTable{}}
	return &Connections{process: p, tables: p.socketTables(), settled: settled, earlier: p.settledSockets.Swap(settled)}
}

// Of describes the socket behind a descriptor, in one system call. It reports false for any other file,
// and for a socket that is newer than the tables. If vtdiag lacks the descriptors or the memory
// to read those, that is a failure (see [Failures]).
func (c *Connections) Of(fd int) (Connection, bool) {
	link, _ := c.process.descriptor(fd) // The process may have closed it since.
	inode, isSocket := socketInode(link)
	if !isSocket {
		return Connection{}, false
	}
	found, ok := c.earlier.find(inode)
	if !ok {
		var err error
		found, ok, err = c.tables.find(inode)
		if isShortage(err) {
			c.process.record("its sockets", err)
		}
	}
	c.settled.add(inode, found)
	return found, ok
}

// descriptor returns the kernel's name for an open file, such as a path or "socket:[4711]".
func (p *Process) descriptor(fd int) (string, error) {
	return readlinkAt(p.dir, "fd/"+strconv.Itoa(fd))
}

// socketInode returns the inode in the name of a descriptor, if that is a socket's.
func socketInode(name string) (inode uint64, isSocket bool) {
	digits, isSocket := strings.CutPrefix(name, "socket:[")
	inode, err := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return inode, isSocket && err == nil
}
