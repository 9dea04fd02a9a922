package pace

import (
	"context"
	"runtime"
)

type aloneKey struct{}

// Alone returns a context for work in the background, which is to stay on the calling
// goroutine. That leaves the other processors to what must be punctual.
func Alone(ctx context.Context) context.Context { return context.WithValue(ctx, aloneKey{}, true) }

// Workers returns how many goroutines a job may keep busy.
func Workers(ctx context.Context) int {
	if ctx.Value(aloneKey{}) != nil {
		return 1
	}
	return runtime.GOMAXPROCS(0)
}
