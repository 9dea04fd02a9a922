package httpdump

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/vtdiag/vtdiag/dump"
)

// processAfter returns a process whose reads return only once released is closed, like those of one that hangs.
func processAfter(q Queue, released <-chan struct{}) *Process {
	p := q.Process(0)
	p.read = func(context.Context, depth) (*dump.Dump, error) {
		<-released
		return new(dump.Dump), nil
	}
	return p
}

func status(h http.Handler) int {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	return response.Code
}

func TestAProcessThatHangsHoldsUpOnlyItsOwnDumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := NewQueue()
		later, now := make(chan struct{}), make(chan struct{})
		close(now)
		hung, healthy := processAfter(queue, later), processAfter(queue, now)

		waiting := make(chan int, maxRequests)
		for range maxRequests {
			go func() { waiting <- status(hung.Dump()) }()
		}
		synctest.Wait()
		got := []int{status(hung.Why()), status(healthy.Why())}
		if want := []int{http.StatusTooManyRequests, http.StatusOK}; !slices.Equal(got, want) || len(waiting) > 0 {
			t.Errorf("got %v, want %v; %d requests did not wait", got, want, len(waiting))
		}
		for range maxRequests {
			if got := <-waiting; got != http.StatusServiceUnavailable {
				t.Errorf("a request that timed out got %d", got)
			}
		}

		close(later)
		if got := status(hung.Dump()); got != http.StatusOK {
			t.Errorf("once the process answers, a request got %d", got)
		}
	})
}
