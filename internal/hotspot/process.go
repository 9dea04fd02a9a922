//go:build linux

// Package hotspot takes snapshots of a live JVM's virtual threads, through the
// attach mechanism that jcmd uses, and follows its flight recorder.
package hotspot

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/threaddump"
)

const (
	// oldestRelease is the first with virtual threads.
	oldestRelease = 21
	// firstWithScheduler has the command Thread.vthread_scheduler.
	firstWithScheduler = 25
)

var (
	// ErrNotJVM means that the process has not loaded HotSpot.
	ErrNotJVM = errors.New("not a JVM")
	// ErrTooOld means that the JVM has no virtual threads.
	ErrTooOld = fmt.Errorf("which has no virtual threads; vtdiag needs JDK %d or later", oldestRelease)
	// ErrStarting means that the JVM cannot be asked yet.
	ErrStarting = errors.New("the JVM is still starting; try again")
)

// A Process is a JVM that is open for reading. It is safe for concurrent use.
type Process struct {
	kernel *kernel.Process
	user   user
	// launched says that the JDK's launcher started it, so that it owns the signals.
	launched bool
	counters map[string]string // empty if the JVM publishes none

	attaching sync.Mutex
	// ignored says that a signal has brought no listener. Each makes such a JVM print its threads.
	ignored bool

	mu      sync.Mutex
	version string // empty until it is known
	// scheduler is the pool that has been seen to carry a task.
	scheduler string
	sizes     poolSizes // zero until they are known
}

// Open recognises a JVM without disturbing it. It can be read until k is closed.
func Open(k *kernel.Process) (*Process, error) {
	maps, err := k.OpenFile("maps")
	if err != nil {
		return nil, ErrNotJVM
	}
	defer maps.Close()
	p, loaded := &Process{kernel: k}, false
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		switch line := strings.TrimSuffix(lines.Text(), " (deleted)"); {
		case strings.HasSuffix(line, "/libjvm.so"):
			loaded = true
		case strings.HasSuffix(line, "/libjli.so"):
			p.launched = true
		case strings.Contains(line, "/hsperfdata_") && strings.Contains(line, " rw-s "):
			p.counters = p.readCounters(line)
		}
	}
	if !loaded {
		return nil, ErrNotJVM
	}
	if p.user, err = userOf(k); err != nil {
		return nil, err
	}
	if err := p.setVersion(p.counters["java.property.java.version"]); err != nil {
		return nil, err
	}
	if !p.hasStarted() {
		return nil, cmp.Or(k.Check(), ErrStarting)
	}
	return p, nil
}

// hasStarted looks for the thread that the JVM starts last, once it can take
// signals and knows every command. An option or an old JDK can do without that one.
func (p *Process) hasStarted() bool {
	const slowStart = 5 * time.Second
	return p.hasThread("Notification Th") || (p.hasThread("Service Thread") && p.kernel.Age() > slowStart)
}

func (p *Process) hasThread(name string) bool {
	for _, tid := range p.kernel.TIDs() {
		if p.kernel.ThreadName(tid) == name {
			return true
		}
	}
	return false
}

// setVersion refuses a JVM that is known to be too old.
func (p *Process) setVersion(version string) error {
	if release := threaddump.Release(version); release != 0 && release < oldestRelease {
		return fmt.Errorf("it runs Java %s, %w", version, ErrTooOld)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.version == "" {
		p.version = version
	}
	return nil
}

// Info identifies the process. Without counters its version is known only once it has been asked.
func (p *Process) Info() dump.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return dump.Process{PID: p.kernel.PID, Runtime: dump.JVM, RuntimeVersion: p.version, Executable: p.kernel.Executable()}
}

func (p *Process) release() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return threaddump.Release(p.version)
}
