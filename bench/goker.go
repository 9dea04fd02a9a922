package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/bench/owners"
	"github.com/vtdiag/vtdiag/dump"
)

// kernels are the blocking bugs that Go's tree keeps to test its profile of leaks. Most are
// GoKer's, which were cut down from real projects. They are one program, which takes a kernel's name.
type kernels struct {
	executable string
	names      []string
}

// buildKernels builds them to record the owners of their locks, and to stay alive once they hang.
func (h *harness) buildKernels(ctx context.Context) (kernels, error) {
	root, err := goroot(ctx)
	if err != nil {
		return kernels{}, err
	}
	tests := filepath.Join(root, "src/runtime/testdata/testgoroutineleakprofile")
	sources, _ := filepath.Glob(filepath.Join(tests, "goker", "*.go")) // The pattern is valid.
	if len(sources) == 0 {
		return kernels{}, fmt.Errorf("%s has no kernels; use a Go that comes with its tests", tests)
	}
	dir, err := os.MkdirTemp(h.dir, "goker")
	if err != nil {
		return kernels{}, err
	}

	var k kernels
	registration := regexp.MustCompile(`\bregister\("(\w+)"`)
	for _, source := range append(sources, filepath.Join(tests, "commonpatterns.go"), "testdata/goker/hung.go") {
		text, err := os.ReadFile(source)
		if err != nil {
			return kernels{}, err
		}
		for _, match := range registration.FindAllSubmatch(text, -1) {
			k.names = append(k.names, string(match[1]))
		}
		// The blank keeps the import of os in use.
		text = bytes.ReplaceAll(text, []byte("prof.WriteTo(os.Stdout, 2)"), []byte("_ = os.Stdout; stayHung(prof)"))
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(source)), text, 0o600); err != nil {
			return kernels{}, err
		}
	}
	if err := writeModule(dir, ""); err != nil {
		return kernels{}, err
	}
	k.executable, err = h.buildModule(ctx, dir, withOwners)
	return k, err
}

// A kernelRun is what vtdiag why said of a kernel, and what was true.
type kernelRun struct {
	name   string
	answer *dump.Dump
	// before and after are the kernel's own record, on either side of vtdiag's two looks.
	before, after owners.Record
	profile       leakProfile
}

// examine runs vtdiag why on a kernel, once. Many kernels hang only in some runs,
// so it first starts this one until its record shows a cycle of locks, or the tries are used up.
func (h *harness) examine(ctx context.Context, k kernels, name string) (kernelRun, error) {
	const tries = 16
	run := kernelRun{name: name}
	for try := 1; run.answer == nil; try++ {
		if err := h.tryKernel(ctx, k.executable, &run, try, try == tries); err != nil {
			return run, fmt.Errorf("kernel %s: %w", name, err)
		}
	}
	var err error
	run.profile, err = readLeakProfile(h.profileOf(name))
	if err == nil && len(run.profile) == 0 {
		err = fmt.Errorf("kernel %s has written no profile", name)
	}
	return run, err
}

// profileOf returns the file to which a kernel writes its profile of leaks as it ends, if that file exists.
func (h *harness) profileOf(kernel string) string { return filepath.Join(h.dir, kernel+".leaks") }

// tryKernel starts a kernel, and fills run in if it deadlocks or this try is the last.
func (h *harness) tryKernel(ctx context.Context, executable string, run *kernelRun, try int, isLast bool) error {
	cmd := command(ctx, executable, run.name)
	// Go's own test runs them without preemption too. Some hang only on one processor, and some only on several.
	cmd.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1", fmt.Sprint("GOMAXPROCS=", 1+3*(try%2)),
		"LEAK_PROFILE="+h.profileOf(run.name))
	t, err := startCommand(cmd)
	if err != nil {
		return err
	}
	defer t.stop()
	p, err := openRecorded(t, executable)
	if err != nil {
		return err
	}
	defer p.Close()

	run.before, err = p.settledRecord()
	if err != nil || (len(run.before.Deadlocked()) == 0 && !isLast) {
		return err
	}
	run.answer, err = h.why(ctx, t)
	if err != nil {
		return err
	}
	run.after, err = p.record()
	if err != nil {
		return err
	}
	return os.WriteFile(h.profileOf(run.name), nil, 0o600)
}

// settledRecord returns p's record once its waits have stopped changing, or after two seconds.
func (p *recorded) settledRecord() (owners.Record, error) {
	const pause, pauses = 100 * time.Millisecond, 20
	last, err := p.record()
	for i := 0; i < pauses && err == nil; i++ {
		earlier := last
		time.Sleep(pause)
		last, err = p.record()
		if maps.Equal(earlier.Waits, last.Waits) {
			break
		}
	}
	return last, err
}
