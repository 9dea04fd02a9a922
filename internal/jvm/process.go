//go:build linux

// Package jvm takes snapshots of a live JVM's virtual threads by reading its memory.
// It sends no signal, does not attach, and needs no safepoint, so it works on a JVM that
// is stopped, or out of threads or disk.
//
// Package hotspot reads the JVM's own structs and its heap. This one knows the JDK's
// classes, in which virtual threads are written:
//
//   - A carrier is a platform thread with a continuation mounted on it, or one of the
//     scheduler's workers. Its task is read while the kernel shows that it does not run
//     (mounted.go), or else from a sample (running.go).
//   - Every virtual thread is in the hash set of one container: the root, an executor or
//     a scope (containers.go, hashset.go). A census reads those in batches (census.go).
//   - A dump of all tasks adds the platform threads (platform.go), what each task waits for (waits.go), and
//     one name for each such object (names.go). A look adds marks (marks.go), and Explain holders (explain.go).
//   - A later look reads again only the bins whose memory has changed (recall.go).
//   - A watch compares two words of each thread to see whether it carries, and the kernel's
//     clock to see whether it has run (poller.go).
//   - The scheduler says how many carriers there can be, and how many tasks wait for one (scheduler.go).
//
// Every read is part of an attempt, which a collection or a torn read can spoil. A dump repeats its
// attempts (reader.go), and a watch leaves that to its next poll (failures.go). Read the comment of
// package hotspot first: it says why code here follows pointers without checking for errors.
package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

var (
	// ErrNotJVM means that the process has not loaded a JVM.
	ErrNotJVM = errors.New("not a JVM")
	// ErrTooOld means that the JVM has no virtual threads.
	ErrTooOld = hotspot.ErrTooOld
	// ErrStarting means that the JVM cannot be read yet.
	ErrStarting = hotspot.ErrStarting

	errNoClocks = errors.New("the kernel shows no /proc/PID/task/TID/schedstat (CONFIG_SCHED_INFO), " +
		"without which a stack may change unnoticed while it is read")
)

// A Process is a JVM that is open for reading. It is safe for concurrent use.
type Process struct {
	kernel *proc.Process
	vm     *hotspot.VM
	info   dump.Process
	// trail is that of the last look, or nil.
	trail atomic.Pointer[trail]
	// recollection is what the looks so far have left, or nil.
	recollection atomic.Pointer[recollection]
	started      snapshot.Counter
}

// Open recognises a JVM, which can be read until k is closed.
func Open(k *proc.Process) (*Process, error) {
	const name = "libjvm.so"
	libraries, err := k.Libraries(name)
	if err != nil {
		return nil, err
	}
	library, loaded := libraries[name]
	if !loaded {
		return nil, ErrNotJVM
	}
	p, failures := &Process{kernel: k}, k.TrackFailures()
	p.vm, err = hotspot.Open(k, library)
	if err == nil && p.vm.Release > hotspot.NewestRelease {
		err = p.tryRelease()
	}
	if err == nil && k.Clock(k.PID) == (proc.Clock{}) {
		err = errNoClocks
	}
	if err := p.explain(cmp.Or(failures.Err(), err)); err != nil {
		return nil, err
	}
	p.info = dump.Process{
		PID: k.PID, Runtime: dump.JVM, RuntimeVersion: p.vm.Version, Executable: k.Executable(),
		Main: mainOf(p.vm.Command, k.Command()),
	}
	return p, nil
}

// Info identifies the process.
func (p *Process) Info() dump.Process { return p.info }

// tryRelease checks that what is assumed of frames holds in a release that vtdiag does
// not know: the stack of some waiting platform thread must unwind to its start.
func (p *Process) tryRelease() error {
	r := p.newReader(false)
	err := r.steadily(context.Background(), func() {
		fault := ErrStarting
		for _, addr := range r.Threads(nil) {
			t := r.Thread(addr)
			if t.State != hotspot.Blocked || t.Anchor.SP == 0 {
				continue
			}
			r.AnchoredTrace(t, hotspot.Task{})
			if fault = r.TakeFault(); fault == nil {
				return
			}
		}
		r.Failf("%w", fault)
	})
	switch {
	case errors.Is(err, errPaused):
		return nil // A dump or a watch meets the pause too, and reports it.
	case errors.Is(err, ErrStarting):
		return ErrStarting
	default:
		return err
	}
}

// explain adds the remedy to a failure to make sense of the JVM's memory. If the
// process has ended, that is the cause.
func (p *Process) explain(err error) error {
	var unknown *hotspot.LayoutError
	var fault hotspot.FaultError
	switch {
	case errors.As(err, &unknown), errors.Is(err, errNoClocks):
	case errors.As(err, &fault):
		err = &hotspot.LayoutError{Version: p.vm.Version, Cause: fault}
	default:
		return cmp.Or(p.kernel.Check(), err)
	}
	const remedy = "%w; run jcmd %d Thread.dump_to_file -format=json FILE, and then vtdiag dump FILE"
	return cmp.Or(p.kernel.Check(), fmt.Errorf(remedy, err, p.kernel.PID))
}

// mainOf returns the main class, jar or source file, given the command as the JVM has it,
// with spaces between the words, and the process's arguments.
func mainOf(command string, args []string) string {
	if launcher, rest, _ := strings.Cut(command, " "); strings.HasPrefix(launcher, "jdk.compiler/") {
		command = rest
	}
	main, _, _ := strings.Cut(command, " ")
	// The path of a file may have spaces.
	i := slices.IndexFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, main+" ") && strings.HasPrefix(command+" ", arg+" ")
	})
	if i >= 0 {
		main = args[i]
	}
	_, name := path.Split(main)
	return name
}
