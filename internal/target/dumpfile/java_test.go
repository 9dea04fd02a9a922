package dumpfile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// The samples of JDK 17, 21 and 25 are what those wrote of testdata/java/Locks.java.
// The others were written by hand, in the formats of JDK 8 and of Spring Boot.

func javaSample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "java", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readJava(t *testing.T, text string) *dump.Dump {
	t.Helper()
	d, err := Read(strings.NewReader(text), 0)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// waitsAndFindings has a line for each thread that waits for something held, and for each finding.
func waitsAndFindings(d *dump.Dump) []string {
	names := map[uint64]string{}
	for task := range d.All() {
		names[task.ID] = task.Name
	}
	var lines []string
	for task := range d.All() {
		if task.Wait != nil && task.Wait.Kind.IsForHeld() {
			line := task.Name + ": " + string(task.Wait.Kind)
			for _, holder := range task.Wait.Holders {
				line += " of " + names[holder.Task]
			}
			lines = append(lines, line)
		}
	}
	for _, f := range d.Findings {
		lines = append(lines, string(f.Kind)+" in "+f.Site)
	}
	slices.Sort(lines)
	return lines
}

var signsOfDamage = regexp.MustCompile("cut off|-nth|outside any task")

func TestEachJavaFormatSaysWhoWaitsForWhom(t *testing.T) {
	var (
		monitors = []string{"left: monitor of right", "right: monitor of left", "deadlock in Locks.monitors"}
		notified = []string{"notified: monitor of poster"} // The waiter has released that monitor.
		owned    = []string{"first: mutex of second", "second: mutex of first", "deadlock in Locks.locks"}
		unowned  = []string{"first: mutex", "second: mutex"}
		spring   = []string{"left: monitor of right", "right: mutex of left", "deadlock in Shop.pay"}

		withOwners    = slices.Concat(monitors, notified, owned)
		withoutOwners = slices.Concat(monitors, notified, unowned)
	)
	short, long := javaSample(t, "jdk17-print.txt"), javaSample(t, "jdk17-print-l.txt")
	plain, json := javaSample(t, "jdk25-threads.txt"), javaSample(t, "jdk25-threads.json")
	between := func(text, first, last string) string {
		return text[strings.Index(text, first):strings.Index(text, last)]
	}
	// JDK 26 adds the owner of a lock. Thread 27 is the first to wait for one, and 28 the second.
	addOwners := func(text, end, before, after string) string {
		owners := []string{"28", "27"}
		return regexp.MustCompile(`NonfairSync@\w+`+end).ReplaceAllStringFunc(text, func(lock string) string {
			owner := owners[0]
			owners = owners[1:]
			return lock + before + owner + after
		})
	}
	const threadInfo = `"a" prio=5 Id=7 BLOCKED on java.lang.Object@1f owned by "b" Id=8
	at app//Shop.pay(Shop.java:17)
	-  blocked on java.lang.Object@1f

"b" Id=8 RUNNABLE
	at app//Shop.count(Shop.java:40)
`
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"jstack":               {short, withOwners},
		"jstack -l":            {long, withOwners},
		"pasted":               {between(short, `"left"`, "JNI global"), withoutOwners},
		"pasted from -l":       {between(long, `"left"`, "JNI global"), withOwners},
		"only the report":      {between(short, "Found one", "Found 2"), slices.Concat(monitors, owned)},
		"JDK 8":                {javaSample(t, "jdk8-print.txt"), []string{"buyer: monitor of reader"}},
		"JDK 25, plain":        {plain, withoutOwners},
		"JDK 25, JSON":         {json, withoutOwners},
		"JDK 26, plain":        {addOwners(plain, ">", ", owner #", ""), withOwners},
		"JDK 26, JSON":         {addOwners(json, `"`, `, "owner": "`, `"`), withOwners},
		"Actuator, plain":      {javaSample(t, "actuator.txt"), spring},
		"Actuator, JSON":       {javaSample(t, "actuator.json"), spring},
		"Actuator, one line":   {strings.Join(strings.Fields(javaSample(t, "actuator.json")), ""), spring},
		"ThreadInfo's own one": {threadInfo, []string{"a: monitor of b"}},
	} {
		d := readJava(t, c.text)
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.want)), waitsAndFindings(d)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if notes := strings.Join(d.Notes, " "); signsOfDamage.MatchString(notes) {
			t.Errorf("%s: %s", name, notes)
		}
	}
}

