//go:build linux

package proc

import (
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// socketLifetime is how long the tables of sockets are used. They can be long,
// and a watch asks about each pin; a newer socket is named by its inode.
const socketLifetime = time.Second

type socketCache struct {
	mu     sync.Mutex
	made   time.Time
	tables []func() map[uint64]string
}

// socketName returns the addresses of the socket with this inode.
func (p *Process) socketName(inode uint64) (string, bool) {
	c := &p.sockets
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.made) > socketLifetime {
		c.tables = p.socketTables()
		defer func() { c.made = time.Now() }()
	}
	for _, table := range c.tables {
		if name, ok := table()[inode]; ok {
			return name, true
		}
	}
	return "", false
}

// socketTables returns readers of the sockets of the process's network
// namespace, by inode. The most costly to read come last.
func (p *Process) socketTables() []func() map[uint64]string {
	table := func(read func(procfs.FS, map[uint64]string)) func() map[uint64]string {
		return sync.OnceValue(func() map[uint64]string {
			names := map[uint64]string{}
			if fs, err := procfs.NewFS(p.path("")); err == nil {
				read(fs, names)
			}
			return names
		})
	}
	return []func() map[uint64]string{table(unixSockets), table(udpSockets), table(tcpSockets)}
}

func unixSockets(fs procfs.FS, names map[uint64]string) {
	sockets, err := fs.NetUNIX()
	if err != nil {
		return
	}
	for _, s := range sockets.Rows {
		name := s.Path
		if name == "" {
			name = "socket:[" + strconv.FormatUint(s.Inode, 10) + "]"
		}
		names[s.Inode] = "unix " + name
	}
}

func udpSockets(fs procfs.FS, names map[uint64]string) {
	v4, _ := fs.NetUDP()
	v6, _ := fs.NetUDP6()
	addIPSockets(names, "udp", procfs.NetIPSocket(append(v4, v6...)))
}

// tcpSockets uses the files and not the netlink interface that replaces them,
// because only a process inside the namespace can use that.
//
//nolint:staticcheck // deprecated in favour of netlink
func tcpSockets(fs procfs.FS, names map[uint64]string) {
	v4, _ := fs.NetTCP()
	v6, _ := fs.NetTCP6()
	addIPSockets(names, "tcp", procfs.NetIPSocket(append(v4, v6...)))
}

func addIPSockets(names map[uint64]string, protocol string, sockets procfs.NetIPSocket) {
	address := func(ip net.IP, port uint64) string {
		return net.JoinHostPort(ip.String(), strconv.FormatUint(port, 10))
	}
	for _, s := range sockets {
		name := protocol + " " + address(s.LocalAddr, s.LocalPort)
		if s.RemPort != 0 {
			name += "->" + address(s.RemAddr, s.RemPort)
		}
		names[s.Inode] = name
	}
}
