// Package testtarget builds and starts the processes that tests diagnose.
//
// The program in testdata/target has a scenario for each situation with a known
// diagnosis; the comment on a scenario's function gives the right answer.
// Everything here but [Skip] needs Linux.
package testtarget

import (
	"os"
	"testing"
)

// Skip skips a test that this machine cannot run. With VTDIAG_NO_SKIP=1 it
// fails the test instead, so that CI cannot lose coverage unnoticed.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("VTDIAG_NO_SKIP") == "1" {
		t.Fatalf("VTDIAG_NO_SKIP=1 forbids this skip: %s", reason)
	}
	t.Skip(reason)
}
