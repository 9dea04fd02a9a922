package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"time"
)

// A target is a running scenario of the load program.
type target struct {
	pid     string
	address string
	stop    func()
}

// startTarget returns once the scenario is ready. The caller must stop it.
func (h *harness) startTarget(ctx context.Context, scenario string, sizes ...int) (*target, error) {
	args := []string{scenario}
	for _, n := range sizes {
		args = append(args, strconv.Itoa(n))
	}
	return startCommand(command(ctx, h.program("load"), args...))
}

func startCommand(cmd *exec.Cmd) (*target, error) {
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t := &target{pid: strconv.Itoa(cmd.Process.Pid), stop: func() {
		stdin.Close()
		// A target that died early has already failed a measurement.
		_ = cmd.Wait()
	}}
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "ready %s\n", &t.address); err != nil {
		t.stop()
		return nil, fmt.Errorf("%s did not get ready: %w", cmd, err)
	}
	return t, nil
}

// get streams one of the target's HTTP pages to read.
func (t *target) get(ctx context.Context, path string, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.address+path, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	return read(resp.Body)
}

// fetch is an operation that downloads one of the target's HTTP pages. No
// client process has to start, which favours the peer that serves the page.
func (t *target) fetch(ctx context.Context, path string) operation {
	return timed(func() error { return t.get(ctx, path, discard) })
}

// watch adds to op's sample the target's longest stall while op ran.
func (t *target) watch(ctx context.Context, op operation) operation {
	return func() (sample, error) {
		if _, err := t.takeStall(ctx); err != nil {
			return sample{}, err
		}
		s, err := op()
		if err != nil {
			return sample{}, err
		}
		s.stall, err = t.takeStall(ctx)
		return s, err
	}
}

// takeStall returns the target's longest stall since the previous call.
func (t *target) takeStall(ctx context.Context) (time.Duration, error) {
	var stall time.Duration
	err := t.get(ctx, "/stall", func(r io.Reader) error {
		_, err := fmt.Fscan(r, &stall)
		return err
	})
	return stall, err
}
