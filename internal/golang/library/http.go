package library

// net/http's client. A goroutine that makes a request waits on a channel, while goroutines of the
// transport dial, write and read. Its frames lead to the connection, and that to the descriptor.
// Only while it reads a body by HTTP/1 does it wait in the network poller itself.

import (
	"cmp"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const (
	httpTransport = "net/http.(*Transport)."
	// maxWrappers bounds the values that are opened to find the socket of one connection.
	maxWrappers = 32
)

// http2Prefixes has the prefix of the names in each copy of the code of HTTP/2. The first is
// that of net/http before Go 1.27.
var http2Prefixes = []struct{ pkg, name string }{
	{"net/http.", "http2"}, {"net/http/internal/http2.", ""}, {"golang.org/x/net/http2.", ""},
}

func httpRules() []*Rule {
	rules := []*Rule{
		answerRule("net/http.(*persistConn).roundTrip", "an HTTP response", "net/http.persistConn", "conn"),
		{Function: httpTransport + "getConn", parkedIn: dump.WaitSelect, read: (*Reader).readDial},
		idleRule("net/http.(*persistConn).readLoop"),
		idleRule(httpTransport + "dialConnFor"),
		idleRule("net/http.(*persistConn).addTLS.func2"),
	}
	for _, h2 := range http2Prefixes {
		stream, conn := h2.pkg+h2.name+"clientStream", h2.pkg+"(*"+h2.name+"ClientConn)."
		body := answerRule(h2.pkg+h2.name+"transportResponseBody.Read", "the body of an HTTP/2 response", stream, "cc.tconn")
		body.parkedIn, body.depth = dump.WaitCondition, 3 // in pipe.Read, Cond.Wait and the runtime's part of that
		rules = append(rules, body, idleRule(conn+"readLoop"),
			answerRule(conn+"roundTrip", "an HTTP/2 response", stream, "cc.tconn"),
			answerRule(conn+"RoundTrip", "an HTTP/2 response", stream, "cc.tconn")) // before Go 1.23
	}
	return rules
}

// answerRule is for a function that waits in a select for an answer. Its frame has a pointer
// to the struct called owner, in which path leads to the net.Conn.
func answerRule(function, detail, owner, path string) *Rule {
	read := func(r *Reader, s *Stack) (Wait, bool) {
		for _, p := range r.live(s, r.find(s, function)) {
			if fd, ok := descriptorOf(r.view.Struct(owner, p).Field(path)); ok {
				return Wait{Kind: dump.WaitNetwork, Detail: detail, Socket: &fd}, true
			}
		}
		return Wait{}, false
	}
	return &Rule{Function: function, parkedIn: dump.WaitSelect, read: read}
}

// idleRule is for a goroutine that opens or reads a connection for others, whether or not any waits for it.
func idleRule(function string) *Rule {
	return &Rule{Function: function, parkedIn: dump.WaitNetwork, depth: anyDepth, IsIdle: true}
}

// descriptorOf returns the descriptor of a connection. It opens wrappers such as tls.Conn, and gives
// no answer if those lead to more than one socket.
func descriptorOf(conn gobinary.Value) (fd int, ok bool) {
	pending := []gobinary.Value{conn}
	for i := 0; i < len(pending); i++ {
		if len(pending) > maxWrappers {
			return 0, false
		}
		conn := pending[i].Elem()
		if conn.TypeName() == "net.conn" {
			inner, isOpen := descriptorIn(conn.Field("fd"))
			if !isOpen || (ok && inner != fd) {
				return 0, false
			}
			fd, ok = inner, true
			continue
		}
		for field := range conn.Fields() {
			// The names of such types end alike: net.Conn, *tls.Conn, *net.TCPConn, net.conn.
			if strings.HasSuffix(strings.ToLower(field.TypeName()), "conn") {
				pending = append(pending, field)
			}
		}
	}
	return fd, ok
}

// descriptorIn returns the descriptor of a net.netFD that is open.
func descriptorIn(socket gobinary.Value) (fd int, ok bool) {
	field := socket.Field("pfd.Sysfd")
	fd = field.Int()
	return fd, field.Exists() && fd >= 0
}

// IsDialer reports whether a go statement in this function may start a dial for net/http's client.
func IsDialer(creator string) bool {
	return strings.HasPrefix(creator, httpTransport) && creator != httpTransport+"dialConn"
}

// Dial returns what a goroutine that dials for net/http waits for, and the address of the request
// for a connection that it serves. That is zero for another goroutine.
func (r *Reader) Dial(s *Stack) (want uint64, wait Wait) {
	for _, p := range r.live(s, r.find(s, httpTransport+"dialConnFor")) {
		if w := r.view.Struct("net/http.wantConn", p); isWantConn(w) {
			return p, r.describeDial(s, w)
		}
	}
	return 0, Wait{}
}

// isWantConn reports whether memory is a wantConn, which has the request's scheme twice.
func isWantConn(w gobinary.Value) bool {
	scheme := w.Field("cm.targetScheme").Text()
	return (scheme == "http" || scheme == "https") && w.Field("key.scheme").Text() == scheme
}

func (r *Reader) describeDial(s *Stack, want gobinary.Value) Wait {
	if conn := r.receiver(s, r.find(s, "net/http.(*persistConn).addTLS")); conn != 0 {
		if fd, ok := descriptorOf(r.view.Struct("net/http.persistConn", conn).Field("conn")); ok {
			return Wait{Kind: dump.WaitNetwork, Detail: "a TLS handshake", Socket: &fd}
		}
	}
	wait := Wait{Kind: dump.WaitNetwork, Detail: "a new connection"}
	if socket := r.receiver(s, r.find(s, "net.(*netFD).connect")); socket != 0 {
		if fd, ok := descriptorIn(r.view.Struct("net.netFD", socket)); ok {
			wait.Socket = &fd
			return wait
		}
	}
	// There is no one socket yet, as while two addresses are tried at once.
	wait.Peer = cmp.Or(want.Field("cm.proxyURL.Host").Text(), want.Field("cm.targetAddr").Text())
	if r.find(s, "net.(*Resolver).lookupIPAddr") >= 0 {
		wait.Detail = "the look-up of its name"
	}
	return wait
}

// readDial returns the request for a connection that a goroutine in Transport.getConn has made.
func (r *Reader) readDial(s *Stack) (Wait, bool) {
	for _, p := range r.live(s, r.find(s, httpTransport+"getConn")) {
		if isWantConn(r.view.Struct("net/http.wantConn", p)) {
			return Wait{Dial: p}, true
		}
	}
	return Wait{}, false
}
