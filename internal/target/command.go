//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Command is cmd and all its descendants. A visit runs cmd, whose standard streams must be
// files, and calls started once it does run. It passes signals on to it, and sets status to its
// exit status as a shell would.
// The visit's context ends the looking, but not the command.
//
// A visit adopts and reaps all orphans, so the calling process may have no other children.
func Command(cmd *exec.Cmd, started func(), status *int) Subject {
	return Subject{IsFamily: true, Visit: func(ctx context.Context, v Visitor) (err error) {
		*status, err = runCommand(ctx, cmd, started, v)
		return err
	}}
}

func runCommand(ctx context.Context, cmd *exec.Cmd, started func(), v Visitor) (status int, err error) {
	// An orphan would otherwise become init's child, and no longer be ours to find.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("adopting descendants: %w", err)
	}
	family := newDescendants(v)
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(s) { // as under nohup, which the command is to inherit
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	started()

	var wg sync.WaitGroup
	defer wg.Wait()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	wg.Go(func() { forwardSignals(running, signals, cmd.Process) })

	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	defer family.linger()
	wg.Go(func() { family.visit(watching, began) })
	return reapUntil(cmd.Process.Pid)
}

func forwardSignals(ctx context.Context, signals <-chan os.Signal, to *os.Process) {
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-signals:
			// The terminal sends these to the command too, and twice often means "abort".
			if fromKeyboard := (s == unix.SIGINT || s == unix.SIGQUIT) && inForeground(); !fromKeyboard {
				_ = to.Signal(s) // it may have just exited
			}
		}
	}
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// reapUntil waits for any child until it is pid, and returns that one's status.
func reapUntil(pid int) (int, error) {
	const signalBase = 128
	for {
		var status unix.WaitStatus
		switch child, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, fmt.Errorf("waiting for the command: %w", err)
		case child == pid && status.Signaled():
			return signalBase + int(status.Signal()), nil
		case child == pid:
			return status.ExitStatus(), nil
		}
	}
}
