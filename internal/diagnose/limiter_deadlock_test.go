package diagnose_test

import (
	"slices"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

func TestADeadlockNeedsBothTheLimitersWordAndItsHolders(t *testing.T) {
	for _, c := range []struct {
		fixture string
		stalled bool
		want    string
	}{
		{"go-nested-deadlock.json", true, "critical limiter-deadlock"},
		{"go-nested-deadlock.json", false, ""},
		{"go-saturated.json", true, ""},
	} {
		d := readFixture(t, c.fixture)
		d.Findings, d.LimiterStalled = nil, c.stalled
		diagnose.Snapshot(d)
		if got := headlines(d); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAWatchKeepsADeadlockBetweenListingsUntilTheLimiterMoves(t *testing.T) {
	var history diagnose.History
	for i, step := range []struct {
		review *dump.Dump
		want   string
	}{
		{&dump.Dump{LimiterStalled: true}, ""},
		{readFixture(t, "go-deadlock.json"), "critical limiter-deadlock"},
		{&dump.Dump{LimiterStalled: true}, "critical limiter-deadlock"},
		{&dump.Dump{}, ""},
		{&dump.Dump{LimiterStalled: true}, ""},
	} {
		step.review.Findings = nil
		history.Diagnose(step.review)
		if got := headlines(step.review); got != step.want {
			t.Errorf("review %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestWaitersOutsideAHolderAreAffectedAndACycleOfScopesEnds(t *testing.T) {
	limiter := &dump.Limiter{ID: 1, Name: "db", Limit: 1}
	waiter := func(scope, parent uint64, holds uint32) dump.Identity {
		scopes := []dump.Scope{{ID: scope, Parent: parent, Spawned: true, Holds: holds}}
		return dump.Identity{Awaits: limiter, Scopes: scopes}
	}
	d := &dump.Dump{LimiterStalled: true, Unmounted: []dump.Group{{
		IDs:        []uint64{1, 2, 3, 4},
		Identities: []dump.Identity{waiter(10, 0, 1), waiter(11, 10, 0), waiter(12, 13, 0), waiter(13, 12, 0)},
	}}}
	diagnose.Snapshot(d)
	if len(d.Findings) != 1 || !slices.Equal(d.Findings[0].Culprits, []uint64{1, 2}) || d.Findings[0].Affected != 2 {
		t.Errorf("got %+v", d.Findings)
	}
}
