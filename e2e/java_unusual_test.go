//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file has the JVMs that could not answer if they were asked, and the places that vtdiag may run in.

var crowdPin = []string{"class-init Target.parkForGood"}

// wantCrowdRead checks a dump and a watch of the scenario "crowd 1".
func wantCrowdRead(t *testing.T, p *testtarget.Process) {
	t.Helper()
	d := dumpJSON(t, p, "-all")
	wantEqual(t, "mounted", mountedSites(d), crowdPin)
	wantEqual(t, "listed tasks", len(virtualThreads(d)), 2)
	b := inBackground(t, vtdiag(t, "pins", pid(p)))
	b.await(t, "pinned (class-init)")
	wantPhrases(t, "the trace", b.interrupt(t), "1 pin at 1 site", "Target.parkForGood")
}

func TestAJVMThatTakesNoRequestsIsRead(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, []string{"-XX:+DisableAttachMechanism", "-XX:-UsePerfData", "-Xrs"}, "crowd", "1")
		wantCrowdRead(t, p)
		p.Step(t)
	})
}

// suspend stops p, and returns what makes it go on. The end of the test does that too.
func suspend(t *testing.T, p *testtarget.Process) (resume func()) {
	t.Helper()
	stopped := true
	resume = func() {
		if stopped {
			check(t, syscall.Kill(p.PID, syscall.SIGCONT))
		}
		stopped = false
	}
	t.Cleanup(resume)
	check(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	testtarget.Await(t, "the stop", func() bool { return strings.Trim(p.ThreadStates(t), "T") == "" })
	return resume
}

func TestAStoppedJVMIsReadAndStaysStopped(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "crowd", "1")
		suspend(t, p)
		wantCrowdRead(t, p)
		wantEqual(t, "threads that are not stopped", strings.Trim(p.ThreadStates(t), "T"), "")
	})
}

// suspendInPause stops the scenario "collecting" at a moment when its log says that a pause is under way.
func suspendInPause(t *testing.T, jdk testtarget.JDK) (p *testtarget.Process, resume func()) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "gc.log")
	p = jdk.Start(t, []string{"-Xlog:gc,gc+start:file=" + log + ":tags"}, "collecting")
	testtarget.Await(t, "a pause", func() bool {
		resume = suspend(t, p)
		lines := strings.Split(strings.TrimSpace(readFile(t, log)), "\n")
		if strings.HasPrefix(lines[len(lines)-1], "[gc,start") {
			return true
		}
		resume()
		return false
	})
	return p, resume
}

