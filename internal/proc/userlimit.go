//go:build linux

package proc

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// initialUserNamespace is the machine's own, whose number is fixed (PROC_USER_INIT_INO).
const initialUserNamespace = "user:[4026531837]"

// A user is whom the kernel counts threads against, for RLIMIT_NPROC.
type user struct {
	uid       uint64 // the real one, as vtdiag's namespace numbers it
	namespace string
}

// userLimit returns RLIMIT_NPROC, unless the process is exempt from it. Only the machine's root and
// capabilities in the machine's namespace exempt: those that a user namespace gives do not.
func (p *Process) userLimit() (u user, allowed int, ok bool) {
	const exempting = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_RESOURCE
	status, statusErr := p.proc.NewStatus()
	limits, limitsErr := p.proc.Limits()
	err := cmp.Or(statusErr, limitsErr)
	p.recordShortage(err)
	if err != nil || limits.Processes > math.MaxInt32 {
		return user{}, 0, false
	}
	u = user{status.UIDs[0], userNamespace(p.PID)}
	isCapable := u.namespace == initialUserNamespace && status.CapEff&exempting != 0
	return u, int(limits.Processes), !isCapable && !p.isMachineRoot(u.uid)
}

// userNamespace names the user namespace of process pid. Where that is hidden, it is taken for the machine's.
func userNamespace(pid int) string {
	name, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/user")
	return cmp.Or(name, initialUserNamespace)
}

// isMachineRoot reports whether a uid of vtdiag's namespace stands for root outside it.
func (p *Process) isMachineRoot(uid uint64) bool {
	ranges, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		p.recordShortage(err)
		return uid == 0
	}
	for line := range strings.Lines(string(ranges)) {
		var inside, outside uint64
		if _, err := fmt.Sscan(line, &inside, &outside); err == nil && outside == 0 {
			return uid == inside
		}
	}
	return false
}

// machineThreads returns the number of all threads, or a huge one if that is unknown.
func (p *Process) machineThreads() (threads int) {
	load, err := os.ReadFile("/proc/loadavg") // such as "0.20 0.18 0.12 1/80 11206"
	p.recordShortage(err)
	_, rest, _ := strings.Cut(string(load), "/")
	_, _ = fmt.Sscan(rest, &threads)
	return cmp.Or(threads, math.MaxInt32)
}

// otherThreads caches the number of threads in the other processes of a process's user.
type otherThreads struct {
	mu     sync.Mutex
	counts pace.Budget
	count  int
}

// threadsOf returns the number of u's threads. The kernel does not publish that, so it takes a pass
// over all processes, which is made as often as a small budget allows.
func (p *Process) threadsOf(u user) int {
	o := &p.otherThreads
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts.Share, o.counts.MaxPeriod = 0.001, time.Minute
	o.counts.Run(func() { o.count = p.countOtherThreads(u) })
	own, _ := p.Threads() // A process that has ended has none.
	return own + o.count
}

// countOtherThreads counts u's threads in the other processes that vtdiag can see. The threads of a
// user namespace count in the machine's too, but not the other way round.
func (p *Process) countOtherThreads(u user) (threads int) {
	pids, err := List()
	p.recordShortage(err)
	for _, pid := range pids {
		text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		p.recordShortage(err)
		_, rest, _ := strings.Cut(string(text), "\nUid:")
		var uid uint64
		if _, err := fmt.Sscan(rest, &uid); err != nil || uid != u.uid || pid == p.PID {
			continue
		}
		if u.namespace == initialUserNamespace || userNamespace(pid) == u.namespace {
			threads += Threads(pid)
		}
	}
	return threads
}
