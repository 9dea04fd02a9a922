package census

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/target"
)

const ms = time.Millisecond

// A crowd is some tasks of a fake program that wait alike.
type crowd struct {
	// Its tasks have the ids from first on.
	first, tasks uint64
	site         string
	kind         dump.WaitKind
	object       string
	// mark changes when they run.
	mark uint64
	// holder and hasLeaked are what a search finds.
	holder    uint64
	hasLeaked bool
}

// A fake is a program whose tasks follow a script, and whose reading costs a given time on the bubble's clock.
type fake struct {
	target.Program
	script                          func(age time.Duration) []crowd
	lookCost, holdersCost, heapCost time.Duration
	// fails, unless it is nil, gives the error of a look.
	fails func(age time.Duration) error
	// isUndecided, unless it is nil, says whether a search of the heap comes to nothing.
	isUndecided func(age time.Duration) bool

	started time.Time
	crowds  []crowd // of the last look

	mu sync.Mutex
	fakeRecord
}

// A fakeRecord is what has been done with a fake so far.
type fakeRecord struct {
	looks, holderSearches, heapSearches int
	spent                               time.Duration
	// latest is the last result, and stood has each change of the findings above info, as [verdictOf] words them.
	latest Result
	stood  []string
	notes  []string
}

// newBudget returns a budget that takes the time on the bubble's clock for CPU time.
func newBudget() *Budget {
	return &Budget{meter: func(job func()) time.Duration {
		start := time.Now()
		job()
		return time.Since(start)
	}}
}

// start takes censuses of f until the test ends.
func (f *fake) start(t *testing.T, opts Options) *fake {
	f.started = time.Now()
	if opts.Budget == nil {
		opts.Budget = newBudget()
	}
	opts.Tell = func(note string) { f.note(func() { f.notes = append(f.notes, note) }) }
	opts.Report = func(result Result) {
		f.note(func() {
			if now := verdictOf(result); now != verdictOf(f.latest) {
				f.stood = append(f.stood, now)
			}
			f.latest = result
		})
	}
	var wg sync.WaitGroup
	wg.Go(func() { Run(t.Context(), f, opts) })
	t.Cleanup(wg.Wait)
	return f
}

// verdictOf returns, for example, "critical deadlock in main.f".
func verdictOf(result Result) string {
	var lines []string
	for _, f := range result.Findings {
		if f.Severity != dump.Info {
			lines = append(lines, fmt.Sprintf("%s %s in %s", f.Severity, f.Kind, f.Site))
		}
	}
	return strings.Join(lines, ", ")
}

// at waits until the fake has an age, and returns its record.
func (f *fake) at(age time.Duration) fakeRecord {
	time.Sleep(age - time.Since(f.started))
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fakeRecord
}

func (f *fake) note(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *fake) spend(counter *int, cost time.Duration) {
	time.Sleep(cost)
	f.note(func() { *counter, f.spent = *counter+1, f.spent+cost })
}

func (*fake) Info() dump.Process { return dump.Process{PID: os.Getpid(), Runtime: dump.Go} }

func (f *fake) Look(context.Context) (*snapshot.Look, error) {
	f.spend(&f.looks, f.lookCost)
	age := time.Since(f.started)
	if f.fails != nil && f.fails(age) != nil {
		return nil, f.fails(age)
	}
	look := &snapshot.Look{Dump: &dump.Dump{Time: time.Now(), Process: f.Info()}}
	f.crowds = f.script(age)
	for _, c := range f.crowds {
		group := dump.Group{Task: dump.Task{
			Wait:  &dump.Wait{Kind: c.kind, Object: c.object},
			Stack: events.Stack{{Function: c.site, Kind: events.AppFrame}},
		}}
		if library, ok := strings.CutPrefix(c.site, "lib:"); ok {
			group.Task.Stack = events.Stack{
				{Function: "queue.Get", Kind: events.LibraryFrame}, {Function: library, Kind: events.LibraryFrame},
			}
		}
		for id := c.first; id < c.first+c.tasks; id++ {
			group.IDs, look.Marks = append(group.IDs, id), append(look.Marks, snapshot.Mark{Task: id, Wait: c.mark})
		}
		if c.tasks > 0 {
			look.Unmounted = append(look.Unmounted, group)
		}
	}
	return look, nil
}

// edit gives each group of d a wait of its own, and passes that on with the group's crowd.
func (f *fake) edit(d *dump.Dump, edit func(*dump.Wait, crowd)) {
	for task, ids := range waiters(d) {
		i := slices.IndexFunc(f.crowds, func(c crowd) bool { return c.first <= ids[0] && ids[0] < c.first+c.tasks })
		if i >= 0 {
			task.Wait = new(*task.Wait)
			edit(task.Wait, f.crowds[i])
		}
	}
}

func (f *fake) Explain(_ context.Context, d *dump.Dump) error {
	f.spend(&f.holderSearches, f.holdersCost)
	f.edit(d, func(wait *dump.Wait, c crowd) {
		holders := []dump.Holder{{Task: c.holder}}
		isListed := slices.ContainsFunc(d.Pools, func(p dump.Pool) bool { return p.Object == c.object })
		switch {
		case c.kind == dump.WaitPool && !isListed:
			d.Pools = append(d.Pools, dump.Pool{
				Kind: "database/sql", Object: c.object, Size: 1, InUse: 1, Waiting: int(c.tasks), Holders: holders,
			})
		case c.kind != dump.WaitPool && c.holder != 0:
			wait.Holders = holders
		}
	})
	return nil
}

func (f *fake) FindLeaks(_ context.Context, d *dump.Dump, _ []dump.Group, _ time.Duration) error {
	f.spend(&f.heapSearches, f.heapCost)
	d.LeakSearch = new(dump.LeakSearch)
	if f.isUndecided != nil && f.isUndecided(time.Since(f.started)) {
		d.LeakSearch.Undecided, d.Notes = 1, append(d.Notes, "The process kept running.")
		return nil
	}
	f.edit(d, func(wait *dump.Wait, c crowd) {
		if c.hasLeaked && wait.Unchanged {
			wait.Leak = dump.Leak{Certainty: dump.Proven, StackBytes: 2048}
		}
	})
	return nil
}

// always returns a script in which nothing moves.
func always(crowds ...crowd) func(time.Duration) []crowd {
	return func(time.Duration) []crowd { return crowds }
}

var (
	idleWorkers = crowd{first: 1000, tasks: 50, site: "main.work", kind: dump.WaitReceive, object: "jobs"}
	sleeper     = crowd{first: 1, tasks: 1, site: "main.reload", kind: dump.WaitSleep}
	// queue waits for a lock that sleeper holds.
	queue      = crowd{first: 100, tasks: 30, site: "main.read", kind: dump.WaitMutex, object: "cache", holder: 1}
	deadlocked = []crowd{
		{first: 7, tasks: 1, site: "main.transfer", kind: dump.WaitMutex, object: "a", holder: 8},
		{first: 8, tasks: 1, site: "main.transfer", kind: dump.WaitMutex, object: "b", holder: 7},
	}
)

const (
	leakInFetch        = "warning task-leak in main.fetch"
	stuckInReload      = "critical stuck-lock in main.reload"
	deadlockInTransfer = "critical deadlock in main.transfer"
)
