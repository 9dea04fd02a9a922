//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A process on a dead file system can hang its reader, which is then left behind.
const (
	// slowLook is how long one look may hold up the next.
	slowLook = 50 * time.Millisecond
	// hungLook is how long a survey waits for its last looks.
	hungLook = 2 * time.Second
)

// retryAfter is how many surveys pass before a program that could not be read gets
// another look, since it may load a JVM at any time.
const retryAfter = 15

// A Survey lists the other processes as often as it is asked to, and looks closely
// only at programs that are new. The zero value is ready for one goroutine to use.
type Survey struct {
	known map[int]*candidate
	// look stands in for [lookAt], if it is set.
	look func(pid int) (Listing, error)
}

// A candidate is one program of one process.
type candidate struct {
	pid         int
	fingerprint string
	age         int // in surveys
	// done is closed when the latest look has ended, and has set listing and err.
	done    chan struct{}
	listing Listing
	err     error
	// Discover has passed it on, or has said why not.
	used, noted bool
}

func (c *candidate) isBusy() bool {
	select {
	case <-c.done:
		return false
	default:
		return c.done != nil
	}
}

// isDue reports whether c is worth a look. The first may have come before its runtime was up.
func (c *candidate) isDue() bool {
	if c.isBusy() {
		return false
	}
	return c.age == 0 || (c.err != nil && (c.age == 1 || c.age%retryAfter == 0 || c.isStarting()))
}

func (c *candidate) isStarting() bool { return errors.Is(c.err, jvm.ErrStarting) }

// Take returns the processes as they are now.
func (s *Survey) Take() (Census, error) {
	pids, err := proc.List()
	return censusOf(s.update(pids)), err
}

func censusOf(candidates []*candidate) (census Census) {
	for _, c := range candidates {
		switch {
		case c.isBusy():
			census.Hung = append(census.Hung, c.pid)
		case c.err == nil:
			c.listing.Threads = proc.Threads(c.pid)
			census.Readable = append(census.Readable, c.listing)
		case errors.Is(c.err, fs.ErrPermission):
			census.Denied++
		case !isOfNoInterest(c.err):
			c.listing.Threads, c.listing.Err = proc.Threads(c.pid), c.err
			c.listing.PID = c.pid
			census.Unreadable = append(census.Unreadable, c.listing)
		}
	}
	return census
}

// CheckSome fails if one of the pids has no process, or if none of the processes can be read.
// One that hangs may yet be read.
func CheckSome(pids []int) error {
	candidates := make([]*candidate, len(pids))
	for i, pid := range pids {
		candidates[i] = &candidate{pid: pid}
	}
	survey := Survey{look: func(pid int) (Listing, error) { return Listing{}, Check(pid) }}
	survey.lookAtEach(candidates)
	var failures []error
	for _, c := range candidates {
		switch {
		case c.isBusy(), c.err == nil:
		case errors.Is(c.err, proc.ErrExited):
			return c.err
		default:
			failures = append(failures, c.err)
		}
	}
	if len(failures) > 0 && len(failures) == len(pids) {
		return failures[0]
	}
	return nil
}

// update looks at what is new among the processes, and returns their candidates.
func (s *Survey) update(pids []int) (all []*candidate) {
	before := s.known
	s.known = make(map[int]*candidate, len(pids))
	var due []*candidate
	for _, pid := range pids {
		if pid == os.Getpid() {
			continue
		}
		fingerprint, c := proc.Fingerprint(pid), before[pid]
		if c != nil && c.fingerprint == fingerprint {
			c.age++
		} else {
			c = &candidate{pid: pid, fingerprint: fingerprint}
		}
		s.known[pid] = c
		all = append(all, c)
		if c.isDue() {
			due = append(due, c)
		}
	}
	s.lookAtEach(due)
	return all
}

func (s *Survey) lookAtEach(candidates []*candidate) {
	look, slots := s.look, make(chan struct{}, runtime.GOMAXPROCS(0))
	if look == nil {
		look = func(pid int) (Listing, error) { return lookAt(pid, nil) }
	}
	for _, c := range candidates {
		slots <- struct{}{}
		release := sync.OnceFunc(func() { <-slots })
		overdue := time.AfterFunc(slowLook, release)
		c.done = make(chan struct{})
		go func() {
			defer release()
			defer overdue.Stop()
			c.listing, c.err = look(c.pid)
			close(c.done)
		}()
	}
	ctx, cancel := context.WithTimeout(context.Background(), hungLook)
	defer cancel()
	for _, c := range candidates {
		select {
		case <-c.done:
		case <-ctx.Done():
		}
	}
}

// lookAt describes process pid. One whose command line lacks a match, which may be
// nil, counts as unknown, and its memory is not read.
func lookAt(pid int, match *regexp.Regexp) (Listing, error) {
	k, err := openPastExec(context.Background(), pid, proc.Open)
	if err != nil {
		return Listing{}, err
	}
	defer k.Close()
	command := k.Command()
	if k.Forked || (match != nil && !match.MatchString(strings.Join(command, " "))) {
		return Listing{}, ErrUnknownRuntime
	}
	p, err := openUnlessEnded(k)
	if err != nil {
		return Listing{Command: command}, err
	}
	return Listing{Process: p.Info(), Command: command}, nil
}
