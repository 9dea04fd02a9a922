package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/prometheus/procfs"
)

// process is an operation that runs a whole process, from its start to its
// exit, with its output going to the null device.
func (h *harness) process(ctx context.Context, program string, args ...string) operation {
	return func() (sample, error) {
		cmd := command(ctx, h.program("meter"), append([]string{program}, args...)...)
		report, err := cmd.Output()
		if err != nil {
			return sample{}, fmt.Errorf("%s: %w", cmd, err)
		}
		return readSample(bytes.NewReader(report))
	}
}

// readSample reads a line of the meter's.
func readSample(r io.Reader) (s sample, err error) {
	_, err = fmt.Fscanln(r, &s.wall, &s.peakMB)
	return s, err
}

// peakMB returns the most memory that a live process has had resident.
func peakMB(pid int) (float64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / 1e6, err
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // Its error is only the signal.
}

// readOutput runs a program and streams its output to read. It is for checking
// results, which would slow a timed run down.
func readOutput(ctx context.Context, read func(io.Reader) error, program string, args ...string) error {
	cmd := command(ctx, program, args...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := read(stdout)
	// The program cannot exit while it has output that nobody takes.
	drainErr := discard(stdout)
	if err := errors.Join(readErr, drainErr, cmd.Wait()); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

func discard(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}
