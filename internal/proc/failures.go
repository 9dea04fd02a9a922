//go:build linux

package proc

import (
	"cmp"
	"fmt"
)

// Failures tells a reader whether what it has read of a process can be trusted.
//
// Threads end all the time, so many methods of [Process] answer with a zero value and no error. They
// give the same answer if the read has failed for another reason, such as a lack of descriptors, but
// then they record that. So a reader must ask [Failures.Err] before it draws a conclusion.
// Reads that only add a name, such as a socket's address, give a plainer one and record nothing.
type Failures struct {
	process *Process
	seen    *failure
}

// A failure is one read that has failed. Its address tells it from an earlier one with the same error.
type failure struct{ err error }

// TrackFailures starts to follow the reads of p that fail, on any goroutine.
func (p *Process) TrackFailures() *Failures { return &Failures{p, p.lastFailure.Load()} }

// Err returns the newest failure since the last call, with its remedy, or nil. It makes no system call.
func (f *Failures) Err() error {
	last := f.process.lastFailure.Load()
	if last == f.seen {
		return nil
	}
	f.seen = last
	return last.err
}

// record notes the result of reading what. The end of a thread is no failure.
func (p *Process) record(what string, err error) {
	if err != nil && !IsGone(err) {
		p.lastFailure.Store(&failure{readError(what, err)})
	}
}

// readError adds the remedy to an error from reading what.
func readError(what string, err error) error {
	remedy := cmp.Or(shortageRemedy(err), "check that /proc is mounted, and that no sandbox hides it")
	return fmt.Errorf("reading %s: %w; %s", what, err, remedy)
}
