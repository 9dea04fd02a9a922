//go:build linux

package proc

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestASocketHasAnOwnerOnlyWhileItIsOpen(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip("this machine lacks the address:", err)
			}
			defer listener.Close()
			client, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			local := netip.MustParseAddrPort(client.LocalAddr().String())
			remote := netip.MustParseAddrPort(client.RemoteAddr().String())
			asIPv6 := netip.AddrPortFrom(netip.AddrFrom16(local.Addr().As16()), local.Port())
			for _, spelling := range []netip.AddrPort{local, asIPv6} {
				if uid, err := SocketOwner(spelling, remote); err != nil || uid != os.Geteuid() {
					t.Errorf("the owner of %v is %d, %v; want %d", spelling, uid, err, os.Geteuid())
				}
			}

			client.Close()
			if uid, err := SocketOwner(local, remote); !errors.Is(err, errNoSocket) {
				t.Errorf("the owner of a closed socket is %d, %v", uid, err)
			}
		})
	}
}
