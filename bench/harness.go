package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A harness holds the programs and the settings that all suites share.
type harness struct {
	dir     string // has the built programs; suites may put files here too
	runs    int
	scale   float64
	verbose bool
}

// build compiles main packages of the module in moduleDir as a release is
// compiled, so that no figure comes from a stale binary.
func (h *harness) build(ctx context.Context, moduleDir string, packages ...string) error {
	cmd := command(ctx, "go", append([]string{"build", "-C", moduleDir, "-o", h.dir}, packages...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// program returns the path of a program that build made.
func (h *harness) program(name string) string {
	return filepath.Join(h.dir, name)
}

// scaled returns the size to use for a load whose full size is n.
func (h *harness) scaled(n int) int {
	return max(1, int(float64(n)*h.scale))
}

// forBriefWork returns h with the runs that a time of a few milliseconds needs,
// since one late wake-up can double it.
func (h *harness) forBriefWork() *harness {
	brief := *h
	brief.runs *= 20
	return &brief
}

// command returns a command whose complaints reach the user.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	return cmd
}
