//go:build stress && linux

package stress

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A heap is a collector and a layout of objects.
type heap struct {
	name    string
	options string
	release int // the only one that has it, or 0
}

// A small young generation is collected many times a second.
var heaps = []heap{
	{"g1", "-XX:+UseG1GC -Xmn8m", 0},
	{"parallel", "-XX:+UseParallelGC -Xmn8m", 0},
	{"serial", "-XX:+UseSerialGC -Xmn8m", 0},
	{"shenandoah", "-XX:+UseShenandoahGC", 0},
	{"zgc", "-XX:+UseZGC", 0},
	{"generational-zgc", "-XX:+UseZGC -XX:+ZGenerational", 21},
	{"compact-headers", "-XX:+UseG1GC -Xmn8m -XX:+UseCompactObjectHeaders", 25},
}

// A churningJVM runs Churn.java.
type churningJVM struct {
	target
	judge *javaJudge
}

// compileChurn returns a folder with the classes.
func compileChurn(t *testing.T, jdk testtarget.JDK) string {
	t.Helper()
	dir := t.TempDir()
	release := strconv.Itoa(jdk.Release)
	javac := exec.Command(jdk.Tool("javac"), "--enable-preview", "--release", release, "-d", dir, churnSource)
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", javac, err, output)
	}
	return dir
}

func startChurn(t *testing.T, jdk testtarget.JDK, classes string, h heap) churningJVM {
	t.Helper()
	tmp := t.TempDir()
	check(t, os.CopyFS(tmp, os.DirFS(classes)))
	argv := slices.Concat([]string{
		jdk.Tool("java"), "--enable-preview", "--enable-native-access=ALL-UNNAMED", "-Xmx128m",
		"-Djdk.virtualThreadScheduler.parallelism=4",
		// Otherwise the JVM would give up compiling what is deoptimized again and again.
		"-XX:PerMethodRecompilationCutoff=-1",
	}, strings.Fields(h.options), []string{"-cp", "/tmp", "Churn", "sleepers"})
	argv = withTmp(tmp, argv)
	p := churningJVM{Process: testtarget.Start(t, argv[0], argv[1:]...), tmp: tmp}
	p.judge = newJavaJudge(t, filepath.Join(tmp, "sleepers"), p.Detail(t, "residents"))
	return p
}

// A tally counts the tasks in dumps. Those with a right stack are unmounted, blocked or running.
type tally struct {
	// paused counts the dumps that gave a collector's pause as their answer.
	dumps, paused               int
	unmounted, blocked, running int
	// These have no stack, for a reason that is allowed.
	notStarted, unreadMounted, unreadUnmounted int
	// wrong counts wrong stacks, ids that are listed twice and tasks that are missing.
	wrong int
}

func (c *tally) String() string {
	return fmt.Sprintf("%d dumps, %d of them of a pause. Right stacks: %d unmounted, %d mounted, %d running. "+
		"No stack: %d not started, %d mounted, %d unmounted. Wrong: %d",
		c.dumps, c.paused, c.unmounted, c.blocked, c.running,
		c.notStarted, c.unreadMounted, c.unreadUnmounted, c.wrong)
}

func (c *tally) add(other *tally) {
	c.dumps += other.dumps
	c.paused += other.paused
	c.unmounted += other.unmounted
	c.blocked += other.blocked
	c.running += other.running
	c.notStarted += other.notStarted
	c.unreadMounted += other.unreadMounted
	c.unreadUnmounted += other.unreadUnmounted
	c.wrong += other.wrong
}

func (c *tally) countRight(task dump.Task) {
	hasStack := len(task.Stack) > 0
	switch {
	case hasStack && !task.Mounted:
		c.unmounted++
	case hasStack && task.StackNote == "":
		c.blocked++
	case hasStack:
		c.running++
	case task.Mounted:
		c.unreadMounted++
	case task.StackNote == "":
		c.notStarted++
	default:
		c.unreadUnmounted++
	}
}

func (c *tally) countWrong(t *testing.T, format string, args ...any) {
	t.Helper()
	const mostShown = 5
	c.wrong++
	if c.wrong <= mostShown {
		t.Errorf("dump %d: %s", c.dumps, fmt.Sprintf(format, args...))
	}
}

// wantMostStacks is the control: a reader that gave no stacks would give no wrong one.
func (c *tally) wantMostStacks(t *testing.T) {
	t.Helper()
	if 100*c.paused > c.dumps {
		t.Error("want tasks in 99% of the dumps, since no pause is long")
	}
	if c.unmounted <= 9*c.unreadUnmounted {
		t.Error("want the stacks of over 90% of the unmounted tasks that have started")
	}
	if c.unmounted <= c.notStarted {
		t.Error("want most unmounted tasks to have started")
	}
	if 3*(c.blocked+c.running) <= c.unreadMounted {
		t.Error("want the stacks of over 25% of the mounted tasks, which move on within a millisecond")
	}
}

