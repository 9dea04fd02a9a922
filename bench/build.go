package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/vtdiag/vtdiag/bench/owners"
)

// A variant says which standard library a program is built with.
type variant string

const (
	stock      variant = "stock"
	withOwners variant = "owners" // see package owners
)

// cacheDir returns a folder for the program with a name. It outlasts the run, so that the program is linked once.
func cacheDir(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "vtdiag", "bench", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// buildServer returns the executable of testdata/NAME, which needs one release of one module, as PATH@VERSION.
func (h *harness) buildServer(ctx context.Context, name, module string, v variant) (string, error) {
	path, version, _ := strings.Cut(module, "@")
	dir, err := cacheDir(name + "-" + version)
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(filepath.Join("testdata", name, "main.go"))
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "main.go"), source, 0o600); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, string(v))); errors.Is(err, fs.ErrNotExist) {
		log.Printf("building %s (%s) in %s, which takes minutes the first time", module, v, dir)
		if err := writeModule(dir, "require "+path+" "+version); err != nil {
			return "", err
		}
	}
	return h.buildModule(ctx, dir, v)
}

func writeModule(dir, requirements string) error {
	return os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module target\n\ngo 1.27\n\n"+requirements+"\n"), 0o600)
}

// buildModule returns the executable of the module in dir. The go command does nothing if that is up to date.
func (h *harness) buildModule(ctx context.Context, dir string, v variant) (string, error) {
	executable := filepath.Join(dir, string(v))
	args := []string{"build", "-C", dir, "-mod=mod", "-buildvcs=false", "-ldflags=-w", "-o", executable}
	if v == withOwners {
		root, err := goroot(ctx)
		if err != nil {
			return "", err
		}
		overlay, err := owners.Overlay(root, h.dir)
		if err != nil {
			return "", err
		}
		// Every package is compiled anew, which is quicker without debugging information.
		args = append(args, "-overlay", overlay, "-gcflags=all=-dwarf=false")
	}
	cmd := command(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return executable, nil
}

func goroot(ctx context.Context) (string, error) {
	root, err := command(ctx, "go", "env", "GOROOT").Output()
	return strings.TrimSpace(string(root)), err
}
