//go:build linux

package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

var (
	errNoSocket = errors.New("no process in this network namespace has that socket")
	errUnmapped = errors.New("the user has no id in this user namespace")
	errGuarded  = errors.New("it is setuid, setgid or not dumpable, or has capabilities")
)

// SocketOwner returns the user who made the TCP socket that is connected from local to remote,
// in the caller's network namespace.
func SocketOwner(local, remote netip.AddrPort) (uid int, err error) {
	// The kernel lists sockets a page at a time, and can skip one if others close meanwhile.
	const attempts = 3
	for range attempts {
		sockets, err := ownTCPSockets()
		if err != nil {
			return 0, err
		}
		if uid, ok := ownerAmong(sockets, local, remote); ok {
			return uid, checkMapped(uid)
		}
	}
	return 0, errNoSocket
}

// ownTCPSockets uses the files and not netlink, which a hardened service may not open.
//
//nolint:staticcheck // deprecated in favour of netlink
func ownTCPSockets() (procfs.NetTCP, error) {
	files, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	v4, err := files.NetTCP()
	if err != nil {
		return nil, err
	}
	v6, err := files.NetTCP6()
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // A kernel may lack IPv6.
		return nil, err
	}
	return append(v4, v6...), nil
}

func ownerAmong(sockets procfs.NetTCP, local, remote netip.AddrPort) (uid int, ok bool) {
	// An IPv6 socket can have an IPv4 connection, so each end may spell an address its own way.
	is := func(want netip.AddrPort, ip net.IP, port uint64) bool {
		return port == uint64(want.Port()) && ip.Equal(want.Addr().AsSlice())
	}
	for _, s := range sockets {
		// A socket that its process has closed lingers without an inode, and is listed as root's.
		if s.Inode != 0 && is(local, s.LocalAddr, s.LocalPort) && is(remote, s.RemAddr, s.RemPort) {
			return int(s.UID), true
		}
	}
	return 0, false
}

// Owner returns the user who could debug process pid without privileges, by the rule of ptrace(2).
// It fails if there is none, since the process may then know what the user who started it may not.
func Owner(pid int) (uid int, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return 0, err
	}
	// The files of a process that is not dumpable belong to root, although its folder does not.
	var mem unix.Stat_t
	if err := unix.Stat("/proc/"+strconv.Itoa(pid)+"/mem", &mem); err != nil {
		return 0, err
	}
	differ := func(ids [4]uint64) bool { return slices.Min(ids[:]) != slices.Max(ids[:]) }
	if differ(status.UIDs) || differ(status.GIDs) || status.CapPrm != 0 || uint64(mem.Uid) != status.UIDs[0] {
		return 0, errGuarded
	}
	return int(mem.Uid), checkMapped(int(mem.Uid))
}

// checkMapped fails if uid may stand for several users. The kernel shows all those who have
// no id in the caller's user namespace as one, usually nobody.
func checkMapped(uid int) error {
	const usualOverflowUID = 65534
	overflow, err := readNumber("/proc/sys/kernel/overflowuid")
	if err != nil {
		overflow = usualOverflowUID
	}
	if uid != overflow {
		return nil
	}
	mapping, err := os.ReadFile("/proc/self/uid_map")
	mapsAll := slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", fmt.Sprint(uint32(math.MaxUint32))})
	if mapsAll || errors.Is(err, fs.ErrNotExist) { // A kernel may lack user namespaces.
		return nil
	}
	return errUnmapped
}
