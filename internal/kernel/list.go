//go:build linux

package kernel

import (
	"fmt"
	"slices"

	"github.com/prometheus/procfs"
)

// List returns the pids of all processes, in order.
func List() ([]int, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w; mount /proc", err)
	}
	pids := make([]int, len(procs))
	for i, proc := range procs {
		pids[i] = proc.PID
	}
	slices.Sort(pids)
	return pids, nil
}

// Command returns the arguments of process pid. It returns none for a kernel
// thread, and for a child that is still a copy of its parent: that has the
// parent's memory, but none of its threads.
func Command(pid int) []string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	if stat, err := proc.Stat(); err != nil || stat.Flags&flagForkedNoExec != 0 {
		return nil
	}
	args, _ := proc.CmdLine()
	return args
}
