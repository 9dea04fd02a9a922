//go:build libraries && agent && go1.27

package main

import (
	"context"

	"golang.org/x/sync/errgroup"
	weighted "golang.org/x/sync/semaphore"

	"github.com/vtdiag/vtdiag/agent/task"
)

func init() {
	poolCases["errgroup"] = errgroupLimit
	poolCases["weighted"] = weightedSemaphore
	poolCases["limiter"] = taskLimiter
}

func errgroupLimit(r *poolRecord) {
	var g errgroup.Group
	g.SetLimit(3)
	r.queue(1, func() {
		for {
			g.Go(func() error {
				r.keeps()
				return nil
			})
		}
	})
	r.size, r.inUse = 3, 3
}

// globalWeighted is laid out by the compiler, and is the program's only one.
var globalWeighted = weighted.NewWeighted(10)

// weightedSemaphore has room left, but not enough for its waiters.
func weightedSemaphore(r *poolRecord) {
	s := globalWeighted
	use := func(work func()) {
		check(s.Acquire(context.Background(), 3))
		defer s.Release(3)
		work()
	}
	startAndBlock(1, func() {
		use(func() {})
		park()
	})
	startAndBlock(3, func() { use(r.keeps) })
	r.queue(4, func() { use(r.keeps) })
	r.size, r.inUse = 10, 9
}

func taskLimiter(r *poolRecord) {
	limit := task.Limit(task.NewLimiter("db", 2))
	use := func() { check(task.Do(context.Background(), "query", calling(r.keeps), limit)) }
	startAndBlock(2, use)
	r.queue(3, use)
	r.size, r.inUse = 2, 2
}
