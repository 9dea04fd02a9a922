package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
)

var (
	errNotLocal = errors.New("this goes only to loopback clients that ask for a loopback host; " +
		"for others, set up authentication with -web-config")
	errNotOwner = errors.New("this goes only to root, the user of vtdiag serve and the process's owner, " +
		"and a process that is setuid, not dumpable or has capabilities has no owner; " +
		"use sudo, or set up authentication with -web-config")
	errChanged = errors.New("the process has ended, or changed its program or privileges, while it was read; try again")
)

// A client is who sent a request.
type client struct {
	// seesAll is true of root, the server's own user, and whoever has a password or a certificate.
	seesAll bool
	uid     int
}

// maySee reports whether the client may see the stacks, paths and labels of process pid.
func (c client) maySee(pid int) bool { return c.seesAll || ownedProgram(c.uid, pid) != "" }

// identify returns the sender of r. It fails for one who cannot be identified, and who may see nothing.
func (s *server) identify(r *http.Request) (client, error) {
	if s.isAuthenticated(r) {
		return client{seesAll: true}, nil
	}
	ours, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	theirs, err := netip.ParseAddrPort(r.RemoteAddr)
	if !isTCP || err != nil || !isLocal(r) {
		return client{}, errNotLocal
	}
	s.identifying.Lock()
	defer s.identifying.Unlock()
	uid, err := socketOwner(theirs, ours.AddrPort())
	if err != nil {
		return client{}, fmt.Errorf("cannot tell which user you are: %w; set up authentication with -web-config", err)
	}
	return client{seesAll: uid == 0 || uid == os.Geteuid(), uid: uid}, nil
}

// private serves the handler that pick returns for the process in the URL, but only to
// clients that may see it.
func (s *server) private(pick func(*watched) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := s.identify(r)
		if err != nil {
			refuse(w, err)
			return
		}
		pid, _ := strconv.Atoi(r.PathValue("pid"))
		s.mu.Lock()
		t := s.watched[pid]
		s.mu.Unlock()
		if t == nil {
			http.Error(w, "that process is not watched; the index page lists those that are", http.StatusNotFound)
			return
		}
		if !c.seesAll {
			program := ownedProgram(c.uid, pid)
			if program == "" {
				refuse(w, errNotOwner)
				return
			}
			w = guard(w, func() bool { return ownedProgram(c.uid, pid) == program })
		}
		pick(t).ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, why error) { http.Error(w, why.Error(), http.StatusForbidden) }

// A guardedWriter asks again whether its client may see a process, once that has been read.
// In the minutes that this can take, the process may exec a setuid program, or lose its pid to another.
type guardedWriter struct {
	http.ResponseWriter
	// admit sends a refusal if it returns false.
	admit func() bool
}

func guard(w http.ResponseWriter, isStillAllowed func() bool) http.ResponseWriter {
	return guardedWriter{w, sync.OnceValue(func() bool {
		if isStillAllowed() {
			return true
		}
		w.Header().Del("Content-Disposition")
		refuse(w, errChanged)
		return false
	})}
}

func (w guardedWriter) WriteHeader(status int) {
	if w.admit() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w guardedWriter) Write(data []byte) (int, error) {
	if !w.admit() {
		return 0, errChanged
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets an [http.ResponseController] set the connection's deadlines.
func (w guardedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// isLocal reports whether r comes from a user of this machine. The check of the host keeps out a web
// page whose name resolves to loopback. The check of the headers keeps out the clients of a local proxy.
func isLocal(r *http.Request) bool {
	sender, _ := netip.ParseAddrPort(r.RemoteAddr)
	name := (&url.URL{Host: r.Host}).Hostname()
	host, _ := netip.ParseAddr(name)
	return sender.Addr().IsLoopback() && (host.IsLoopback() || strings.EqualFold(name, "localhost")) &&
		r.Header.Get("Forwarded") == "" && r.Header.Get("X-Forwarded-For") == ""
}

// isAuthenticated reports whether the toolkit has checked who sent r. It reads
// its configuration anew for each request, so this does too.
func (s *server) isAuthenticated(r *http.Request) bool {
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		return true
	}
	user, _, sent := r.BasicAuth()
	config, err := readConfig(s.WebConfig)
	_, known := config.Users[user]
	return sent && known && err == nil
}

func readConfig(path string) (config web.Config, err error) {
	if path == "" {
		return config, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	err = yaml.Unmarshal(text, &config)
	return config, err
}
