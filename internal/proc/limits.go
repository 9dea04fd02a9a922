//go:build linux

package proc

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/events"
)

// NearestLimit returns the limit that leaves the least room to a process with the given number of
// threads: one of the kernel's, or of own. It is zero if there is none. A limit that vtdiag may
// not see is left out. So is one that it lacks the descriptors to read, which is a failure (see [Failures]).
func (p *Process) NearestLimit(threads int, own ...events.Limit) events.Limit {
	var nearest events.Limit
	consider := func(limit events.Limit) {
		if nearest.Source == "" || limit.Left() < nearest.Left() {
			nearest = limit
		}
	}
	for _, limit := range append(p.cgroupLimits(), own...) {
		consider(limit)
	}
	user, allowed, ok := p.userLimit()
	// To count the user's threads is costly, and needless if even all of the machine's would leave more room.
	if ok && (nearest.Source == "" || allowed-max(threads, p.machineThreads()) < nearest.Left()) {
		consider(events.Limit{Max: allowed, Used: max(threads, p.threadsOf(user)), Source: events.UserLimit})
	}
	return nearest
}

// recordShortage records err if it says that vtdiag lacks descriptors or memory.
func (p *Process) recordShortage(err error) {
	if isShortage(err) {
		p.record("its limits", err)
	}
}

// cgroupLimits returns the pids.max of the process's cgroup and of each above it.
func (p *Process) cgroupLimits() []events.Limit {
	var limits []events.Limit
	for _, dir := range p.cgroupDirs("pids") {
		allowed, err := readNumber(dir + "/pids.max") // Without a limit it is no number.
		p.recordShortage(err)
		if err != nil {
			continue
		}
		used, err := readNumber(dir + "/pids.current")
		p.recordShortage(err)
		if err == nil {
			limits = append(limits, events.Limit{Max: allowed, Used: used, Source: events.CgroupLimit})
		}
	}
	return limits
}

// cgroupDirs returns the folders of the process's cgroup for a controller, and of each above it.
func (p *Process) cgroupDirs(controller string) (dirs []string) {
	groups, err := p.proc.Cgroups()
	p.recordShortage(err)
	for _, group := range groups {
		root := "/sys/fs/cgroup"
		if slices.Contains(group.Controllers, controller) {
			root += "/" + controller
		} else if group.HierarchyID != 0 {
			continue
		}
		if isOutsideOurCgroups(group) {
			continue
		}
		for dir := path.Join(root, group.Path); strings.HasPrefix(dir, root); dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// readCgroupFile returns a file's text, or "". Each version of cgroups lacks the other's files.
func (p *Process) readCgroupFile(file string) string {
	text, err := os.ReadFile(file)
	p.recordShortage(err)
	return string(text)
}

// isOutsideOurCgroups reports whether a cgroup is outside our cgroup namespace, and so not in our mount of that.
func isOutsideOurCgroups(group procfs.Cgroup) bool { return strings.HasPrefix(group.Path, "/..") }

func readNumber(file string) (int, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}
