//go:build linux

package proc

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
)

func TestAHungReadIsGivenUpAndBarsOthersUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard hangGuard
		repaired := make(chan struct{})
		hang := func() error {
			<-repaired
			return nil
		}
		answer := func() error { return io.EOF }
		for i, read := range []func() error{hang, answer} {
			if err := guard.run(read); !errors.Is(err, errHung) {
				t.Errorf("read %d: got %v, want %v", i, err, errHung)
			}
		}
		close(repaired)
		synctest.Wait()
		if err := guard.run(answer); !errors.Is(err, io.EOF) {
			t.Errorf("after the repair: got %v, want the read's own error", err)
		}
	})
}
