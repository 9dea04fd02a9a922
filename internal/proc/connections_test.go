//go:build linux

package proc

import (
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// must returns a function that passes on what a call has opened, and closes it when the test ends.
func must[T io.Closer](opened T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = opened.Close() })
		return opened
	}
}

// descriptorOf returns the descriptor of a connection, a listener or a file.
func descriptorOf(t testing.TB, socket io.Closer) (fd int) {
	t.Helper()
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(n uintptr) { fd = int(n) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return fd
}

// nameOf returns an address as the kernel's tables have it. Go calls an unnamed Unix socket "@".
func nameOf(addr net.Addr) string {
	if addr.String() == "@" {
		return ""
	}
	return addr.String()
}

func TestBothEndsOfAConnectionAreDescribedAsTheyDescribeThemselves(t *testing.T) {
	for _, c := range []struct{ protocol, address string }{
		{"tcp", "127.0.0.1:0"}, {"tcp", "[::1]:0"}, {"unix", filepath.Join(t.TempDir(), "s")},
	} {
		listener := must(net.Listen(c.protocol, c.address))(t)
		server := listener.Addr().String()
		client := must(net.Dial(c.protocol, server))(t)
		accepted := must(listener.Accept())(t)
		pending := must(net.Dial(c.protocol, server))(t)

		connections := open(t, os.Getpid()).Connections()
		for fd, want := range map[int]Connection{
			descriptorOf(t, listener): {c.protocol, server, "", Listening},
			descriptorOf(t, client):   {c.protocol, nameOf(client.LocalAddr()), server, Dialled},
			descriptorOf(t, pending):  {c.protocol, nameOf(pending.LocalAddr()), server, Dialled},
			descriptorOf(t, accepted): {c.protocol, server, nameOf(client.LocalAddr()), Accepted},
		} {
			got, ok := connections.Of(fd)
			if !ok || got != want || (got.Peer() == server) != (want.Role == Dialled) {
				t.Errorf("got %#v with the peer %q, want %#v", got, got.Peer(), want)
			}
		}
	}
}

func TestADatagramSocketHasAPeerOnlyIfItIsConnected(t *testing.T) {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))(t)
	address := server.LocalAddr().String()
	client := must(net.Dial("udp", address))(t)

	connections := open(t, os.Getpid()).Connections()
	if got, _ := connections.Of(descriptorOf(t, server)); got.String() != "udp "+address || got.Peer() != "" {
		t.Errorf("the server is %#v", got)
	}
	if got, _ := connections.Of(descriptorOf(t, client)); got.Peer() != address {
		t.Errorf("the client is %#v, want the peer %s", got, address)
	}
}

func TestOnlyASocketIsAConnection(t *testing.T) {
	connections := open(t, os.Getpid()).Connections()
	for _, fd := range []int{descriptorOf(t, must(os.Open(os.DevNull))(t)), -1, 1 << 30} {
		if got, ok := connections.Of(fd); ok {
			t.Errorf("descriptor %d is %#v", fd, got)
		}
	}
}

func TestAListenerOnEveryAddressAcceptsOnEach(t *testing.T) {
	at := func(ip string, port uint64) netip.AddrPort { return addressOf(net.ParseIP(ip), port) }
	listening := listeners{at("0.0.0.0", 80): true, at("::", 443): true, at("10.0.0.1", 5432): true}
	for local, want := range map[netip.AddrPort]Role{
		at("10.0.0.2", 80):         Accepted,
		at("::ffff:10.0.0.2", 443): Accepted,
		at("10.0.0.1", 5432):       Accepted,
		at("10.0.0.2", 5432):       Dialled,
		at("10.0.0.1", 41000):      Dialled,
	} {
		if got := listening.roleOf(local); got != want {
			t.Errorf("%v has the role %v, want %v", local, got, want)
		}
	}
}

// BenchmarkConnections describes each of as many sockets as a process may usually open.
func BenchmarkConnections(b *testing.B) {
	const sockets = 10_000
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(b)
	var fds []int
	for range sockets / 2 {
		fds = append(fds, descriptorOf(b, must(net.Dial("tcp", listener.Addr().String()))(b)))
		fds = append(fds, descriptorOf(b, must(listener.Accept())(b)))
	}
	self := open(b, os.Getpid())
	for b.Loop() {
		connections := self.Connections()
		for _, fd := range fds {
			if _, ok := connections.Of(fd); !ok {
				b.Fatal("no socket behind descriptor ", fd)
			}
		}
	}
}
