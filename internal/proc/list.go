//go:build linux

package proc

import (
	"cmp"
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
		return nil, readError("the list of processes", err)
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
	f := &Family{member: map[int]bool{root: true}}
	pids, _ := List() // This only spares the first look some work.
	for _, pid := range pids {
		f.member[pid] = pid == root
	}
	return f
}

// Newcomers returns the descendants that have appeared since the last call. It
// costs little while no process or thread is created. What it cannot read, it tries again at the next
// call. The error says that a descendant may have come and gone unseen.
func (f *Family) Newcomers() ([]int, error) {
	load, _ := os.ReadFile("/proc/loadavg")
	newest := string(load[strings.LastIndexByte(string(load), ' ')+1:])
	if f.newest == [2]string{newest, newest} && newest != "" {
		return nil, nil
	}
	f.newest = [2]string{f.newest[1], newest}

	pids, err := List()
	if err != nil {
		f.newest = [2]string{}
		return nil, err
	}
	known := f.member
	f.member = make(map[int]bool, len(pids))
	var newcomers []int
	var belongs func(pid int) bool
	belongs = func(pid int) bool {
		member, ok := known[pid]
		if !ok {
			known[pid] = false // This ends the recursion at pid 0.
			parent, readErr := parentOf(pid)
			err = cmp.Or(err, readErr)
			member = belongs(parent)
			if member {
				known[pid] = true
				newcomers = append(newcomers, pid)
			}
		}
		if member || err == nil { // After a failure, a stranger may be a descendant whose parent went unread.
			f.member[pid] = member
		}
		return member
	}
	for _, pid := range pids {
		belongs(pid)
	}
	if err != nil {
		f.newest = [2]string{}
		err = readError("the parent of a process", err)
	}
	return newcomers, err
}

// parentOf returns the parent of pid, or zero if pid is gone or hidden. It fails only for a shortage.
func parentOf(pid int) (int, error) {
	var stat procfs.ProcStat
	proc, err := procfs.NewProc(pid)
	if err == nil {
		stat, err = proc.Stat()
	}
	if isShortage(err) {
		return 0, err
	}
	return stat.PPID, nil
}
