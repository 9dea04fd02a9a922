package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// errEnough is the cause with which the losers of a race are cancelled.
var errEnough = fmt.Errorf("task: enough others have succeeded: %w", context.Canceled)

// First is a [Quorum] of one.
func First[T any](ctx context.Context, name string, fs ...func(context.Context) (T, error)) (T, error) {
	results, err := Quorum(ctx, name, 1, fs...)
	if err != nil {
		var zero T
		return zero, err
	}
	return results[0], nil
}

// Quorum runs fs side by side, as tasks called name+".try", and returns the
// first n results in the order that they came.
//
// As soon as it has them, or too many have failed, it cancels the others and
// waits for them. Its error then wraps [ErrNoQuorum] and each failure. It starts
// nothing unless n is between 1 and len(fs).
func Quorum[T any](ctx context.Context, name string, n int, fs ...func(context.Context) (T, error)) ([]T, error) {
	if n < 1 || n > len(fs) {
		return nil, fmt.Errorf("%w: %d of %d", ErrNoQuorum, n, len(fs))
	}
	if slices.ContainsFunc(fs, func(f func(context.Context) (T, error)) bool { return f == nil }) {
		return nil, ErrNilFunc
	}
	var (
		mu       sync.Mutex
		results  []T
		failures []error
	)
	err := Run(ctx, name, func(_ context.Context, g *Group) error {
		g.onError = func(_ *task, err error) {
			mu.Lock()
			defer mu.Unlock()
			if failures = append(failures, err); len(fs)-len(failures) < n {
				g.fail(fmt.Errorf("%w: %w", ErrNoQuorum, errors.Join(failures...)))
			}
		}
		for _, f := range fs {
			g.Go(name+".try", func(ctx context.Context) error {
				result, err := f(ctx)
				if err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				if results = append(results, result); len(results) == n {
					g.cancel(errEnough)
				}
				return nil
			})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results[:n:n], nil
}
