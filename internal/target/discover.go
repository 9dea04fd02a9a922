//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const rescanEvery = 2 * time.Second

// Discover calls found for each other process that can be read and whose command line
// matches, now and as they appear, until ctx is done. match may be nil. After each look
// at the machine, denied is told how many processes permissions hide.
func Discover(
	ctx context.Context, match *regexp.Regexp, found func(pid int), denied func(n int), note func(string),
) error {
	survey := Survey{look: func(pid int) (Listing, error) { return lookAt(pid, match) }}
	for toldDenied := false; ; {
		pids, err := proc.List()
		if err != nil {
			return err
		}
		hidden := 0
		for _, c := range survey.update(pids) {
			switch {
			case c.isBusy(), c.used:
			case c.err == nil:
				c.used = true
				found(c.pid)
			case errors.Is(c.err, fs.ErrPermission):
				hidden++
				if !toldDenied {
					toldDenied = true
					note(fmt.Sprintf("not watching process %d, and perhaps others: %v", c.pid, c.err))
				}
			case c.noted, isOfNoInterest(c.err), c.age == 0, c.isStarting() && c.age < retryAfter:
			default:
				c.noted = true
				note(fmt.Sprintf("not watching process %d: %v", c.pid, c.err))
			}
		}
		denied(hidden)
		if !pace.Sleep(ctx, rescanEvery) {
			return nil
		}
	}
}

// isOfNoInterest reports whether err is about a process that nobody would expect to be watched.
func isOfNoInterest(err error) bool {
	return errors.Is(err, ErrUnknownRuntime) || errors.Is(err, proc.ErrKernelThread) || hasEnded(err)
}

// Container returns the ids of the container and the Kubernetes pod of process pid, or "".
func Container(pid int) (id, pod string) { return proc.Container(pid) }
