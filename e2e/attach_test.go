//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file has the JVMs that are hard to attach to. Each has to survive, and a
// step shows that it has printed nothing either.

func newestJDK(t *testing.T) testtarget.JDK {
	t.Helper()
	jdks := testtarget.JDKs(t)
	return jdks[len(jdks)-1]
}

func TestUnusualJVMsGetAResultOrOneLine(t *testing.T) {
	t.Parallel()
	for options, refusal := range map[string]string{
		"-XX:-UsePerfData":            "",
		"-Xrs":                        "",
		"-XX:+DisableAttachMechanism": "attach disabled",
		"-XX:+DisableAttachMechanism -XX:-UsePerfData": "attach disabled",
	} {
		p := newestJDK(t).Start(t, strings.Fields(options), "crowd", "1")
		if got := run(t, vtdiag(t, "dump", pid(p))); refusal == "" {
			wantPhrases(t, options, got.output(t), "class-init")
		} else {
			got.wantError(t, statusFailed, refusal)
			run(t, vtdiag(t, "pins", pid(p))).wantError(t, statusFailed, refusal)
		}
		p.Step(t)
	}
}

func TestAJVMThatASignalWouldKillGetsNone(t *testing.T) {
	t.Parallel()
	p := newestJDK(t).Start(t, []string{"-Xrs"}, "idle")
	socket := "/tmp/.java_pid" + pid(p)
	testtarget.Await(t, "the socket", func() bool { return os.Remove(socket) == nil })
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, "-Xrs")
	p.Step(t)
}

func TestAStoppedOrStartingJVMSurvives(t *testing.T) {
	t.Parallel()
	jdk := newestJDK(t)
	p := jdk.Start(t, nil, "idle")
	check(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	testtarget.Await(t, "the stop", func() bool { return strings.Trim(p.ThreadStates(t), "T") == "" })
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, "stopped", "-CONT")
	check(t, syscall.Kill(p.PID, syscall.SIGCONT))
	p.Step(t)

	for range 3 {
		cmd := command(t, jdk.Argv(t, nil, "idle")...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		testtarget.Await(t, "a dump", func() bool { return run(t, vtdiag(t, "dump", fmt.Sprint(cmd.Process.Pid))).status == 0 })
		check(t, stdin.Close())
		wantEqual(t, "the JVM's output", b.wait(t), "ready\n")
	}
}

func TestAJVMThatHangsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	jdk, fifo := newestJDK(t), makeFIFO(t)
	p := jdk.Start(t, nil, "idle")
	inBackground(t, command(t, jdk.Tool("jcmd"), pid(p), "Thread.dump_to_file", "-overwrite", fifo))
	testtarget.Await(t, "the listener to hang", func() bool {
		waits, _ := filepath.Glob("/proc/" + pid(p) + "/task/*/wchan")
		return slices.ContainsFunc(waits, func(file string) bool {
			text, _ := os.ReadFile(file)
			return strings.Contains(string(text), "partner") || strings.Contains(string(text), "fifo")
		})
	})
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, "did not answer")
	readFile(t, fifo)
	dumpJSON(t, p)
}

func TestAJVMWithoutJFRIsPolled(t *testing.T) {
	t.Parallel()
	p := newestJDK(t).Start(t, []string{"-XX:-FlightRecorder"}, "crowd", "1")
	b := inBackground(t, vtdiag(t, "pins", pid(p)))
	b.await(t, "pinned (class-init)")
	wantPhrases(t, "the trace", b.interrupt(t), "has no flight recording")
}

func TestAnOldJVMIsRefusedByName(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "Old.java")
	check(t, os.WriteFile(source, []byte(`class Old { public static void main(String[] a) throws Exception { System.out.println("ready"); System.in.read(); } }`), 0o600))
	jdk := testtarget.TooOldJDK(t)
	for _, option := range []string{"-XX:+UsePerfData", "-XX:-UsePerfData"} {
		p := testtarget.Start(t, jdk.Tool("java"), option, source)
		run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, fmt.Sprint("Java ", jdk.Release), "JDK 21 or later")
		p.Stop(t)
	}
}