// inspect judges a dump of p. all says that it is to list every task.
func (p churningJVM) inspect(t *testing.T, d *dump.Dump, all bool, c *tally) {
	t.Helper()
	c.dumps++
	if d.Pause != nil {
		c.paused++
		return
	}
	listed := map[uint64]bool{}
	for task := range d.All() {
		if listed[task.ID] {
			c.countWrong(t, "task %d is listed twice", task.ID)
		}
		listed[task.ID] = true
		if task.Kind == dump.PlatformThread {
			continue // The judge knows only the stacks of virtual threads.
		}
		if fault := p.judge.fault(task); fault != "" {
			c.countWrong(t, "%s: %+v", fault, task)
		} else {
			c.countRight(task)
		}
	}
	for _, id := range p.judge.lasting {
		if all && !listed[id] {
			c.countWrong(t, "task %d is missing; the notes are %q", id, d.Notes)
		}
	}
}

// Every other dump lists all tasks. The dumps are shared evenly among the JDKs and the heaps.
func TestNoWrongStackInAJVM(t *testing.T) {
	jdks := testtarget.LTSJDKs(t)
	var total tally
	for _, jdk := range jdks {
		t.Run(fmt.Sprint("jdk", jdk.Release), func(t *testing.T) {
			classes := compileChurn(t, jdk)
			offered := slices.DeleteFunc(slices.Clone(heaps), func(h heap) bool {
				return h.release != 0 && h.release != jdk.Release
			})
			shares := len(jdks) * len(offered)
			for _, h := range offered {
				t.Run(h.name, func(t *testing.T) {
					total.add(dumpRepeatedly(t, startChurn(t, jdk, classes, h), (*dumps+shares-1)/shares))
				})
			}
		})
	}
	t.Log(&total)
}

func dumpRepeatedly(t *testing.T, p churningJVM, n int) *tally {
	t.Helper()
	c := new(tally)
	began := time.Now()
	for i := range n {
		all, take := i%2 == 0, agent.Dump
		if all {
			take = agent.DumpAll
		}
		d, err := take(t.Context(), p.PID)
		check(t, err)
		p.inspect(t, d, all, c)
	}
	took := time.Since(began).Round(time.Millisecond)
	p.wantUnharmed(t) // This also waits for more churn.
	p.wantQuietEnd(t)
	totals, err := os.ReadFile(filepath.Join(p.tmp, "sleepers.totals"))
	check(t, err)
	t.Logf("%v, in %v. In the JVM: %s", c, took, totals)
	c.wantMostStacks(t)
	return c
}

// The judge must object to each kind of damage to a stack that it has accepted.
func TestTheJavaJudgeFindsWrongStacks(t *testing.T) {
	jdks := testtarget.LTSJDKs(t)
	jdk := jdks[len(jdks)-1]
	p := startChurn(t, jdk, compileChurn(t, jdk), heaps[0])
	d, err := agent.DumpAll(t.Context(), p.PID)
	check(t, err)
	p.wantQuietEnd(t)

	isNap := func(f events.Frame) bool { return f.Function == "Churn.nap" }
	tasks := slices.Collect(d.All())
	found := slices.IndexFunc(tasks, func(task dump.Task) bool {
		naps := task.State == "TIMED_WAITING" && slices.ContainsFunc(task.Stack, isNap)
		return naps && !task.Mounted && task.StackNote == "" && p.judge.fault(task) == ""
	})
	if found < 0 {
		t.Fatal("no task naps with a right stack")
	}
	right := tasks[found]
	nap := slices.IndexFunc(right.Stack, isNap)
	hop := nap + 5
	for name, damage := range map[string]func(*dump.Task){
		"another id":       func(task *dump.Task) { task.ID, task.Name = task.ID+1, "" },
		"another name":     func(task *dump.Task) { task.Name = "task-0" },
		"another line":     func(task *dump.Task) { task.Stack[hop].Line++ },
		"a frame lost":     func(task *dump.Task) { task.Stack = slices.Delete(task.Stack, hop, hop+1) },
		"a frame doubled":  func(task *dump.Task) { task.Stack = slices.Insert(task.Stack, hop, task.Stack[hop]) },
		"no inner frames":  func(task *dump.Task) { task.Stack = task.Stack[nap:] },
		"no outer frames":  func(task *dump.Task) { task.Stack = task.Stack[:hop] },
		"no stack or note": func(task *dump.Task) { task.Stack = nil },
	} {
		task := right
		task.Stack = slices.Clone(right.Stack)
		damage(&task)
		if p.judge.fault(task) == "" {
			t.Errorf("with %s the judge accepts %+v", name, task)
		}
	}
}
