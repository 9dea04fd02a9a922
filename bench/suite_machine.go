package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func init() { suites["machine"] = machineSuite }

// machineSuite measures the commands whose cost follows the number of processes, and top.
func machineSuite(ctx context.Context, h *harness) ([]row, error) {
	var rows []row
	for _, n := range sizesAround(h.scaled(100)) {
		measures := []func(context.Context, int) (row, error){h.psRow, h.processListRow, h.runIdleRow, h.runBusyRow}
		for _, measure := range measures {
			r, err := measure(ctx, n)
			rows = append(rows, r)
			if err != nil {
				return nil, err
			}
		}
	}
	for _, pinned := range sizesAround(h.scaled(900)) {
		r, err := h.topRow(ctx, pinned)
		rows = append(rows, r)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// population is a script that starts n idle Go programs, each fed by one in C, and
// then runs its arguments.
const population = `n=$1 load=$2; shift 2
for i in $(seq $n); do sleep 3600 | "$load" crowd 1000 1 & done | head -n $n >/dev/null; exec "$@"`

// populated returns the command line that runs args in a pid namespace that has only n such pairs besides.
func (h *harness) populated(n int, args ...string) []string {
	isolate := []string{"unshare", "-rpf", "--mount-proc", "--kill-child"}
	populate := []string{"sh", "-c", population, "sh", strconv.Itoa(n), h.program("load")}
	return slices.Concat(isolate, populate, args)
}

func (h *harness) psRow(ctx context.Context, n int) (row, error) {
	const script = `for i in $(seq $1); do "$2" "$3" ps; done`
	line := h.populated(n, "sh", "-c", script, "sh", strconv.Itoa(h.runs), h.program("meter"), h.program("vtdiag"))
	var s sample
	err := readOutput(ctx, func(r io.Reader) (err error) {
		s, err = h.measure(func() (sample, error) { return readSample(r) })
		return err
	}, line[0], line[1:]...)
	cost := fmt.Sprintf("%s, %.0f MB", millis(s.wall), s.peakMB)
	return row{measure: fmt.Sprintf("`ps`, %d processes", 2*n), vtdiag: cost}, err
}

func (h *harness) processListRow(ctx context.Context, n int) (row, error) {
	line := h.populated(n, h.program("vtdiag"), "top")
	measure := fmt.Sprintf("`top`, a list of %d processes", 2*n)
	return h.terminalRow(measure, command(ctx, line[0], line[1:]...), func(pid int) (int, error) {
		top, err := childOf(strconv.Itoa(pid))
		return top.PID, err
	})
}

func (h *harness) topRow(ctx context.Context, pinned int) (row, error) {
	t, err := startCrowd(ctx, h, census{parked: 100_000, pinned: pinned})
	if err != nil {
		return row{}, err
	}
	defer t.stop()
	top := command(ctx, h.program("vtdiag"), "top", t.pid)
	return h.terminalRow(fmt.Sprintf("`top`, %d pinned", pinned), top, func(pid int) (int, error) { return pid, nil })
}

// terminalRow runs cmd on a terminal, and measures the process that find makes of its pid once it draws.
func (h *harness) terminalRow(measure string, cmd *exec.Cmd, find func(pid int) (int, error)) (row, error) {
	screen, terminal, err := openTerminal()
	if err != nil {
		return row{}, err
	}
	defer screen.Close()
	cmd.Stdin, cmd.Stdout, cmd.Env = terminal, terminal, append(cmd.Environ(), "TERM=xterm")
	if err := errors.Join(cmd.Start(), terminal.Close()); err != nil {
		return row{}, err
	}
	defer kill(cmd)
	if _, err := screen.Read(make([]byte, 1)); err != nil {
		return row{}, fmt.Errorf("%s drew nothing: %w", cmd, err)
	}
	go discard(screen) //nolint:errcheck // it ends with the terminal
	pid, err := find(cmd.Process.Pid)
	if err != nil {
		return row{}, err
	}
	return h.shareRow(measure, pid)
}

// openTerminal returns both ends of a pseudo-terminal of 120 by 40.
func openTerminal() (screen, terminal *os.File, err error) {
	if screen, err = os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	fd := int(screen.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	errUnlock := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	errSize := unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120})
	err = errors.Join(err, errUnlock, errSize)
	if err == nil {
		terminal, err = os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	return screen, terminal, err
}

// shareRow gives what process pid uses once it has warmed up, over long enough for work that is done every few seconds.
func (h *harness) shareRow(measure string, pid int) (row, error) {
	const warmUp, windowPerRun = 5 * time.Second, 2 * time.Second
	time.Sleep(warmUp)
	share, errShare := cpuShare(pid, time.Duration(h.runs)*windowPerRun)
	peak, errPeak := peakMB(pid)
	cost := fmt.Sprintf("%.1f%% of a core, %.0f MB", share, peak)
	return row{measure: measure, vtdiag: cost}, errors.Join(errShare, errPeak)
}

// runIdleRow measures run on a command that has started a population.
func (h *harness) runIdleRow(ctx context.Context, n int) (row, error) {
	args := append([]string{"run", "-o", os.DevNull, "--"}, h.populated(n, "sh", "-c", "echo ready -; cat")...)
	t, err := startCommand(command(ctx, h.program("vtdiag"), args...))
	if err != nil {
		return row{}, err
	}
	defer t.stop()
	pid, _ := strconv.Atoi(t.pid)
	return h.shareRow(fmt.Sprintf("`run`, %d idle descendants", 2*n), pid)
}

// runBusyRow measures run on a script that starts short commands without pause.
func (h *harness) runBusyRow(ctx context.Context, n int) (row, error) {
	script := fmt.Sprintf("for i in $(seq %d); do /bin/true; done", 10*n)
	bare, errBare := h.measure(h.process(ctx, "sh", "-c", script))
	ours, errOurs := h.measure(h.process(ctx, h.program("vtdiag"), "run", "-o", os.DevNull, "--", "sh", "-c", script))
	return row{
		measure: fmt.Sprintf("`run`, %d short commands", 10*n),
		vtdiag:  millis(ours.wall),
		peer:    "without: " + millis(bare.wall),
	}, errors.Join(errBare, errOurs)
}
