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

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func forEachJDK(t *testing.T, test func(*testing.T, testtarget.JDK)) {
	t.Parallel()
	for _, jdk := range testtarget.LTSJDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			t.Parallel()
			test(t, jdk)
		})
	}
}

func makeFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(path, 0o600))
	return path
}

// mountedSites returns "REASON SITE" for each mounted task, in order.
func mountedSites(d *dump.Dump) (lines []string) {
	for _, task := range d.Tasks {
		if task.Pin != nil {
			lines = append(lines, string(task.Pin.Reason)+" "+task.Pin.Site.Function)
		} else if task.Mounted {
			lines = append(lines, "running "+task.Stack.Site(events.Frame{}).Function)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestJavaDumpNamesPinsThatJFRNeverSees(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		fifo := makeFIFO(t)
		p := jdk.Start(t, nil, "blocked", fifo)
		d := dumpJSON(t, p)
		wantEqual(t, "runtime", d.Process.Runtime, dump.JVM)
		wantEqual(t, "tasks", mountedSites(d), []string{"native Target.sleepInC", "running Target.burn", "syscall Target.readFifo"})
		wantEqual(t, "findings", d.Findings, []dump.Finding{})
		wantPhrases(t, "the text", dumpText(t, p), "blocked on openat "+fifo, "nanosleep")
		for _, task := range d.Tasks {
			wantPhrases(t, "the carrier's name", readFile(t, fmt.Sprintf("/proc/%d/task/%d/comm", p.PID, task.Carrier.TID)), "ForkJoinPool-1")
		}

		b := inBackground(t, vtdiag(t, "pins", pid(p), "-trace-pinned=full"))
		b.await(t, "pinned (native)")
		b.await(t, "pinned (syscall)")
		wantPhrases(t, "the trace", b.interrupt(t), "2 pins at 2 sites", "> Target.sleepInC", "Target.uncheck")
	})
}

func TestMonitorsPinOnlyBeforeJDK24(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		var want []string
		if jdk.Release < 24 {
			want = []string{"monitor Target.holdMonitor", "monitor Target.holdMonitor", "monitor Target.waitOn"}
		}
		p := jdk.Start(t, nil, "monitors")
		wantEqual(t, "tasks", mountedSites(dumpJSON(t, p)), want)
		trace := run(t, vtdiag(t, "pins", pid(p), "-duration", "6s", "-format", "json")).output(t)
		wantEqual(t, "events", len(decodeEvents(t, trace)), len(want))
	})
}

func jdkWithMonitorPins(t *testing.T) testtarget.JDK {
	t.Helper()
	jdk := testtarget.JDKs(t)[0]
	if jdk.Release >= 24 {
		testtarget.Skip(t, "it needs a JDK in which monitors pin")
	}
	return jdk
}

func TestShortPinsThatHoldEveryCarrierAreStarvation(t *testing.T) {
	t.Parallel()
	p := jdkWithMonitorPins(t).Start(t, nil, "convoy")
	scrape := serve(t, pid(p)).awaitMetric(t, `vtdiag_findings{kind="carrier-starvation".*site="Target.holdMonitor"} 1`)
	wantPhrases(t, "the scrape", scrape, `state="monitor"} 2`, `state="idle"} 0`)
	got, _ := takeProfile(t, p, "-duration", "5s")
	wantNear(t, "pinned carriers", threadsIn(got, `state:\[monitor\].*Target.holdMonitor`), 1.9, 0.25)
}

func TestALoneWaiterForAMonitorIsOnePinThoughItWakesEachSecond(t *testing.T) {
	t.Parallel()
	jdk := jdkWithMonitorPins(t)
	b := inBackground(t, vtdiag(t, "pins", pid(jdk.Start(t, nil, "contended"))))
	b.await(t, "pinned (monitor)")
	time.Sleep(2500 * time.Millisecond)
	wantPhrases(t, "the trace", b.interrupt(t), "1 pin at 1 site", "Target.holdMonitor")
}

func TestJavaDumpListsACrowdAndTheTreeOfScopes(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		d := dumpJSON(t, jdk.Start(t, nil, "crowd", "5000"), "-all")
		wantEqual(t, "mounted", mountedSites(d), []string{"class-init Target.parkForGood"})
		wantEqual(t, "its name", d.Tasks[0].Name, "stuck")
		wantEqual(t, "tasks", len(d.Tasks), 5001)
		wantPhrases(t, "the tree", dumpText(t, jdk.Start(t, nil, "scopes"), "-all"),
			"└─ request", "\n     └─ StructuredTaskScope (group)", "└─ virtual thread ×2", "\n              └─ virtual thread ×3")
	})
}

func TestStarvationIsFoundByDumpAndServe(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "starved")
		d := dumpJSON(t, p, "-all")
		wantEqual(t, "tasks", mountedSites(d), []string{"class-init Target.takeLock", "class-init Target.takeLock"})
		if len(d.Findings) != 1 || d.Findings[0].Kind != dump.CarrierStarvation || d.Tasks[2].Name != "next" {
			t.Errorf("got %+v", d)
		}
		scrape := serve(t, pid(p)).awaitMetric(t, `vtdiag_findings{kind="carrier-starvation".*site="Target.takeLock"} 1`)
		labels := `pid="` + pid(p) + `",process="java"`
		wantPhrases(t, "the scrape", scrape, "vtdiag_carriers{"+labels+`,state="class-init"} 2`, "vtdiag_carriers{"+labels+`,state="running"} 0`)
		wantEqual(t, "whether the queue is known", strings.Contains(scrape, "vtdiag_scheduler_queued{"+labels+"} 1"), jdk.Release >= 25)
	})
}

func TestRunAndProfileWorkOnAJVM(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		cmd := vtdiag(t, append([]string{"run", "--"}, jdk.Argv(t, nil, "crowd", "1")...)...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		b.await(t, "in Target.parkForGood")
		check(t, stdin.Close())
		wantPhrases(t, "the trace", b.wait(t), "class-init  Target.parkForGood")
		if trace := readFile(t, b.log); strings.Contains(trace, "flight recording") {
			t.Errorf("it attached before the JVM could record:\n%s", trace)
		}

		got, summary := takeProfile(t, jdk.Start(t, nil, "blocked", makeFIFO(t)), "-duration", "5s")
		wantPhrases(t, "the summary", summary, "Running time has no stack")
		for _, pattern := range []string{`state:\[native\].*Target.sleepInC`, `state:\[syscall\].*Target.readFifo`, `running-java|waiting-for-cpu`} {
			wantNear(t, pattern, threadsIn(got, pattern), 1, 0.1)
		}
	})
}

func newestJDK(t *testing.T) testtarget.JDK {
	t.Helper()
	jdks := testtarget.JDKs(t)
	return jdks[len(jdks)-1]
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
