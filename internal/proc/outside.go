//go:build linux

package proc

import "github.com/prometheus/procfs"

// An Outside is what any user can learn of a process, without the right to read its memory.
type Outside struct {
	// Executable is the program's path. Where that is hidden, it is the first 15 bytes of its name.
	Executable string
	// Started is in clock ticks since boot. It tells the process from a later one with the same pid.
	Started uint64
}

// LookFromOutside describes process pid. The error is [ErrExited] if there is none, or only its zombie.
func LookFromOutside(pid int) (Outside, error) {
	var stat procfs.ProcStat
	process, err := procfs.NewProc(pid)
	if err == nil {
		stat, err = process.Stat()
	}
	// In an exec the first thread can be a zombie too, but never the only thread.
	if IsGone(err) || (stat.State == "Z" && stat.NumThreads == 1) {
		return Outside{}, ErrExited
	} else if err != nil {
		return Outside{}, err
	}
	outside := Outside{Executable: stat.Comm, Started: stat.Starttime}
	if path, _ := process.Executable(); path != "" {
		outside.Executable = path
	}
	return outside, nil
}
