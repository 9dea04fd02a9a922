//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds the ways to watch a target over time.

// A background is a running command whose stdout and stderr go to a file.
type background struct {
	cmd *exec.Cmd
	log string
}

func inBackground(t *testing.T, cmd *exec.Cmd) background {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return background{cmd, log.Name()}
}

func (b background) await(t *testing.T, phrase string) {
	t.Helper()
	testtarget.Await(t, phrase, func() bool { return strings.Contains(readFile(t, b.log), phrase) })
}

// events returns the events that the command has printed so far, as JSON.
func (b background) events(t *testing.T) []events.Event {
	t.Helper()
	return decodeEvents(t, readFile(t, b.log))
}

// wait returns the output of a command that must succeed.
func (b background) wait(t *testing.T) string {
	t.Helper()
	if err := b.cmd.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, readFile(t, b.log))
	}
	return readFile(t, b.log)
}

func (b background) interrupt(t *testing.T) string {
	t.Helper()
	check(t, b.cmd.Process.Signal(syscall.SIGTERM))
	return b.wait(t)
}

// decodeEvents decodes the lines of text that are JSON.
func decodeEvents(t *testing.T, text string) []events.Event {
	t.Helper()
	var all []events.Event
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			var e events.Event
			check(t, json.Unmarshal([]byte(line), &e))
			all = append(all, e)
		}
	}
	return all
}

// A watcher starts a scenario under watch, and returns a reader of the events so far.
type watcher func(t *testing.T, args ...string) (*testtarget.Process, func() []events.Event)

func fromOutside(opts testtarget.Options) watcher {
	return func(t *testing.T, args ...string) (*testtarget.Process, func() []events.Event) {
		p := testtarget.Start(t, testtarget.Build(t, opts), args...)
		b := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
		return p, func() []events.Event { return b.events(t) }
	}
}

// watchingProcesses returns the pid of p, and those of the running commands that this
// program has started to watch it. With an agent in p there are none of those.
func watchingProcesses(t *testing.T, p *testtarget.Process) []int {
	t.Helper()
	pids := []int{p.PID}
	for _, child := range testtarget.Children(t, os.Getpid()) {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child)) // Another test's child may just have ended.
		if strings.Contains(string(arguments), "\x00pins\x00"+pid(p)+"\x00") {
			pids = append(pids, child)
		}
	}
	return pids
}

func inProcess(opts testtarget.Options) watcher {
	opts.Agent = true
	return func(t *testing.T, args ...string) (*testtarget.Process, func() []events.Event) {
		file := filepath.Join(t.TempDir(), "events")
		p := testtarget.Start(t, testtarget.Build(t, opts), append([]string{"-events", file}, args...)...)
		return p, func() []events.Event { return decodeEvents(t, readFile(t, file)) }
	}
}

// forEachWatcher runs test from outside on each Go version, and in process on
// each that can compile this module.
func forEachWatcher(t *testing.T, test func(*testing.T, watcher)) {
	for _, toolchain := range testtarget.Toolchains(t) {
		opts := testtarget.Options{Toolchain: toolchain}
		watchers := map[string]watcher{"outside": fromOutside(opts)}
		if version.Compare(toolchain.Version, "go1.27") >= 0 {
			watchers["inside"] = inProcess(opts)
		}
		for name, watch := range watchers {
			t.Run(toolchain.Version+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, watch)
			})
		}
	}
}