func TestAJVMInsideAPauseGetsThatAsItsAnswer(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p, resume := suspendInPause(t, jdk)
		s := serve(t, pid(p))
		d := dumpJSON(t, p, "-all")
		wantFindings(t, d, dump.GCPause)
		if d.Pause == nil || !d.Pause.Stopped || len(d.Pause.Threads) == 0 {
			t.Errorf("want the kernel's view of a stopped process, got %+v", d.Pause)
		}
		s.awaitMetric(t, `vtdiag_findings{kind="gc-pause".*} 1`)

		// The watch that met the JVM in this state recovers too.
		resume()
		p.Step(t)
		s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="Target.parkForGood"} 1`)
		s.awaitMetric(t, `vtdiag_target_up{.*} 1`)
		testtarget.Await(t, "the finding to end", func() bool {
			return metricSum(t, s.page(t, "/metrics"), "vtdiag_findings", `kind="gc-pause"`) == 0
		})
		d = dumpJSON(t, p)
		wantEqual(t, "mounted", mountedSites(d), crowdPin)
		wantOnlyPressure(t, d)
	})
}

func TestServeFollowsAJVMThatWasStoppedAtFirstContact(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "one-more")
		resume := suspend(t, p)
		s := serve(t, pid(p))
		s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="Pins.nap"} 1`)
		resume()
		p.Step(t)
		s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="Pins.nap"} 2`)
	})
}

func TestAStartingJVMGivesADumpOrOneLine(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		testtarget.CLI(t) // The build must not take up the time in which the JVM starts.
		cmd := command(t, jdk.Argv(t, nil, "crowd", "1")...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		testtarget.Await(t, "the pin", func() bool {
			got := run(t, vtdiag(t, "dump", fmt.Sprint(cmd.Process.Pid), "-all", "-format", "json"))
			if got.status != 0 {
				got.wantError(t, statusFailed)
				return false
			}
			return slices.Equal(mountedSites(decode(t, got.stdout)), crowdPin)
		})
		check(t, stdin.Close())
		wantEqual(t, "the JVM's output", b.wait(t), "ready\n")
	})
}

func TestAnOldJVMIsRefusedByName(t *testing.T) {
	t.Parallel()
	const program = `class Old {
		public static void main(String[] a) throws Exception { System.out.println("ready"); System.in.read(); }
	}`
	source := filepath.Join(t.TempDir(), "Old.java")
	check(t, os.WriteFile(source, []byte(program), 0o600))
	jdk := testtarget.TooOldJDK(t)
	for _, option := range []string{"-XX:+UsePerfData", "-XX:-UsePerfData"} {
		p := testtarget.Start(t, jdk.Tool("java"), option, source)
		run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, fmt.Sprint(jdk.Release), "JDK 21 or later")
		p.Stop(t)
	}
}

func TestPsAndMetricsNameTheMainClassOrJar(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		classes := testtarget.JarPart{Files: os.DirFS(jdk.Classes(t))}
		jar := testtarget.Jar(t, "billing.jar", []string{"Main-Class: Target"}, classes)
		// Without counters the JVM leaves no file in /tmp, whose name would be the same in each namespace.
		const noCounters = "-XX:-UsePerfData"
		for main, argv := range map[string][]string{
			"Target":      jdk.Argv(t, []string{noCounters}, "idle"),
			"billing.jar": {jdk.Tool("java"), noCounters, "--enable-preview", "-jar", jar, "idle"},
		} {
			p := testtarget.StartUnder(t, isolated(t, argv...))
			rows := run(t, beside(t, p, testtarget.CLI(t), "ps")).output(t)
			wantPhrases(t, "ps", rows, " jvm ", fmt.Sprint(" ", jdk.Release), main)
			serve(t, pid(p)).awaitMetric(t, `vtdiag_target_info{main="[^"]*`+main+`",.*} 1`)
		}
	})
}

// The shipped systemd unit runs vtdiag as a user of its own, with two capabilities, and
// under a filter that denies openat2.
func TestAJVMIsReadWithTheRightsOfTheSystemdUnit(t *testing.T) {
	t.Parallel()
	if !isRoot() {
		testtarget.Skip(t, "granting capabilities needs root")
	}
	const capabilities = "+sys_ptrace,+dac_read_search"
	asService := []string{
		"setpriv", "--reuid=61234", "--regid=61234", "--clear-groups",
		"--inh-caps=" + capabilities, "--ambient-caps=" + capabilities,
	}
	need(t, append(asService, "true")...)
	p, _ := startForeignJVM(t, newestJDK(t), "crowd", "1")
	cli := copyBinary(t, testtarget.CLI(t))
	cmd := command(t, append(asService, cli, "dump", pid(p), "-all", "-format", "json")...)
	wantEqual(t, "mounted", mountedSites(decode(t, outputWithoutOpenat2(t, cmd))), crowdPin)
}

// outputWithoutOpenat2 runs cmd under a seccomp filter that answers that call with ENOSYS.
func outputWithoutOpenat2(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	done := make(chan error)
	go func() {
		// Only this thread gets the filter, for the child to inherit. It ends with the goroutine.
		runtime.LockOSThread()
		if err := denyOpenat2(); err != nil {
			done <- err
			return
		}
		done <- cmd.Run()
	}()
	if err := <-done; err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return stdout.String()
}

func denyOpenat2() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // This loads the call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_OPENAT2, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("installing the filter: %w", errno)
	}
	return nil
}
