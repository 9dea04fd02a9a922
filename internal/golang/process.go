//go:build linux

// Package golang takes snapshots of a live Go process by reading its memory.
//
// The process is never paused, so any read may be torn. The rule throughout is
// to read a goroutine, then its stack, then the goroutine again, and to keep
// the stack only if the goroutine did not move and the stack unwinds to exactly
// its first frame.
package golang

import (
	"cmp"
	"debug/buildinfo"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A Process is a Go process that is open for reading. It is safe for concurrent use.
type Process struct {
	kernel *proc.Process
	binary *gobinary.Binary
	info   dump.Process
	self   bool

	beacon     func() uint64
	catalog    func() *gobinary.Catalog
	traces     traceCache
	goroutines goroutineIndex
	readers    sync.Pool // of *reader
	// recollection is what the last look has left, or nil.
	recollection atomic.Pointer[recollection]
	started      snapshot.Counter
}

// Open analyses the program of k, which can be read until k is closed. The
// error matches [gobinary.ErrNotGo] if that is the cause.
func Open(k *proc.Process) (*Process, error) {
	headers, count, err := k.ProgramHeaders()
	if err != nil {
		return nil, err
	}
	failures := k.TrackFailures()
	binary, err := gobinary.Open(k, headers, count)
	if errors.Is(err, gobinary.ErrNotGo) {
		err = cmp.Or(checkOldRelease(k), err)
	}
	if err := cmp.Or(k.Check(), failures.Err(), err); err != nil {
		return nil, err
	}
	p := &Process{
		kernel: k, binary: binary, self: k.IsSelf(),
		info: dump.Process{PID: k.PID, Runtime: dump.Go, RuntimeVersion: binary.Version, Executable: k.Executable()},
	}
	p.traces.traces.MaxBytes = maxCachedBytes
	p.beacon, p.catalog = sync.OnceValue(p.findBeacon), sync.OnceValue(binary.NewCatalog)
	return p, nil
}

// checkOldRelease names a release whose function table is too old to be recognised.
func checkOldRelease(k *proc.Process) error {
	file, err := k.OpenExecutable()
	if err != nil {
		return nil //nolint:nilerr // only a better message is lost
	}
	defer file.Close()
	if info, err := buildinfo.Read(file); err == nil {
		return gobinary.CheckVersion(info.GoVersion)
	}
	return nil
}

// Info identifies the process.
func (p *Process) Info() dump.Process { return p.info }
