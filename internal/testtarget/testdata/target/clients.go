//go:build libraries

package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

func init() { scenarios["clients"] = clients }

// clients has a task in each of the waits of an HTTP client, each for a server of its own, and
// connections that are idle. It prints NAME=ADDRESS/TASK for each. The servers are asked for by
// a name, so only the connection has the address.
func clients() {
	var details []string
	start := func(name string, server net.Addr, function string, request func()) {
		id := make(chan string)
		go func() {
			id <- ownGoroutineID()
			request()
		}()
		task := <-id
		awaitWaitIn(task, function)
		details = append(details, name+"="+server.String()+"/"+task)
	}

	for _, protocol := range []string{"http1", "https1", "http2"} {
		for path, function := range map[string]string{"/headers": "oundTrip", "/body": "io.ReadAll"} {
			arrived := make(chan struct{})
			server, client, url := serveSilently(protocol, arrived)
			request := url + path
			start(protocol+path, server, function, func() { fetch(client, request) })
			<-arrived
		}
		_, client, url := serveSilently(protocol, nil)
		fetch(client, url+"/whole")
	}

	mute := must(net.Listen("tcp", "127.0.0.1:0"))
	time.AfterFunc(time.Hour, func() { mute.Close() })
	start("handshake", mute.Addr(), "getConn", func() { fetch(clientOf(mute.Addr(), new(http.Transport)), "https://example.com") })
	await(1, "IO wait", "clientHandshake")

	full := fullListener()
	start("dial", full, "getConn", func() { fetch(clientOf(full, new(http.Transport)), "http://example.com") })
	await(1, "IO wait", "connect")
	ready(details...)
}

// awaitWaitIn returns once the task with this id is blocked in a function.
func awaitWaitIn(id, function string) {
	poll(func() bool {
		_, stack, _ := strings.Cut(allStacks(), "goroutine "+id+" [")
		stack, _, _ = strings.Cut(stack, "\n\n")
		return !strings.HasPrefix(stack, "run") && strings.Contains(stack, function+"(")
	})
}

func fetch(client *http.Client, url string) {
	response := must(client.Get(url))
	defer response.Body.Close()
	must(io.ReadAll(response.Body))
}

// serveSilently starts a server that stops before the headers of /headers, and within the body of /body.
func serveSilently(protocol string, arrived chan<- struct{}) (net.Addr, *http.Client, string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (r.ProtoMajor == 2) != (protocol == "http2") {
			panic("the request came by " + r.Proto)
		}
		if r.URL.Path == "/whole" {
			return
		}
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
		}
		close(arrived)
		park()
	}))
	server.EnableHTTP2 = protocol == "http2"
	url := "https://example.com"
	if protocol == "http1" {
		url = "http://example.com"
		server.Start()
	} else {
		server.StartTLS()
	}
	address := server.Listener.Addr()
	return address, clientOf(address, server.Client().Transport.(*http.Transport)), url
}

// A meteredConn wraps a connection, as many programs do.
type meteredConn struct {
	bytes int
	net.Conn
}

// clientOf returns a client that connects to address, whatever a request names.
func clientOf(address net.Addr, transport *http.Transport) *http.Client {
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address.String())
		return meteredConn{Conn: conn}, err
	}
	return &http.Client{Transport: transport}
}
