//go:build linux

package proc

// Telling an exit from an exec.
//
// The files of /proc/PID describe the first thread. When another thread calls exec, the kernel kills all
// the rest, waits until the first is a zombie, and then gives its id to the caller. Meanwhile the
// process looks dead. What differs from an exit is that one thread is not dying.

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// execTime is how long an exec may take to end the other threads.
const execTime = time.Second

var errFirstThreadEnded = errors.New(
	"its first thread has ended while others run, so it cannot be read; if it is in a slow exec, try again")

// Check returns [ErrExited] or [ErrReplaced] once the program has ended, and another error if it cannot
// be read. Unlike Alive it also notices a process that is being killed, whose threads are waking up and
// vanishing while its memory can still be read.
func (p *Process) Check() error {
	alive := p.Alive()
	dying, err := p.isDying(p.PID)
	switch {
	case err != nil:
		return err
	case p.memoryReads.hung.Load() > 0 && !dying:
		return errHung
	case dying:
		return p.awaitFate()
	case !alive:
		return ErrReplaced
	default:
		return nil
	}
}

// awaitFate says what has become of a process whose first thread was dying. It never returns nil.
func (p *Process) awaitFate() error {
	lives := func(tid int) bool {
		dying, _ := p.isDying(tid) // If it cannot be read, it may live.
		return !dying
	}
	// If vtdiag is held up within a round, that can see the end of one exec and the start of the
	// next, which together look like an exit. A true exit looks the same in the next round.
	seemedExited := false
	for began := time.Now(); seemedExited || time.Since(began) < execTime; time.Sleep(time.Millisecond) {
		// The first thread is asked last, since a survivor vanishes when it takes that one's id.
		hasSurvivor := slices.ContainsFunc(p.TIDs(), lives)
		dying, err := p.isDying(p.PID)
		switch {
		case err != nil:
			return err
		case !dying:
			return ErrReplaced
		case !hasSurvivor && seemedExited:
			return ErrExited
		}
		seemedExited = !hasSurvivor
	}
	return errFirstThreadEnded
}

// isDying reports whether thread tid has ended, or is bound to.
func (p *Process) isDying(tid int) (bool, error) {
	const flagsField, pendingField = 6, 28 // counted from the state
	stat, err := readAt(p.tasks, strconv.Itoa(tid)+"/stat", make([]byte, 2048))
	if err != nil && !IsGone(err) {
		return false, readError("its state", err)
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= pendingField {
		return true, nil
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	pending, _ := strconv.ParseUint(fields[pendingField], 10, 64)
	return fields[0] == "Z" || flags&(flagExiting|flagSignaled) != 0 || pending&(1<<(unix.SIGKILL-1)) != 0, nil
}
