//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const discoverEvery = 10 * time.Millisecond

// watchDescendants tracks the pins of all descendants of this process until ctx is done.
func watchDescendants(ctx context.Context, family *kernel.Family, opts pin.Options) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		for _, pid := range family.Newcomers() {
			wg.Go(func() {
				k, err := kernel.Open(pid)
				if err == nil {
					err = follow(ctx, k, func(k *kernel.Process) error { return watchDescendant(ctx, k, opts) })
				}
				if err != nil && !errors.Is(err, kernel.ErrExited) {
					opts.Tell(fmt.Sprintf("not watching process %d: %v", pid, err))
				}
			})
		}
		if !pin.Sleep(ctx, discoverEvery) {
			return
		}
	}
}

// watchDescendant tracks k's program if it is of interest, and else waits for the next.
func watchDescendant(ctx context.Context, k *kernel.Process, opts pin.Options) error {
	if k.Forked {
		// After vfork it shares its parent's memory, so its exec cannot be seen there.
		for pause := firstRetry; k.StillForked(); pause = min(2*pause, lastRetry) {
			if !pin.Sleep(ctx, pause) {
				return nil
			}
		}
		return kernel.ErrReplaced
	}
	if !isBuildTool(k) {
		p, err := await(ctx, k, true)
		if err == nil {
			return Track(ctx, p, opts)
		} else if !errors.Is(err, errUnknown) {
			return err
		}
	}
	for k.Alive() {
		if !pin.Sleep(ctx, discoverEvery) {
			return nil
		}
	}
	return k.Check()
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
