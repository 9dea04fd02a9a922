//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const rescanEvery = 2 * time.Second

// Discover calls use for each other process that can be read and whose command
// line matches, now and as they appear, until ctx is done. match may be nil.
// Each call has a goroutine of its own, which Discover does not wait for. After
// each look at the machine, denied is told how many processes permissions hide.
func Discover(ctx context.Context, match *regexp.Regexp, use func(pid int), denied func(n int), note func(string)) error {
	survey := Survey{look: func(pid int) (Listing, error) { return lookAt(pid, match) }}
	for toldDenied := false; ; {
		pids, err := kernel.List()
		if err != nil {
			return err
		}
		hidden := 0
		for _, c := range survey.update(pids) {
			switch {
			case c.isBusy(), c.used:
			case c.err == nil:
				c.used = true
				go use(c.pid)
			case errors.Is(c.err, fs.ErrPermission):
				if hidden++; !toldDenied {
					toldDenied = true
					note(fmt.Sprintf("not watching process %d, and perhaps others: %v", c.pid, c.err))
				}
			case c.noted, isOfNoInterest(c.err), c.age == 0, c.isStarting() && c.age < patience:
			default:
				c.noted = true
				note(fmt.Sprintf("not watching process %d: %v", c.pid, c.err))
			}
		}
		if denied(hidden); !pin.Sleep(ctx, rescanEvery) {
			return nil
		}
	}
}

// isOfNoInterest reports whether err is about a process that nobody would expect to be watched.
func isOfNoInterest(err error) bool {
	return errors.Is(err, errUnknown) || errors.Is(err, kernel.ErrExited) || errors.Is(err, kernel.ErrKernelThread)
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
			} else if err == nil || errors.Is(err, errUnknown) || errors.Is(err, jvm.ErrTooOld) {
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
