//go:build linux

package e2e

import (
	"context"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// These users need no accounts.
const (
	ownerUID    = 60001
	strangerUID = 60002
)

var asOwner = []string{"--reuid=60001", "--regid=60001"}

// startWithIDs runs argv with the ids that setpriv's options give.
func startWithIDs(t *testing.T, options []string, argv ...string) *testtarget.Process {
	t.Helper()
	options = append(slices.Clone(options), "--clear-groups")
	need(t, slices.Concat([]string{"setpriv"}, options, []string{"true"})...)
	// setpriv keeps its capabilities until it execs, so env goes between.
	return testtarget.Start(t, "setpriv", slices.Concat(options, []string{"env"}, argv)...)
}

// as returns s with a client whose sockets belong to a user.
func (s served) as(uid int) served {
	dial := func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		var wg sync.WaitGroup
		wg.Go(func() {
			runtime.LockOSThread() // The thread ends with the goroutine, and takes its changed id with it.
			if err = unix.Setfsuid(uid); err == nil {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
			}
		})
		wg.Wait()
		return conn, err
	}
	s.client = &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	return s
}

// wantAccess checks that each page of p and the index show it, or that none does.
func (s served) wantAccess(t *testing.T, who string, p *testtarget.Process, isAllowed bool) {
	t.Helper()
	// The slow pages get a bad parameter, so that no time is spent on them.
	allowed := map[string]int{
		"/dump/" + pid(p):                   http.StatusOK,
		"/why/" + pid(p) + "?format=none":   http.StatusBadRequest,
		"/profile/" + pid(p) + "?seconds=0": http.StatusBadRequest,
	}
	for path, want := range allowed {
		if !isAllowed {
			want = http.StatusForbidden
		}
		got, _ := s.get(t, path)
		wantEqual(t, "the status of "+path+" for "+who, got, want)
	}
	wantEqual(t, "whether the index lists it for "+who, strings.Contains(s.page(t, "/"), "<td>"+pid(p)+"<"), isAllowed)
}

func TestServeShowsAProcessOnlyToRootAndItsOwner(t *testing.T) {
	t.Parallel()
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	secret := copyBinary(t, binary)
	check(t, os.Chmod(secret, 0o711)) // A program that its user cannot read is not dumpable.
	owned := startWithIDs(t, asOwner, binary, "idle")
	withCapability := append([]string{"--inh-caps=+kill", "--ambient-caps=+kill"}, asOwner...)
	guarded := map[string]*testtarget.Process{
		"not dumpable": startWithIDs(t, asOwner, secret, "idle"),
		"setuid":       startWithIDs(t, []string{"--ruid=60001", "--euid=60002", "--regid=60001"}, binary, "idle"),
		"setgid":       startWithIDs(t, []string{"--reuid=60001", "--rgid=60001", "--egid=60002"}, binary, "idle"),
		"capable":      startWithIDs(t, withCapability, binary, "idle"),
	}
	pids := []string{pid(owned)}
	for _, p := range guarded {
		pids = append(pids, pid(p))
	}
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			trial, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip("this machine lacks the address:", err)
			}
			check(t, trial.Close())
			s := awaitServer(t, vtdiag(t, append([]string{"serve", "-listen", address}, pids...)...))
			for _, pid := range pids {
				s.as(strangerUID).awaitMetric(t, `vtdiag_target_up{pid="`+pid+`".* 1`)
			}
			s.wantAccess(t, "root", owned, true)
			s.as(ownerUID).wantAccess(t, "the owner", owned, true)
			s.as(strangerUID).wantAccess(t, "a stranger", owned, false)
			for kind, p := range guarded {
				s.wantAccess(t, "root, if "+kind, p, true)
				s.as(ownerUID).wantAccess(t, "who started it, if "+kind, p, false)
				s.as(strangerUID).wantAccess(t, "another user, if "+kind, p, false)
			}
		})
	}
}

func TestServeAnswersItsOwnUser(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	const capabilities = "+sys_ptrace,+dac_read_search"
	setpriv := slices.Concat([]string{"setpriv", "--clear-groups", "--inh-caps=" + capabilities,
		"--ambient-caps=" + capabilities}, asOwner)
	need(t, append(setpriv, "true")...)
	argv := []string{copyBinary(t, testtarget.CLI(t)), "serve", "-listen", "127.0.0.1:0", pid(p)}
	s := awaitServer(t, command(t, slices.Concat(setpriv, argv)...))
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	s.as(ownerUID).wantAccess(t, "the server's user", p, true)
	s.as(strangerUID).wantAccess(t, "a stranger", p, false)
}

// In a user namespace that maps nobody, the server, its target and every client seem to be one user.
func TestServeRefusesAClientThatItCannotIdentify(t *testing.T) {
	t.Parallel()
	need(t, "unshare", "-U", "true")
	p := testtarget.Start(t, "unshare", "-U", testtarget.Build(t, testtarget.Options{}), "idle")
	s := awaitServer(t, command(t, "nsenter", "--target", pid(p), "--user", "--preserve-credentials",
		testtarget.CLI(t), "serve", "-listen", "127.0.0.1:0", pid(p)))
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	for _, path := range []string{"/", "/dump/" + pid(p), "/why/" + pid(p), "/profile/" + pid(p)} {
		status, body := s.get(t, path)
		wantEqual(t, "the status of "+path, status, http.StatusForbidden)
		wantPhrases(t, "the refusal", body, "cannot tell which user", "-web-config")
	}
}
