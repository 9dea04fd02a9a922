//go:build record

package diagnose_test

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// TestRecordPeers makes the fixtures of a client, before and after its servers fall silent.
func TestRecordPeers(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{NoCgo: true, Flags: []string{"-trimpath", "-tags=libraries"}})
	p := testtarget.Start(t, binary, "peers", "@vtdiag-ledger")
	recordTwoLooks(t, "go-patient-peer", p)
	p.Step(t)
	recordTwoLooks(t, "go-silent-peers", p)
}
