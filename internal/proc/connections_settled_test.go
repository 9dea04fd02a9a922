//go:build linux

package proc

import (
	"net"
	"os"
	"testing"
)

func TestOnlyTheSocketsOfTheLookBeforeNeedNoTable(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	server := listener.Addr().String()
	known := descriptorOf(t, must(net.Dial("tcp", server))(t))
	other := descriptorOf(t, must(net.Dial("tcp", server))(t))
	p := open(t, os.Getpid())
	want, _ := p.Connections().Of(known)

	for range 2 {
		withoutTables := p.Connections()
		withoutTables.tables = nil
		if got, ok := withoutTables.Of(known); !ok || got != want || got.Peer() != server {
			t.Errorf("got %v for the socket that is known, want %v", got, want)
		}
		if got, ok := withoutTables.Of(other); ok {
			t.Errorf("got %v for the other", got)
		}
	}
}