func TestTheReportOfDeadlocksTellsThreadsOfOneNameApart(t *testing.T) {
	same := strings.NewReplacer(`"first"`, `"worker"`, `"second"`, `"worker"`)
	d := readJava(t, same.Replace(javaSample(t, "jdk17-print.txt")))
	if !slices.ContainsFunc(d.Findings, func(f dump.Finding) bool { return slices.Equal(f.Culprits, []uint64{14, 15}) }) {
		t.Errorf("got %+v", d.Findings)
	}
}

func TestJDK8HasItsOwnVersionAndPlatformThreads(t *testing.T) {
	d := readJava(t, javaSample(t, "jdk8-print.txt"))
	var got []string
	for task := range d.All() {
		got = append(got, string(task.Kind)+" "+task.State+" "+string(task.Wait.Kind))
	}
	want := []string{"platform RUNNABLE network", "platform BLOCKED monitor", "platform WAITING condition"}
	if !slices.Equal(got, want) || d.Process.RuntimeVersion != "1.8.0_91" {
		t.Errorf("got %q of %+v", got, d.Process)
	}
}

func TestALogsExceptionIsNoPartOfAPastedStack(t *testing.T) {
	d := readJava(t, `"a" #7 prio=5 os_prio=0 tid=0x1 nid=0x2 runnable
	at Shop.count(Shop.java:40)

java.io.IOException: closed
	at Shop.pay(Shop.java:17)
`)
	if stack := d.Unmounted[0].Task.Stack; len(stack) != 1 {
		t.Errorf("got %v", stack)
	}
}

func TestTheLogOfPinsNamesWhatHoldsTheMonitor(t *testing.T) {
	text := javaSample(t, "jdk21-pins.txt")
	older := regexp.MustCompile(`(?m)^VirtualThread.*`).
		ReplaceAllString(text, "Thread[#19,ForkJoinPool-1-worker-1,5,CarrierThreads]")
	for _, text := range []string{text, older} {
		var got []string
		for _, task := range readJava(t, "INFO started\n"+text+"INFO done (3)\n").Tasks {
			if task.Pin.Reason == events.Monitor {
				got = append(got, task.Pin.Holder.Function)
			}
		}
		if want := []string{"Locks.monitors", "Locks.post"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestThreadPrintShowsStarvationOnlyWithoutAnIdleCarrier(t *testing.T) {
	const holder = `"ForkJoinPool-1-worker-1" #23 [71] daemon prio=5 os_prio=0 tid=0x1
   Carrying virtual thread #25
   Mounted virtual thread #25
	at jdk.internal.misc.Unsafe.park(java.base@25/Native Method)
	at java.lang.VirtualThread.parkOnCarrierThread(java.base@25/VirtualThread.java:815)
	at Prices.<clinit>(Prices.java:3)
`
	const waiter = `"ForkJoinPool-1-worker-2" #24 [72] daemon prio=5 os_prio=0 tid=0x2
   Carrying virtual thread #26
   Mounted virtual thread #26
	at Shop.pay(Shop.java:17)
	- waiting on the Class initialization monitor for Prices
`
	const idle = `"ForkJoinPool-1-worker-3" #27 [73] daemon prio=5 os_prio=0 tid=0x3
	at java.util.concurrent.ForkJoinPool.awaitWork(java.base@25/ForkJoinPool.java:2109)
`
	for threads, want := range map[string]bool{holder + waiter: true, holder + waiter + idle: false, holder: false} {
		d := readJava(t, "Full thread dump VM (25.0.2 mixed mode):\n"+threads+"JNI global refs: 4\n")
		if got := len(d.Findings) == 1 && d.Findings[0].Kind == dump.CarrierStarvation; got != want {
			t.Errorf("got %+v for\n%s", d.Findings, threads)
		}
	}
}

func TestAWholeJavaDumpIsPreferredToALaterStack(t *testing.T) {
	d := readJava(t, javaSample(t, "jdk17-print.txt")+"\"a\" Id=7 RUNNABLE\n\tat Shop.count(Shop.java:40)\n")
	if len(d.Findings) != 2 {
		t.Errorf("got %+v, and the notes %q", d.Findings, d.Notes)
	}
}
