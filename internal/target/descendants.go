//go:build linux && (amd64 || arm64)

package target

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	// discoverEvery is the longest time between two looks for new processes.
	discoverEvery = 10 * time.Millisecond
	// dormantPerLook is how many processes of no interest add discoverEvery to the
	// time between two looks at each.
	dormantPerLook = 25
)

// descendants shows all descendants of this process to a visitor.
type descendants struct {
	family  *proc.Family
	visitor Visitor
	// period is the time between two looks for new processes.
	period time.Duration
	// inUse counts the programs that the visitor has, and dormant the processes
	// that are looked at only in case they call exec.
	inUse, dormant atomic.Int64
}

// newDescendants must be called before there are any.
func newDescendants(v Visitor) *descendants {
	return &descendants{family: proc.NewFamily(os.Getpid()), visitor: v, period: min(v.Interval, discoverEvery)}
}

// visit returns once ctx is done. The first descendant was started after began.
func (d *descendants) visit(ctx context.Context, began time.Time) {
	var wg sync.WaitGroup
	defer wg.Wait()
	hasFailed := false
	for before := began; ctx.Err() == nil; {
		pids, err := d.family.Newcomers()
		if err != nil && !hasFailed {
			hasFailed = true
			d.visitor.Miss(fmt.Sprint("new processes may go unwatched: ", err))
		}
		for _, pid := range pids {
			wg.Go(func() { d.visitProcess(ctx, pid) })
		}
		pace.Sleep(ctx, pace.UntilTick(time.Now(), d.period))
		now := time.Now()
		d.visitor.Looked(before, now)
		before = now
	}
}

func (d *descendants) visitProcess(ctx context.Context, pid int) {
	k, err := proc.Open(pid)
	if err == nil {
		err = follow(ctx, k, func(k *proc.Process) error { return d.visitProgram(ctx, k) })
	}
	if err == nil || errors.Is(err, proc.ErrExited) {
		return
	}
	note := fmt.Sprintf("not watching process %d: %v", pid, err)
	if errors.Is(err, jvm.ErrTooOld) {
		d.visitor.Tell(note) // It has no virtual threads, and so no pins to miss.
	} else {
		d.visitor.Miss(note)
	}
}

// visitProgram shows k's program to the visitor if it is of interest, and else waits for the next.
func (d *descendants) visitProgram(ctx context.Context, k *proc.Process) error {
	if k.Forked {
		// After vfork it shares its parent's memory, so its exec cannot be seen there.
		return d.waitWhile(ctx, k.StillForked)
	}
	if !isBuildTool(k) {
		p, err := d.open(ctx, k)
		if err == nil {
			d.inUse.Add(1)
			defer d.inUse.Add(-1)
			return d.visitor.Use(ctx, p)
		}
		if !errors.Is(err, ErrUnknownRuntime) {
			return err
		}
	}
	return d.waitWhile(ctx, k.Alive)
}

// open waits for k's runtime to start, with a witness beside it. The witness also cuts the
// wait short when the program ends, as a wrapper's does when it calls exec.
func (d *descendants) open(ctx context.Context, k *proc.Process) (poll.Program, error) {
	opening, stop := context.WithCancel(ctx)
	w := newWitness(k)
	var witnessing sync.WaitGroup
	witnessing.Go(func() {
		defer stop()
		_ = d.waitWhile(opening, func() bool { // An end is reported below.
			w.look()
			return k.Alive()
		})
	})
	p, err := await(opening, k, true)
	stop()
	witnessing.Wait()
	if err != nil {
		return nil, cmp.Or(k.Check(), err)
	}
	return witnessed{p, w}, nil
}

// waitWhile reports the end of a program once it is no longer the same, or nil if ctx is done first.
func (d *descendants) waitWhile(ctx context.Context, isSame func() bool) error {
	d.dormant.Add(1)
	defer d.dormant.Add(-1)
	for isSame() {
		period := d.period + discoverEvery*time.Duration(d.dormant.Load()/dormantPerLook)
		if !pace.Sleep(ctx, pace.UntilTick(time.Now(), period)) {
			return nil
		}
	}
	return proc.ErrReplaced // or it has exited, which the search for its successor shows
}

// linger gives the visitor the time to see its programs exit. Orphans may go on.
func (d *descendants) linger() {
	const margin, longest = 20 * time.Millisecond, time.Second
	ctx, cancel := context.WithTimeout(context.Background(), min(margin+d.visitor.Lag(), longest))
	defer cancel()
	pace.Await(ctx, func() bool { return d.inUse.Load() == 0 })
}

// isBuildTool reports whether k runs the go command or one of its tools, which
// wait for children all the time.
func isBuildTool(k *proc.Process) bool {
	file, err := k.OpenExecutable()
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := buildinfo.Read(file); err == nil && info.Path != "" {
		return strings.HasPrefix(info.Path, "cmd/") && info.Main.Path == ""
	}
	// Some releases and packagers leave the toolchain without build information.
	path := k.Executable()
	return strings.HasSuffix(path, "/bin/go") || strings.Contains(path, "/pkg/tool/")
}
