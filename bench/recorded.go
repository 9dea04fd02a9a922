package main

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/bench/owners"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A recorded is a child process that records the owners of its locks. The caller must close it.
type recorded struct {
	*proc.Process
	table owners.Table
}

func openRecorded(t *target, executable string) (*recorded, error) {
	table, err := owners.Find(executable)
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(t.pid)
	if err != nil {
		return nil, err
	}
	p, err := proc.Open(pid)
	return &recorded{p, table}, err
}

// whileStopped stops every thread of p, calls use with its record, and lets it go on.
func (p *recorded) whileStopped(use func(owners.Record) error) (err error) {
	if err := unix.Kill(p.PID, unix.SIGSTOP); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Kill(p.PID, unix.SIGCONT)) }()

	// A parent is told once the last thread has stopped. If the child has ended instead, the read fails.
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, p.PID, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		return fmt.Errorf("wait for process %d to stop: %w", p.PID, err)
	}
	record, err := p.table.Read(p)
	if err != nil {
		return err
	}
	return use(record)
}

// record returns p's record at one moment.
func (p *recorded) record() (record owners.Record, err error) {
	err = p.whileStopped(func(r owners.Record) error {
		record = r
		return nil
	})
	return record, err
}
