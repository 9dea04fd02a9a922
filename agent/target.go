// Package agent looks at a live process, this one or another, without pausing it.
//
// Reading a process needs Linux and the permission that a debugger would need.
// A process can always read itself.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vtdiag/vtdiag/dump"
)

// A source reads one program of one runtime.
type source interface {
	Info() dump.Process
	Threads() (int, error)
	Dump(ctx context.Context, all bool) (*dump.Dump, error)
	Close()
}

// Dump returns the mounted tasks of process pid, which may be [os.Getpid]. Its
// cost depends on the number of threads, not of tasks. A dump of the own
// process leaves out the calling task.
func Dump(ctx context.Context, pid int) (*dump.Dump, error) { return dumpProcess(ctx, pid, false) }

// DumpAll is like [Dump], but lists every task.
func DumpAll(ctx context.Context, pid int) (*dump.Dump, error) { return dumpProcess(ctx, pid, true) }

func dumpProcess(ctx context.Context, pid int, all bool) (*dump.Dump, error) {
	s, err := open(pid)
	if err != nil {
		return nil, processError(pid, err)
	}
	defer s.Close()
	d, err := s.Dump(ctx, all)
	return d, processError(pid, err)
}

func processError(pid int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("process %d: %w", pid, err)
}

// A Process is a process that vtdiag can read.
type Process struct {
	dump.Process
	// Command holds its arguments, the program's name first.
	Command []string
	Threads int
}

// Processes returns the other processes that vtdiag can read, in order of pid,
// and the number of those that it has no permission to look at.
func Processes() (found []Process, denied int, err error) {
	pids, err := listProcesses()
	for _, pid := range pids {
		command := commandOf(pid)
		if len(command) == 0 {
			continue
		}
		switch s, err := open(pid); {
		case err == nil:
			if threads, err := s.Threads(); err == nil {
				found = append(found, Process{s.Info(), command, threads})
			}
			s.Close()
		case errors.Is(err, fs.ErrPermission):
			denied++
		}
	}
	return found, denied, err
}
