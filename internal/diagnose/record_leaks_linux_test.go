//go:build record

package diagnose_test

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// TestRecordLeaks makes the fixtures in which the heap was searched.
func TestRecordLeaks(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{NoCgo: true, Flags: []string{"-trimpath"}})
	for _, name := range []string{"chan-leak", "leak-mixed", "leak-cases", "leak-rotating"} {
		t.Run(name, func(t *testing.T) { recordTwoLooks(t, "go-"+name, testtarget.Start(t, binary, name)) })
	}
}
