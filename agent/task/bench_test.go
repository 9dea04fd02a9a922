package task_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/vtdiag/vtdiag/agent/task"
)

func nothing(context.Context) error { return nil }

func BenchmarkRun(b *testing.B) {
	for _, size := range []int{4, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = task.Run(b.Context(), "group", func(_ context.Context, g *task.Group) error {
					for range size {
						g.Go("work", nothing)
					}
					return nil
				})
			}
		})
	}
}
