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

// handlerAfter returns a handler whose reads return only once released is closed, like those of a process that hangs.
func handlerAfter(q Queue, released <-chan struct{}) http.Handler {
	h := q.Handler(0).(*handler)
	h.read = func(context.Context, bool) (*dump.Dump, error) {
		<-released
		return new(dump.Dump), nil
	}
	return h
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
		hung, healthy := handlerAfter(queue, later), handlerAfter(queue, now)

		waiting := make(chan int, maxRequests)
		for range maxRequests {
			go func() { waiting <- status(hung) }()
		}
		synctest.Wait()
		got := []int{status(hung), status(healthy)}
		if want := []int{http.StatusTooManyRequests, http.StatusOK}; !slices.Equal(got, want) || len(waiting) > 0 {
			t.Errorf("got %v, want %v; %d requests did not wait", got, want, len(waiting))
		}
		for range maxRequests {
			if got := <-waiting; got != http.StatusServiceUnavailable {
				t.Errorf("a request that timed out got %d", got)
			}
		}

		close(later)
		if got := status(hung); got != http.StatusOK {
			t.Errorf("once the process answers, a request got %d", got)
		}
	})
}
