//go:build linux

package hotspot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/java"
)

// A poolState is what the scheduler says of itself. It is zero before JDK 25.
type poolState struct {
	parallelism int
	// active leaves out the carriers that are idle, or have been replaced.
	active int
	queued *int
}

// askScheduler needs no safepoint.
func (p *Process) askScheduler(ctx context.Context) poolState {
	if p.release() < firstWithScheduler {
		return poolState{}
	}
	answer, err := p.jcmd(ctx, "Thread.vthread_scheduler")
	state := poolState{parallelism: numberAfter(answer, "parallelism = "), active: numberAfter(answer, "active = ")}
	if err == nil && state.parallelism > 0 {
		state.queued = new(numberAfter(answer, "tasks = ") + numberAfter(answer, "submissions = "))
	}
	return state
}

func numberAfter(text, label string) (n int) {
	_, rest, _ := strings.Cut(text, label)
	_, _ = fmt.Sscanf(rest, "%d", &n) // zero if there is none
	return n
}

// poolSizes are the scheduler's settings.
type poolSizes struct{ parallelism, max int }

// askSizes derives them as the JDK does. They are zero if the JVM does not say.
func (p *Process) askSizes(ctx context.Context, parallelism int) poolSizes {
	const defaultMax = 256
	p.mu.Lock()
	sizes := p.sizes
	p.mu.Unlock()
	if sizes.parallelism > 0 {
		return sizes
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	properties, _ := p.jcmd(ctx, "VM.system_properties")
	if parallelism = cmp.Or(parallelism, numberAfter(properties, "\njdk.virtualThreadScheduler.parallelism=")); parallelism == 0 {
		info, _ := p.jcmd(ctx, "VM.info")
		parallelism = numberAfter(info, "(initial active ")
	}
	sizes.max = cmp.Or(numberAfter(properties, "\njdk.virtualThreadScheduler.maxPoolSize="), max(parallelism, defaultMax))
	sizes.parallelism = min(parallelism, sizes.max)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sizes = sizes
	return sizes
}

// isStarved reports whether tasks pin all the carriers that there will be.
func (p *Process) isStarved(ctx context.Context, tasks []dump.Task, carriers int, pool poolState) bool {
	if len(tasks) == 0 || slices.ContainsFunc(tasks, func(t dump.Task) bool { return t.Pin == nil }) {
		return false
	}
	if pool.parallelism > 0 && len(tasks) < pool.parallelism {
		return false
	}
	// The scheduler adds a carrier for each that the JDK knows to be blocking.
	// Before JDK 25, which says how many remain, those are in file I/O or Object.wait.
	holding := pool.active
	if pool.parallelism == 0 {
		for _, task := range tasks {
			if task.Pin.Reason != events.Syscall && !java.WaitsOnObject(task.Stack) {
				holding++
			}
		}
	}
	if len(tasks) < carriers && pool.parallelism > 0 {
		return false
	} else if pool.queued != nil && *pool.queued > 0 {
		return true // whatever it could add, it has not
	}
	sizes := p.askSizes(ctx, pool.parallelism)
	return sizes.parallelism > 0 && (holding >= cmp.Or(pool.parallelism, sizes.parallelism) || len(tasks) >= sizes.max)
}
