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

	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	discoverEvery = 10 * time.Millisecond
	// fullRate is how many programs are polled as often as one would be. More take turns.
	fullRate = 100
	// dormantPerLook is how many processes of no interest add discoverEvery to the
	// time between two looks at each.
	dormantPerLook = 25
)

// descendants watches all descendants of this process.
type descendants struct {
	family *kernel.Family
	opts   pin.Options
	// tracked counts the programs whose pins are tracked, and dormant the processes
	// that are looked at only in case they call exec.
	tracked, dormant atomic.Int64
	crowded          sync.Once
}

// newDescendants must be called before there are any.
func newDescendants(opts pin.Options) *descendants {
	opts.Threshold = cmp.Or(opts.Threshold, pin.DefaultThreshold)
	opts.Pool = &pin.Pool{Turn: opts.Threshold / 2 / fullRate}
	return &descendants{family: kernel.NewFamily(os.Getpid()), opts: opts}
}

// watch tracks their pins until ctx is done.
func (d *descendants) watch(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for pin.Sleep(ctx, pin.UntilTick(time.Now(), discoverEvery)) {
		for _, pid := range d.family.Newcomers() {
			wg.Go(func() {
				k, err := kernel.Open(pid)
				if err == nil {
					err = follow(ctx, k, func(k *kernel.Process) error { return d.watchProgram(ctx, k) })
				}
				if err != nil && !errors.Is(err, kernel.ErrExited) {
					d.opts.Tell(fmt.Sprintf("not watching process %d: %v", pid, err))
				}
			})
		}
	}
}

// watchProgram tracks k's program if it is of interest, and else waits for the next.
func (d *descendants) watchProgram(ctx context.Context, k *kernel.Process) error {
	if k.Forked {
		// After vfork it shares its parent's memory, so its exec cannot be seen there.
		return d.waitWhile(ctx, k.StillForked)
	}
	if !isBuildTool(k) {
		p, err := await(ctx, k, true)
		if err == nil {
			return d.track(ctx, p)
		} else if !errors.Is(err, errUnknown) {
			return err
		}
	}
	return d.waitWhile(ctx, k.Alive)
}

func (d *descendants) track(ctx context.Context, p Program) error {
	defer d.tracked.Add(-1)
	if d.tracked.Add(1) > fullRate {
		d.crowded.Do(func() {
			d.opts.Tell(fmt.Sprintf("more than %d programs run at once, so they take turns to be polled; short pins can be missed", fullRate))
		})
	}
	return Track(ctx, p, d.opts)
}

// waitWhile reports the end of a program once it is no longer the same, or nil if ctx is done first.
func (d *descendants) waitWhile(ctx context.Context, isSame func() bool) error {
	d.dormant.Add(1)
	defer d.dormant.Add(-1)
	for isSame() {
		period := discoverEvery * time.Duration(1+d.dormant.Load()/dormantPerLook)
		if !pin.Sleep(ctx, pin.UntilTick(time.Now(), period)) {
			return nil
		}
	}
	return kernel.ErrReplaced // or it has exited, which the search for its successor shows
}

// linger gives the trackers the time of a poll to see their programs exit, and end their pins.
func (d *descendants) linger() {
	const wait, longest = 20 * time.Millisecond, time.Second
	round := d.opts.Pool.Turn * time.Duration(max(d.tracked.Load(), 2*fullRate))
	ctx, cancel := context.WithTimeout(context.Background(), min(round+wait, longest))
	defer cancel()
	pin.Await(ctx, func() bool { return d.tracked.Load() == 0 })
}

// isBuildTool reports whether k runs the go command or one of its tools, which
// wait for children all the time.
func isBuildTool(k *kernel.Process) bool {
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