// startForeignJVM starts a JVM as another user, with namespaces and a /tmp of its
// own, and returns the path of that.
func startForeignJVM(t *testing.T, jdk testtarget.JDK, scenario ...string) (p *testtarget.Process, tmp string) {
	t.Helper()
	if !isRoot() {
		testtarget.Skip(t, "a JVM of another user needs root")
	}
	// The JDK and the classes may be in folders that only root can enter.
	argv := jdk.Argv(t, nil, scenario...)
	argv[0], argv[slices.Index(argv, "-cp")+1] = "/tmp/root/lib/jvm/bin/java", "/tmp/classes"
	const script = `mount -t tmpfs -o mode=1777 none "$3" && mkdir "$3/root" "$3/classes" && mount --bind "$1/../.." "$3/root" &&
		mount --bind "$2" "$3/classes" && mount --rbind "$3" /tmp && shift 3 && cd / && exec "$@"`
	if !strings.HasSuffix(jdk.Home, "/lib/jvm") {
		argv[0] = jdk.Tool("java")
	}
	p = testtarget.StartUnder(t, isolated(t, slices.Concat([]string{"sh", "-c", script, "sh", jdk.Home, jdk.Classes(t), t.TempDir()}, unprivileged(t, argv...))...))
	return p, "/proc/" + pid(p) + "/root/tmp"
}

func TestAttachCrossesUsersAndNamespacesAndLeavesNothing(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p, tmp := startForeignJVM(t, jdk, "crowd", "100")
		run(t, command(t, "install", testtarget.CLI(t), tmp)).output(t) // its /tmp may hide the original
		wantPhrases(t, "ps", run(t, beside(t, p, "/tmp/vtdiag", "ps")).output(t), fmt.Sprint(" jvm      ", jdk.Release))
		wantEqual(t, "tasks", len(dumpJSON(t, p, "-all").Tasks), 101)
		b := inBackground(t, vtdiag(t, "pins", pid(p)))
		b.await(t, "pinned (class-init)")
		if trace := b.interrupt(t); strings.Contains(trace, "flight recording") {
			t.Error(trace)
		}

		// The JVM keeps its socket, its counters and an empty repository until it exits.
		for _, pattern := range []string{"/.vtdiag*", "/.attach*", "/*/*.jfr"} {
			left, err := filepath.Glob(tmp + pattern)
			check(t, err)
			wantEqual(t, "files left", left, nil)
		}
	})
}

func TestLinksThatAJVMPlantsAreNotFollowed(t *testing.T) {
	t.Parallel()
	p, tmp := startForeignJVM(t, newestJDK(t), "idle")
	bait := filepath.Join(t.TempDir(), "bait")
	for _, name := range []string{"/.attach_pid1", "/.java_pid1"} {
		check(t, os.Symlink(bait, tmp+name))
		run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, name)
		check(t, os.Remove(tmp+name))
	}
	wantFiles(t, filepath.Dir(bait))
	p.Step(t)
}

func TestAWatchOutlastsAStop(t *testing.T) {
	t.Parallel()
	jdk := newestJDK(t)
	p := jdk.Start(t, nil, "periodic")
	b := inBackground(t, vtdiag(t, "pins", pid(p)))
	testtarget.Await(t, "the lease", func() bool { return strings.Contains(recordings(t, jdk, p), "vtdiag-") })
	p.Step(t)
	b.await(t, "pinned (class-init)")
	check(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	time.Sleep(2500 * time.Millisecond) // until the watch wants to ask about its idle carriers
	check(t, syscall.Kill(p.PID, syscall.SIGCONT))
	p.Stop(t)
	wantPhrases(t, "the trace", b.wait(t), "1 pin at 1 site")
}

func TestServeSignalsAJVMThatIgnoresItOnlyOnce(t *testing.T) {
	t.Parallel()
	options := filepath.Join(t.TempDir(), "options")
	check(t, os.WriteFile(options, []byte("-XX:-UsePerfData -XX:+DisableAttachMechanism"), 0o600))
	cmd := command(t, newestJDK(t).Argv(t, []string{"@" + options}, "idle")...)
	_, err := cmd.StdinPipe()
	check(t, err)
	jvm := inBackground(t, cmd)
	jvm.await(t, "ready")
	s := serve(t, fmt.Sprint(cmd.Process.Pid))
	s.await(t, "did not start its attach listener")
	time.Sleep(5 * time.Second) // for two more tries
	s.awaitMetric(t, "vtdiag_target_up.* 0")
	wantEqual(t, "dumps that it printed", strings.Count(readFile(t, jvm.log), "Full thread dump"), 1)
}
