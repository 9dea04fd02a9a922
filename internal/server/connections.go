package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// requestGrace is how long a connection may wait for a request before it can lose its place.
// It keeps a burst of clients from displacing those whose requests have yet to be read.
const requestGrace = 100 * time.Millisecond

// maxConnections returns how many clients to accept at once. Most descriptors are left to
// the watches, which miss pins if they cannot open a file.
func maxConnections() int {
	const share, least, most = 4, 2, 1024
	descriptors, err := descriptorLimit()
	if err != nil {
		return most
	}
	return int(min(max(descriptors/share, least), most))
}

// A doorman keeps a place free under a limit on connections, so that idle clients cannot lock
// out a scrape. When all places are taken, it closes the connection that has been idle for longest.
type doorman struct {
	places int

	mu sync.Mutex
	// idleSince has each open connection. The time is zero while it has a request.
	idleSince map[net.Conn]time.Time
	// retry is set while all places are taken, and no connection has used up its grace.
	retry *time.Timer
}

func newDoorman(places int) *doorman {
	return &doorman{places: places, idleSince: map[net.Conn]time.Time{}}
}

// track is the server's ConnState. A connection is not active until a request's whole header has come.
func (d *doorman) track(conn net.Conn, state http.ConnState) {
	d.mu.Lock()
	switch state {
	case http.StateNew, http.StateIdle:
		d.idleSince[conn] = time.Now()
	case http.StateActive:
		d.idleSince[conn] = time.Time{}
	case http.StateClosed, http.StateHijacked:
		delete(d.idleSince, conn)
	}
	d.mu.Unlock()
	d.makeRoom()
}

func (d *doorman) makeRoom() {
	conn := d.pickLeaver()
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // Closing the TLS session would wait for the client to read.
	}
	if conn != nil {
		_ = conn.Close() // It fails only if the server has just closed it.
	}
}

// pickLeaver returns and forgets the connection that must go now, or returns nil.
func (d *doorman) pickLeaver() net.Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.retry != nil {
		d.retry.Stop()
		d.retry = nil
	}
	if len(d.idleSince) < d.places {
		return nil
	}
	var idlest net.Conn
	for conn, since := range d.idleSince {
		if !since.IsZero() && (idlest == nil || since.Before(d.idleSince[idlest])) {
			idlest = conn
		}
	}
	if idlest == nil {
		return nil
	}
	if left := requestGrace - time.Since(d.idleSince[idlest]); left > 0 {
		d.retry = time.AfterFunc(left, d.makeRoom)
		return nil
	}
	delete(d.idleSince, idlest)
	return idlest
}
