//go:build linux

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file shows that no command without -jfr changes anything in a JVM.

// startForeignJVM starts a JVM as another user, with namespaces and a /tmp of its
// own, and returns the path of that.
func startForeignJVM(t *testing.T, jdk testtarget.JDK, scenario ...string) (p *testtarget.Process, tmp string) {
	t.Helper()
	return startForeignJVMWith(t, jdk, nil, scenario...)
}

func startForeignJVMWith(
	t *testing.T, jdk testtarget.JDK, options []string, scenario ...string,
) (p *testtarget.Process, tmp string) {
	t.Helper()
	if !isRoot() {
		testtarget.Skip(t, "a JVM of another user needs root")
	}
	// The JDK and the classes may be in folders that only root can enter.
	argv := jdk.Argv(t, options, scenario...)
	argv[slices.Index(argv, "-cp")+1] = "/tmp/classes"
	if strings.HasSuffix(jdk.Home, "/lib/jvm") {
		argv[0] = "/tmp/root/lib/jvm/bin/java"
	}
	const script = `mount -t tmpfs -o mode=1777 none "$3" && mkdir "$3/root" "$3/classes" &&
		mount --bind "$1/../.." "$3/root" && mount --bind "$2" "$3/classes" &&
		mount --rbind "$3" /tmp && shift 3 && cd / && exec "$@"`
	mounts := []string{"sh", "-c", script, "sh", jdk.Home, jdk.Classes(t), t.TempDir()}
	p = testtarget.StartUnder(t, isolated(t, slices.Concat(mounts, unprivileged(t, argv...))...))
	return p, "/proc/" + pid(p) + "/root/tmp"
}

// useEveryCommand has each command find the pin of the scenario "crowd 1".
func useEveryCommand(t *testing.T, p *testtarget.Process) {
	t.Helper()
	const site = "Target.parkForGood"
	wantPhrases(t, "the dump", dumpText(t, p), site)
	wantCrowdRead(t, p)

	s, term := serve(t, pid(p)), openTop(t, p)
	file := filepath.Join(t.TempDir(), "pins.jfr")
	recorder := inBackground(t, vtdiag(t, "record", pid(p), "-o", file))
	profile, _ := takeProfile(t, p, "-duration", "2s")
	wantNear(t, "the pin in the profile", threadsIn(profile, site), 1, 0.2)
	testtarget.Await(t, "the recorded pin", func() bool { return len(printed(t, file)) > 0 })
	recorder.interrupt(t)
	wantEqual(t, "recorded pins", len(printed(t, file)), 1)

	s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="`+site+`"} 1`)
	wantPhrases(t, "the served dump", s.page(t, "/dump/"+pid(p)+"?all"), site)
	s.interrupt(t)
	term.await(` 1 class-init`)
	term.press("q")
	term.wantRestored(0)
}

// belongings lists the threads and descriptors of a foreign JVM, and the files in its /tmp.
func belongings(t *testing.T, p *testtarget.Process, tmp string) (all []string) {
	t.Helper()
	for _, pattern := range []string{"/task/*", "/fd/*"} {
		paths, err := filepath.Glob("/proc/" + pid(p) + pattern)
		check(t, err)
		all = append(all, paths...)
	}
	check(t, fs.WalkDir(os.DirFS(tmp), ".", func(path string, _ fs.DirEntry, err error) error {
		if path == "root" || path == "classes" {
			return fs.SkipDir
		}
		all = append(all, path)
		return err
	}))
	return all
}

// gained returns what is in after, and not in before.
func gained(before, after []string) []string {
	return slices.DeleteFunc(after, func(item string) bool { return slices.Contains(before, item) })
}

func TestNoCommandLeavesAThreadFileOrOutputInAJVM(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		log := "-Xlog:safepoint:file=/tmp/safepoints"
		p, tmp := startForeignJVMWith(t, jdk, []string{"-Xint", log}, "crowd", "1")
		before, safepoints := belongings(t, p, tmp), askedSafepoints(t, tmp)
		useEveryCommand(t, p)
		wantEqual(t, "what is new", gained(before, belongings(t, p, tmp)), []string{})
		wantEqual(t, "safepoints", askedSafepoints(t, tmp), safepoints)
		p.Step(t) // It fails if the JVM has printed anything.

		// The JDK's own tool is the control.
		run(t, command(t, jdk.Tool("jcmd"), "-J-XX:-UsePerfData", pid(p), "Thread.print")).output(t)
		if len(gained(before, belongings(t, p, tmp))) < 2 || askedSafepoints(t, tmp) == safepoints {
			t.Error("the thread, the socket or the safepoint that jcmd causes went unnoticed")
		}
		wantEqual(t, "stderr", p.Stop(t), "")
	})
}

// askedSafepoints counts those in the JVM's log, without the ones that it takes by the clock.
func askedSafepoints(t *testing.T, tmp string) int {
	t.Helper()
	log := readFile(t, tmp+"/safepoints")
	return strings.Count(log, `Safepoint "`) - strings.Count(log, `Safepoint "Cleanup"`)
}

func TestAJVMWithAFullTmpSurvivesEveryCommand(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		const size = 1 << 20
		p, tmp := startForeignJVM(t, jdk, "crowd", "1")
		run(t, beside(t, p, "mount", "-o", "remount,size="+strconv.Itoa(size), "/tmp")).output(t)
		if err := os.WriteFile(tmp+"/ballast", make([]byte, size+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the JVM's /tmp gave %v", err)
		}
		useEveryCommand(t, p)
		p.Step(t)
		wantEqual(t, "stderr", p.Stop(t), "")
	})
}

func TestAJVMAtItsThreadLimitSurvivesEveryCommand(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p, _ := startForeignJVMWith(t, jdk, []string{"-Xlog:disable"}, "no-threads")
		run(t, command(t, unprivileged(t, "prlimit", "--pid", pid(p), "--nproc=1")...)).output(t)
		p.Step(t) // It fails if a thread can start.
		useEveryCommand(t, p)
		p.Step(t)
	})
}

func TestAJVMsOwnRecordingInMemoryStaysWhole(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		file := filepath.Join(t.TempDir(), "own.jfr")
		p := jdk.Start(t, []string{"-XX:StartFlightRecording=disk=false,dumponexit=true,filename=" + file}, "ticks")
		p.Step(t)
		useEveryCommand(t, p)
		p.Step(t)
		p.Stop(t)
		ticks := run(t, command(t, jdk.Tool("jfr"), "print", "--events", "test.Tick", file)).output(t)
		wantEqual(t, "events", strings.Count(ticks, "test.Tick {"), 700)
	})
}
