//go:build linux

package proc

import (
	"os"
	"strconv"
	"strings"
)

// noMemoryLimit is less than what version 1 of cgroups shows for no limit, whatever the size of a page.
const noMemoryLimit = 1 << 62

// Memory returns, in bytes, the memory limit of the process's cgroups that leaves the least room, and what
// counts against it. That includes the cgroup's other processes, but not the files that the kernel can evict.
//
// If vtdiag sees no limit, then limit is zero and used is the process's resident memory.
func (p *Process) Memory() (used, limit uint64) {
	if nearest := nearestMemoryLimit(p.cgroupDirs("memory"), p.readCgroupFile); nearest.max > 0 {
		return nearest.used, nearest.max
	}
	var buf [256]byte
	statm, err := readAt(p.dir, "statm", buf[:])
	p.recordShortage(err)
	_, rest, _ := strings.Cut(string(statm), " ")
	resident, _, _ := strings.Cut(rest, " ")
	return parseCount(resident) * uint64(os.Getpagesize()), 0
}

// A memoryLimit is that of one cgroup, in bytes. The zero value is none.
type memoryLimit struct{ used, max uint64 }

func (l memoryLimit) left() uint64 { return l.max - min(l.used, l.max) }

// nearestMemoryLimit chooses among the cgroups in dirs. read gives a file's text, or "".
func nearestMemoryLimit(dirs []string, read func(file string) string) (nearest memoryLimit) {
	for _, dir := range dirs {
		if limit := readMemoryLimit(dir, read); limit.max > 0 && (nearest.max == 0 || limit.left() < nearest.left()) {
			nearest = limit
		}
	}
	return nearest
}

func readMemoryLimit(dir string, read func(file string) string) memoryLimit {
	// In version 1, the counters that include the cgroups below have a prefix.
	limitText, usageFile, prefix := read(dir+"/memory.max"), "/memory.current", ""
	if limitText == "" {
		limitText, usageFile, prefix = read(dir+"/memory.limit_in_bytes"), "/memory.usage_in_bytes", "total_"
	}
	allowed := parseCount(limitText)
	if allowed == 0 || allowed >= noMemoryLimit {
		return memoryLimit{}
	}
	used := parseCount(read(dir + usageFile))
	for line := range strings.Lines(read(dir + "/memory.stat")) {
		name, digits, _ := strings.Cut(line, " ")
		if name == prefix+"active_file" || name == prefix+"inactive_file" {
			used -= min(parseCount(digits), used)
		}
	}
	return memoryLimit{used: used, max: allowed}
}

// parseCount returns zero for what is no number, such as "max".
func parseCount(text string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return n
}
