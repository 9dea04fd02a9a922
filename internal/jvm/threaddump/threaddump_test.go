package threaddump

import (
	"bytes"
	"io"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestFramesLoseTheirLoaderAndModule(t *testing.T) {
	for _, c := range []struct {
		text, function, position string
		kind                     events.FrameKind
	}{
		{"app//a.B.c(B.java:12)", "a.B.c", "B.java:12", events.AppFrame},
		{"java.base/java.io.File.list0(Native Method)", "java.io.File.list0", "Native Method", events.RuntimeFrame},
		{"a.B.c(shop@1.0/B.kt:3)", "a.B.c", "B.kt:3", events.AppFrame},
		{"shop/a.B$$Lambda/0x01.run(Unknown Source)", "a.B$$Lambda/0x01.run", "Unknown Source", events.AppFrame},
	} {
		got := new(traces).parseFrame(c.text)
		if got.Function != c.function || got.Position() != c.position || got.Kind != c.kind {
			t.Errorf("%s: got %#v", c.text, got)
		}
	}
}

func FuzzPrint(f *testing.F) {
	f.Add([]byte(`Full thread dump VM (25.0.2 mixed mode):
"ForkJoinPool-1-worker-1" #23 [77] daemon prio=5 cpu=2,68ms elapsed=0.70s tid=0x7fb8  [0x7fb9]
   Carrying virtual thread #22
   Mounted virtual thread #22
	at jdk.internal.misc.Unsafe.park(java.base@25/Native Method)
	- parking to wait for  <0x1> (a b)
`))
	f.Add([]byte(`"a" - Thread t@3
	at a.B.c(B.java:1)
	- waiting to lock <1f> (a a.B) owned by "b" t@4
   Locked ownable synchronizers:
	- Locked <2f> (a a.C)
Found one Java-level deadlock:
"a":
  waiting to lock monitor 0x1 (object 0x2, a a.B),
  which is held by "a"
Java stack information for the threads listed above:
"b":
	at a.B.<clinit>(B.java:1)
`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Print
		for line := range bytes.Lines(text) {
			p.Line(line)
		}
		wantPrintable(t, p.Dump())
	})
}

// wantPrintable checks a dump that may be nil.
func wantPrintable(t *testing.T, d *dump.Dump) {
	t.Helper()
	if d == nil {
		return
	}
	if err := d.WriteText(io.Discard, dump.TextOptions{}); err != nil || d.Summary.Mounted != len(d.Tasks) {
		t.Errorf("got %v, and %+v for %d mounted tasks", err, d.Summary, len(d.Tasks))
	}
}

func FuzzPinLog(f *testing.F) {
	f.Add([]byte("VirtualThread[#2,a]/runnable@w reason:MONITOR\n    a.B.c(B.java:1) <== monitors:1\n" +
		"Thread[#3,w,5,CarrierThreads]\n    a.B.d(Native Method)\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var log PinLog
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			log.Line(line)
		}
		wantPrintable(t, log.Dump())
	})
}

func FuzzActuator(f *testing.F) {
	f.Add([]byte(`{"threads":[{"threadId":1,"threadState":"BLOCKED","lockName":"a.B@1","lockOwnerId":2,
		"lockedMonitors":[{"className":"a.B","identityHashCode":2,"lockedStackDepth":7}],
		"stackTrace":[{"className":"a.B","methodName":"c","lineNumber":-2}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, _ := NewSaved().ReadActuator(bytes.NewReader(text))
		wantPrintable(t, d)
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"threadDump": {"processId": "1", "threadContainers": [
		{"container": "a", "parent": "b", "owner": "3",
			"threads": [{"tid": "4", "name": "", "stack": ["a.B.c(B.java:1)"]}]},
		{"container": "b", "parent": "a", "owner": "4",
			"threads": [{"tid": "3", "virtual": true, "carrier": "1"}]}]}}`))
	f.Add([]byte(`{"threadDump": {"threadContainers": [{"threads": [{"tid": 4, "state": "WAITING",
		"parkBlocker": {"object": "a.B@1", "owner": 3}, "stack": ["a.B.c(B.java:1)"],
		"monitorsOwned": [{"depth": 0, "locks": [null, "a.B@2"]}]}]}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		all := All{IsMounted: func(t *Thread) bool { return t.Carrier != 0 }}
		_ = all.ReadJSON(bytes.NewReader(text))
		var d dump.Dump
		all.Complete(&d)
		if err := d.WriteText(io.Discard, dump.TextOptions{}); err != nil || len(d.Unmounted) > all.Threads() {
			t.Errorf("got %v, and %d groups of %d tasks", err, len(d.Unmounted), all.Threads())
		}
	})
}
