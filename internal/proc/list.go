//go:build linux

package proc

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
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

// Fingerprint returns a text that changes when process pid calls exec, or its pid is
// given to another, without opening the process. Each exec places the stack anew, and
// the auxiliary vector points into that.
func Fingerprint(pid int) string {
	dir := "/proc/" + strconv.Itoa(pid)
	path, _ := os.Readlink(dir + "/exe")
	vector, _ := os.ReadFile(dir + "/auxv")
	return path + string(vector)
}

// Threads returns the number of threads of process pid, without opening the process.
func Threads(pid int) int {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/"+strconv.Itoa(pid)+"/task", &stat) // A process that has ended has no threads.
	return threadsIn(&stat)
}

// A Family finds the descendants of a process as they appear.
type Family struct {
	// member tells for each process that was seen whether it belongs to the family.
	member map[int]bool
	// newest is the last pid that the kernel handed out, at the last two looks.
	// A pid is handed out just before its process can be listed.
	newest [2]string
}

// NewFamily returns the family of root, which has no descendants yet.
func NewFamily(root int) *Family {
	f := &Family{member: map[int]bool{}}
	pids, _ := List()
	for _, pid := range pids {
		f.member[pid] = pid == root
	}
	return f
}

// Newcomers returns the descendants that have appeared since the last call. It
// costs little while no process or thread is created.
func (f *Family) Newcomers() []int {
	load, _ := os.ReadFile("/proc/loadavg")
	newest := string(load[strings.LastIndexByte(string(load), ' ')+1:])
	if f.newest == [2]string{newest, newest} && newest != "" {
		return nil
	}
	f.newest = [2]string{f.newest[1], newest}

	pids, _ := List()
	known := f.member
	f.member = make(map[int]bool, len(pids))
	var newcomers []int
	var belongs func(pid int) bool
	belongs = func(pid int) bool {
		member, ok := known[pid]
		if !ok {
			known[pid] = false // This ends the recursion at pid 0.
			member = belongs(parentOf(pid))
			if member {
				known[pid] = true
				newcomers = append(newcomers, pid)
			}
		}
		f.member[pid] = member
		return member
	}
	for _, pid := range pids {
		belongs(pid)
	}
	return newcomers
}

// parentOf returns the parent of pid, or zero if pid is gone.
func parentOf(pid int) int {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.PPID
}
