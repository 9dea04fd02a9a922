//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// forEachVersion runs test on a default and on a stripped PIE build of each Go
// version.
func forEachVersion(t *testing.T, test func(*testing.T, testtarget.Options)) {
	for _, toolchain := range testtarget.Toolchains(t) {
		for name, flags := range map[string][]string{
			"default":      nil,
			"stripped PIE": {"-buildmode=pie", "-ldflags=-s -w"},
		} {
			t.Run(toolchain.Version+" "+name, func(t *testing.T) {
				t.Parallel()
				test(t, testtarget.Options{Toolchain: toolchain, Flags: flags})
			})
		}
	}
}

// forEachBuild is forEachVersion plus the host Go's other kinds of build.
func forEachBuild(t *testing.T, test func(*testing.T, testtarget.Options)) {
	forEachVersion(t, test)
	for name, opts := range map[string]testtarget.Options{
		"no cgo":      {NoCgo: true},
		"race":        {Flags: []string{"-race"}},
		"unoptimized": {Flags: []string{"-gcflags=all=-N -l"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, opts)
		})
	}
}

func built(opts testtarget.Options) subject {
	return subject{noCgo: opts.NoCgo, start: func(t *testing.T, scenario string) *testtarget.Process {
		return testtarget.Start(t, testtarget.Build(t, opts), scenario)
	}}
}

func TestRightAnswersInEveryBuild(t *testing.T) {
	t.Parallel()
	forEachBuild(t, func(t *testing.T, opts testtarget.Options) { built(opts).wantRightAnswers(t) })
}

func TestProcessIsIdentified(t *testing.T) {
	t.Parallel()
	forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
		binary, err := filepath.EvalSymlinks(testtarget.Build(t, opts))
		check(t, err)
		p := startBinary(t, binary, "idle")
		d := dumpJSON(t, p)
		wantEqual(t, "version", d.Version, 1)
		wantEqual(t, "process", d.Process, dump.Process{
			PID: p.PID, Runtime: "go", RuntimeVersion: opts.Toolchain.Version, Executable: binary,
		})
		wantEqual(t, "notes", d.Notes, nil)
	})
}

// The binaries of these commands have neither symbols nor DWARF.
func TestRightAnswersUnderTheGoCommand(t *testing.T) {
	t.Parallel()
	for verb, args := range map[string][]string{
		"run":  {"."},
		"test": {"-vet=off", "-args"},
	} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			subject{start: func(t *testing.T, scenario string) *testtarget.Process {
				cmd := testtarget.GoCommand(t, testtarget.Options{}, verb, append(args, scenario)...)
				cmd.Env = append(cmd.Env, "GOTMPDIR="+t.TempDir()) // Once killed, it cannot clean up.
				return testtarget.StartUnder(t, cmd)
			}}.wantRightAnswers(t)
		})
	}
}

func TestRightAnswersWhenDeletedFromDisk(t *testing.T) {
	t.Parallel()
	subject{start: func(t *testing.T, scenario string) *testtarget.Process {
		binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
		p := testtarget.Start(t, binary, scenario)
		check(t, os.Remove(binary))
		return p
	}}.wantRightAnswers(t)
}

// startContained runs the target as pid 1, from a path that exists only in its
// own mount namespace.
func startContained(t *testing.T, scenario string) *testtarget.Process {
	const script = `mount -t tmpfs tmpfs "$1" && cp "$2" "$1/contained" && exec "$1/contained" "$3"`
	binary := testtarget.Build(t, testtarget.Options{})
	return testtarget.StartUnder(t, isolated(t, "sh", "-c", script, "sh", t.TempDir(), binary, scenario))
}

func TestRightAnswersInOtherNamespaces(t *testing.T) {
	t.Parallel()
	subject{start: func(t *testing.T, scenario string) *testtarget.Process {
		p := startContained(t, scenario)
		// The children's pids that it printed mean nothing out here.
		p.Ready = nil
		for _, child := range p.Children(t) {
			p.Ready = append(p.Ready, strconv.Itoa(child))
		}
		return p
	}}.wantRightAnswers(t)
}

func TestCarriersHaveTheCallersTIDs(t *testing.T) {
	t.Parallel()
	p := startContained(t, "semaphore")
	p.Settle(t, 0)
	for _, task := range tasksIn(t, dumpJSON(t, p), "sleepInC", 4) {
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", p.PID, task.Carrier.TID)); err != nil {
			t.Errorf("the carrier of task %d is no thread of the target: %v", task.ID, err)
		}
	}
}

func TestStoppedProcessIsReadAndStaysStopped(t *testing.T) {
	t.Parallel()
	s := built(testtarget.Options{})
	p := s.start(t, "mixed")
	p.Settle(t, 1)
	check(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	stopped := func() bool { return strings.Trim(p.ThreadStates(t), "T") == "" }
	testtarget.Await(t, "the target to stop", stopped)

	d := dumpJSON(t, p)
	wantPins(t, d, s.mixedPins())
	wantFindings(t, d)
	wantEqual(t, "still stopped", stopped(), true)
}

func TestAProgramWhoseMainHasCalledGoexit(t *testing.T) {
	t.Parallel()
	p := start(t, "goexit")
	p.Settle(t, 0)
	wantPins(t, dumpJSON(t, p, "-all"), pins{"syscall readEmptyPipe": 1})
}
