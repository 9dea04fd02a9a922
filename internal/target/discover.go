//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/internal/hotspot"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const rescanEvery = 2 * time.Second

// A candidate is a process that Discover has seen.
type candidate struct {
	executable string
	// tries counts the looks at this program. The first may come before its runtime is up.
	tries int
	busy  atomic.Bool
}

// Discover calls use for each other process that can be read and whose command
// line matches, now and as they appear, until ctx is done. match may be nil.
// Each call has a goroutine of its own, which Discover does not wait for: a
// process on a dead file system can hang its reader. After each look at the
// machine, denied is told how many processes permissions hide.
func Discover(ctx context.Context, match *regexp.Regexp, use func(pid int), denied func(n int), note func(string)) error {
	const maxTries = 2
	known := map[int]*candidate{}
	for {
		pids, err := kernel.List()
		if err != nil {
			return err
		}
		before, hidden := known, 0
		known = make(map[int]*candidate, len(pids))
		for _, pid := range pids {
			executable, err := kernel.Executable(pid)
			c := before[pid]
			if c == nil || (c.executable != executable && !c.busy.Load()) {
				c = &candidate{executable: executable}
			}
			if known[pid] = c; errors.Is(err, fs.ErrPermission) {
				hidden++
			}
			if err != nil || c.tries == maxTries || pid == os.Getpid() || c.busy.Swap(true) {
				continue
			}
			c.tries++
			last := c.tries == maxTries
			go func() {
				defer c.busy.Store(false)
				if ok, err := isWanted(pid, match); ok {
					use(pid)
				} else if err != nil && last {
					note(fmt.Sprintf("not watching process %d: %v", pid, err))
				}
			}()
		}
		if denied(hidden); !pin.Sleep(ctx, rescanEvery) {
			return nil
		}
	}
}

// isWanted reports whether pid matches and can be read. It fails only for a
// process that the user would expect to be watched.
func isWanted(pid int, match *regexp.Regexp) (bool, error) {
	k, err := kernel.Open(pid)
	if err == nil {
		defer k.Close()
		if k.Forked || (match != nil && !match.MatchString(strings.Join(k.Command(), " "))) {
			return false, nil
		}
		_, err = open(k)
	}
	if errors.Is(err, hotspot.ErrStarting) {
		return true, nil
	} else if errors.Is(err, errUnknown) || errors.Is(err, kernel.ErrExited) {
		return false, nil
	}
	return err == nil, err
}

// Monitor is like [Watch], but outlasts a failure to read the process: it tells
// of that once, and keeps trying.
func Monitor(ctx context.Context, pid int, opts pin.Options) error {
	k, err := kernel.Open(pid)
	if err != nil {
		return processError(pid, err)
	}
	return processError(pid, follow(ctx, k, func(k *kernel.Process) error {
		var p Program // which remembers what it must not try again
		for told := false; ; told = true {
			var err error
			if p == nil {
				p, err = await(ctx, k, true)
			}
			if err == nil {
				err = Track(ctx, p, opts)
			}
			if ended := k.Check(); ended != nil {
				return ended
			} else if err == nil || errors.Is(err, errUnknown) || errors.Is(err, hotspot.ErrTooOld) {
				return err
			}
			if !told {
				opts.Tell(fmt.Sprintf("cannot read process %d: %v", pid, err))
			}
			if !pin.Sleep(ctx, rescanEvery) {
				return nil
			}
		}
	}))
}

// Container returns the ids of the container and the Kubernetes pod of process pid, or "".
func Container(pid int) (id, pod string) { return kernel.Container(pid) }
