//go:build linux

package flight

import (
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// A memoryController names the files of one version of cgroups.
type memoryController struct {
	root, limit, usage string
	// cache labels the lines of memory.stat whose pages the kernel can take back.
	cache [2]string
}

var (
	memoryV1 = memoryController{
		root: "/sys/fs/cgroup/memory", limit: "memory.limit_in_bytes", usage: "memory.usage_in_bytes",
		cache: [2]string{"total_active_file ", "total_inactive_file "},
	}
	memoryV2 = memoryController{
		root: "/sys/fs/cgroup", limit: "memory.max", usage: "memory.current",
		cache: [2]string{"active_file ", "inactive_file "},
	}
)

// freeMemory returns how many more bytes the machine, and those of its cgroups that vtdiag sees, allow a process.
func freeMemory(process *proc.Process) int64 {
	free := int64(math.MaxInt64)
	available := strings.TrimSuffix(valueAfter(readText("/proc/meminfo"), "MemAvailable:"), " kB")
	if kilobytes, err := strconv.ParseInt(available, 10, 64); err == nil {
		free = kilobytes << 10
	}
	proc, err := procfs.NewProc(process.PID)
	if err != nil {
		return free
	}
	groups, _ := proc.Cgroups()
	for _, group := range groups {
		if slices.Contains(group.Controllers, "memory") {
			free = min(free, memoryV1.free(group.Path))
		} else if group.HierarchyID == 0 {
			free = min(free, memoryV2.free(group.Path))
		}
	}
	return free
}

// free returns the least room that a cgroup and those above it leave.
func (c memoryController) free(group string) int64 {
	free := int64(math.MaxInt64)
	for dir := path.Join(c.root, group); strings.HasPrefix(dir, c.root); dir = path.Dir(dir) {
		limit, err := strconv.ParseInt(readText(path.Join(dir, c.limit)), 10, 64)
		if err != nil {
			continue // it has no limit
		}
		used, _ := strconv.ParseInt(readText(path.Join(dir, c.usage)), 10, 64)
		stat := readText(path.Join(dir, "memory.stat"))
		for _, label := range c.cache {
			cached, _ := strconv.ParseInt(valueAfter(stat, label), 10, 64)
			used -= cached
		}
		free = min(free, limit-max(used, 0))
	}
	return free
}

// readText returns a file without its last newline, or "" if it cannot be read.
func readText(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}
