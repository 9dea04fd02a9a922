package server

import (
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	net.Conn
	closed atomic.Bool
}

func (c *fakeConn) Close() error {
	c.closed.Store(true)
	return nil
}

func TestOnlyTheIdlestConnectionMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy, older, newer fakeConn
		wantClosed := func(when string, want ...bool) {
			t.Helper()
			got := []bool{busy.closed.Load(), older.closed.Load(), newer.closed.Load()}
			if !slices.Equal(got, want) {
				t.Errorf("%s, got the closed connections %v, want %v", when, got, want)
			}
		}
		d := newDoorman(3)
		d.track(&busy, http.StateNew)
		d.track(&busy, http.StateActive)
		d.track(&older, http.StateNew)
		time.Sleep(time.Minute)
		wantClosed("with a place free", false, false, false)

		d.track(&older, http.StateActive)
		d.track(&older, http.StateIdle)
		time.Sleep(requestGrace / 2)
		d.track(&newer, http.StateNew)
		wantClosed("within the grace", false, false, false)
		time.Sleep(time.Minute)
		wantClosed("after the grace", false, true, false)
	})
}
