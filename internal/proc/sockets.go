//go:build linux

package proc

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// socketLifetime is how long the tables of sockets are used. They can be long,
// and a watch asks about each pin; a newer socket is named by its inode.
const socketLifetime = time.Second

type socketCache struct {
	mu     sync.Mutex
	made   time.Time
	tables socketTables
}

// recentSocket describes the socket with this inode, from tables that are shared for a time.
func (p *Process) recentSocket(inode uint64) (Connection, bool) {
	c := &p.sockets
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.made) > socketLifetime {
		c.tables = p.socketTables()
		defer func() { c.made = time.Now() }()
	}
	found, ok, _ := c.tables.find(inode) // Without it the caller gives a plainer name.
	return found, ok
}

// A socketTable has the sockets of one protocol, by inode.
type socketTable map[uint64]Connection

// socketTables has a reader for each protocol, which reads only once. With an error it gives what it has got.
type socketTables []func() (socketTable, error)

// socketTables returns those of the process's network namespace. The most costly to read come last.
func (p *Process) socketTables() socketTables {
	once := func(read func(procfs.FS) (socketTable, error)) func() (socketTable, error) {
		return sync.OnceValues(func() (socketTable, error) {
			fs, err := procfs.NewFS(p.path(""))
			if err != nil {
				return nil, err
			}
			return read(fs)
		})
	}
	return socketTables{once(unixSockets), once(udpSockets), once(tcpSockets)}
}

// find returns the socket with an inode. If there is none, err has the errors of the tables.
func (tables socketTables) find(inode uint64) (found Connection, ok bool, err error) {
	for _, read := range tables {
		table, readErr := read()
		if found, ok := table[inode]; ok {
			return found, true, nil
		}
		err = errors.Join(err, readErr)
	}
	return Connection{}, false, err
}

func udpSockets(fs procfs.FS) (socketTable, error) {
	v4, err4 := fs.NetUDP()
	v6, err6 := fs.NetUDP6()
	return ipSockets("udp", procfs.NetIPSocket(append(v4, v6...))), errors.Join(err4, err6)
}

// tcpSockets uses the files and not the netlink interface that replaces them,
// because only a process inside the namespace can use that.
//
//nolint:staticcheck // deprecated in favour of netlink
func tcpSockets(fs procfs.FS) (socketTable, error) {
	v4, err4 := fs.NetTCP()
	v6, err6 := fs.NetTCP6()
	return ipSockets("tcp", procfs.NetIPSocket(append(v4, v6...))), errors.Join(err4, err6)
}

func ipSockets(protocol string, sockets procfs.NetIPSocket) socketTable {
	listening := listeners{}
	for _, s := range sockets {
		if s.St == unix.BPF_TCP_LISTEN {
			listening[addressOf(s.LocalAddr, s.LocalPort)] = true
		}
	}
	table := make(socketTable, len(sockets))
	for _, s := range sockets {
		if s.Inode == 0 {
			continue // No process has it: it is closed, or not accepted yet.
		}
		local := addressOf(s.LocalAddr, s.LocalPort)
		c := Connection{Protocol: protocol, Local: local.String()}
		switch {
		case s.St == unix.BPF_TCP_LISTEN:
			c.Role = Listening
		case s.RemPort != 0:
			c.Role, c.Remote = listening.roleOf(local), addressOf(s.RemAddr, s.RemPort).String()
		}
		table[s.Inode] = c
	}
	return table
}

// addressOf gives an IPv4 address one form, although an IPv6 socket can have it too.
func addressOf(ip net.IP, port uint64) netip.AddrPort {
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// listeners is a set of the addresses on which sockets listen.
type listeners map[netip.AddrPort]bool

// roleOf returns the role of a connected socket with this local address.
func (l listeners) roleOf(local netip.AddrPort) Role {
	for _, addr := range []netip.Addr{local.Addr(), netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if l[netip.AddrPortFrom(addr, local.Port())] {
			return Accepted
		}
	}
	return Dialled
}
