//go:build linux

package proc

import (
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/events"
)

// NearestLimit returns the limit that leaves the least room to a process with the
// given number of threads: one of the kernel's, or of own. It is zero if there is none.
func (p *Process) NearestLimit(threads int, own ...events.Limit) events.Limit {
	limits := append(p.cgroupLimits(), own...)
	if allowed, ok := p.userLimit(); ok {
		// The user's other processes count too, but the kernel does not publish the sum.
		limits = append(limits, events.Limit{Max: allowed, Used: threads, Source: events.UserLimit})
	}
	if len(limits) == 0 {
		return events.Limit{}
	}
	return slices.MinFunc(limits, func(a, b events.Limit) int { return a.Left() - b.Left() })
}

// cgroupLimits returns the pids.max of the process's cgroup and of each above it.
func (p *Process) cgroupLimits() []events.Limit {
	groups, _ := p.proc.Cgroups()
	var limits []events.Limit
	for _, group := range groups {
		root := "/sys/fs/cgroup"
		if slices.Contains(group.Controllers, "pids") {
			root += "/pids"
		} else if group.HierarchyID != 0 {
			continue
		}
		if strings.HasPrefix(group.Path, "/..") {
			continue // It is outside our cgroup namespace, and so not in our mount of that.
		}
		for dir := path.Join(root, group.Path); strings.HasPrefix(dir, root); dir = path.Dir(dir) {
			allowed, limited := readNumber(dir + "/pids.max")
			if !limited {
				continue
			}
			if used, ok := readNumber(dir + "/pids.current"); ok {
				limits = append(limits, events.Limit{Max: allowed, Used: used, Source: events.CgroupLimit})
			}
		}
	}
	return limits
}

// userLimit returns RLIMIT_NPROC, unless the process is exempt from it.
func (p *Process) userLimit() (int, bool) {
	const exempting = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_RESOURCE
	status, err := p.proc.NewStatus()
	if err != nil || status.UIDs[0] == 0 || status.CapEff&exempting != 0 {
		return 0, false
	}
	limits, err := p.proc.Limits()
	return int(limits.Processes), err == nil && limits.Processes <= math.MaxInt32
}

func readNumber(file string) (int, bool) {
	text, _ := os.ReadFile(file)
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return n, err == nil
}
