package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
)

// private serves the handler that pick returns for the process in the URL, but only to
// clients that may see its paths and labels.
func (s *server) private(pick func(*watched) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLocal(r) && !s.isAuthenticated(r) {
			http.Error(w, "this goes only to loopback clients that ask for a loopback host; "+
				"for others, set up authentication with -web-config", http.StatusForbidden)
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
		pick(t).ServeHTTP(w, r)
	})
}

// isLocal reports whether r comes from a user of this machine. The check of the host keeps out a web
// page whose name resolves to loopback. The check of the headers keeps out the clients of a local proxy.
func isLocal(r *http.Request) bool {
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	name := (&url.URL{Host: r.Host}).Hostname()
	host, _ := netip.ParseAddr(name)
	return client.Addr().IsLoopback() && (host.IsLoopback() || strings.EqualFold(name, "localhost")) &&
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
