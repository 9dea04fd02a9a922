//go:build linux

package proc

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Quota is a cgroup's limit on CPU time. Once the processes of the cgroup have used their share
// of a period, the kernel throttles them: none runs until the next period.
type Quota struct {
	// Dir is the cgroup's folder.
	Dir string
	// Cores is the time that is allowed in each period, divided by the period.
	Cores float64
	// Periods counts those in which the cgroup has had work, and ThrottledPeriods those in which it was throttled.
	Periods, ThrottledPeriods int
	// Throttled is how long it was throttled, added up over the CPUs.
	Throttled time.Duration
}

// Quotas returns those of the process's cgroup and of the cgroups above it, from the innermost.
func (p *Process) Quotas() []Quota {
	var quotas []Quota
	for _, dir := range p.cgroupDirs("cpu") {
		if quota, ok := readQuota(dir, p.readCgroupFile); ok {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// HasHiddenCgroup reports whether the process is in a cgroup that vtdiag cannot see, and whose limits it leaves out.
func (p *Process) HasHiddenCgroup() bool {
	groups, err := p.proc.Cgroups()
	p.recordShortage(err)
	return slices.ContainsFunc(groups, isOutsideOurCgroups)
}

// readQuota returns the quota of the cgroup in dir, if it has one. read gives a file's text, or "".
func readQuota(dir string, read func(file string) string) (Quota, bool) {
	limit := read(dir + "/cpu.max") // Version 2 has "150000 100000", or "max 100000".
	if limit == "" {
		limit = read(dir+"/cpu.cfs_quota_us") + " " + read(dir+"/cpu.cfs_period_us") // Version 1 has -1 for none.
	}
	var allowed, period int64
	if _, err := fmt.Sscan(limit, &allowed, &period); err != nil || allowed <= 0 || period <= 0 {
		return Quota{}, false
	}
	quota := Quota{Dir: dir, Cores: float64(allowed) / float64(period)}
	for line := range strings.Lines(read(dir + "/cpu.stat")) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(digits)
		switch name {
		case "nr_periods":
			quota.Periods = n
		case "nr_throttled":
			quota.ThrottledPeriods = n
		case "throttled_time":
			quota.Throttled = time.Duration(n)
		case "throttled_usec":
			quota.Throttled = time.Duration(n) * time.Microsecond
		}
	}
	return quota, true
}

// Cores returns how many CPUs the process may use, by its affinity and its quotas, or zero.
func (p *Process) Cores() int {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(p.PID, &allowed) != nil {
		return 0
	}
	cores := allowed.Count()
	for _, quota := range p.Quotas() {
		cores = min(cores, int(math.Ceil(quota.Cores)))
	}
	return cores
}

// CPUTime returns how long the process's threads have run, to a hundredth of a second. It is zero
// if the process has ended, or after a failure (see [Failures]).
func (p *Process) CPUTime() time.Duration {
	stat, err := p.proc.Stat()
	p.record("its CPU time", err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
