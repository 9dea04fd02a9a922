package diagnose_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// askers describes tasks that wait for a peer.
type askers struct {
	count int
	// site is the application's function, or "" if the tasks are a library's own. It calls callee.
	site, callee string
	wait         dump.Wait
}

func diagnoseAskers(all ...askers) *dump.Dump {
	d := &dump.Dump{Interval: time.Second}
	next := uint64(1)
	for _, a := range all {
		stack := events.Stack{{Function: a.callee, Kind: events.LibraryFrame}}
		if a.site != "" {
			stack = append(stack, events.Frame{Function: a.site, File: "/src/main.go", Line: 7, Kind: events.AppFrame})
		}
		group := dump.Group{Task: dump.Task{Stack: stack, Wait: &a.wait}}
		for range a.count {
			group.IDs = append(group.IDs, next)
			next++
		}
		d.Unmounted = append(d.Unmounted, group)
	}
	diagnose.Snapshot(d)
	return d
}

func TestASilentPeerIsAWarningOnlyForSeveralRequestsOfTheApplication(t *testing.T) {
	silent := dump.Wait{Kind: dump.WaitNetwork, Peer: "10.0.0.5:80", Unchanged: true}
	recent, answering, idle, other := silent, silent, silent, silent
	recent.Unchanged, answering.Advancing, idle.Peer, other.Peer = false, true, "", "10.0.0.6:80"
	requests := func(n int, wait dump.Wait) askers { return askers{n, "main.get", "client.Do", wait} }
	for name, c := range map[string]struct {
		askers []askers
		want   []string
	}{
		"five requests": {[]askers{requests(5, silent)}, []string{"warning slow-peer main.get, culprits 5"}},
		"four requests": {[]askers{requests(4, silent)}, []string{"info slow-peer main.get, culprits 4"}},
		"more keep coming": {[]askers{requests(5, silent), requests(9, recent)},
			[]string{"warning slow-peer main.get, culprits 5"}},
		"others get answers": {[]askers{requests(50, answering)}, []string{"info slow-peer main.get, culprits 50"}},
		"all are recent":     {[]askers{requests(50, recent)}, nil},
		"idle connections":   {[]askers{requests(50, idle)}, nil},
		"a library's own":    {[]askers{{50, "", "client.read", silent}}, nil},
		"two peers": {[]askers{requests(3, silent), requests(6, other)},
			[]string{"warning slow-peer main.get, culprits 6", "info slow-peer main.get, culprits 3"}},
		"two sites": {[]askers{requests(2, silent), {3, "main.put", "client.Do", silent}},
			[]string{"warning slow-peer main.put, culprits 3, affected 2"}},
		"requests amid streams": {[]askers{{50, "main.watch", "client.Do", silent}, requests(5, silent)},
			[]string{"warning slow-peer main.get, culprits 5"}},
	} {
		if diff := cmp.Diff(c.want, describe(diagnoseAskers(c.askers...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestANameTellsAStreamFromARequest(t *testing.T) {
	silent := dump.Wait{Kind: dump.WaitNetwork, Peer: "10.0.0.5:80", Unchanged: true}
	for call, want := range map[[2]string]dump.Severity{
		{"main.watchConfig.func1.2", "client.Do"}:                dump.Info,
		{"main.(*feed).longPoll", "client.Do"}:                   dump.Info,
		{"main.run", "grpc.(*GenericClientStream[...]).Recv"}:    dump.Info,
		{"main.watch[...]", "client.Do"}:                         dump.Info,
		{"main.handle.func2", "io.Copy"}:                         dump.Info,
		{"main.run", "redis.cmdable.BLPop"}:                      dump.Info,
		{"shop.Feed.lambda$subscribe$0", "okhttp3.Call.execute"}: dump.Info,
		{"main.callUpstream", "grpc.(*ClientConn).Invoke"}:       dump.Warning,
		{"example.com/watch.(*Poller).details", "client.Do"}:     dump.Warning,
		{"shop.Prices.load", "java.io.InputStream.read"}:         dump.Warning,
	} {
		d := diagnoseAskers(askers{50, call[0], call[1], silent})
		if got := headlines(d); got != fmt.Sprint(want, " slow-peer") {
			t.Errorf("%s: got %q, want %s", call, got, want)
		}
	}
}

func TestSlowPeerNamesTheAddressAndTheLine(t *testing.T) {
	silent := dump.Wait{Kind: dump.WaitNetwork, Peer: "10.0.0.5:80", Unchanged: true}
	d := diagnoseAskers(askers{50, "main.get", "client.Do", silent}, askers{2, "main.put", "client.Do", silent})
	const want = "50 tasks in main.get (main.go:7) via client.Do have waited at least 1s for an answer " +
		"from 10.0.0.5:80, and 2 more elsewhere. None has got one."
	if !slices.ContainsFunc(d.Findings, func(f dump.Finding) bool { return f.Message == want }) {
		t.Errorf("got %+v", d.Findings)
	}
}

// The fixtures are made by TestRecordPeers.
func TestARealClientRaisesAWarningOnlyOnceItsRequestsAreStuck(t *testing.T) {
	const longPoll = "info slow-peer main.awaitRelease, culprits 1"
	for name, findings := range map[string][]string{
		"go-patient-peer": {longPoll},
		"go-silent-peers": {
			"warning slow-peer main.requestQuote, culprits 50", "warning slow-peer main.askLedger, culprits 6", longPoll,
		},
	} {
		if diff := cmp.Diff(findings, describe(readFixture(t, name+".why.json"))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
