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
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Print
		for line := range bytes.Lines(text) {
			p.Line(line)
		}
		p.Flush()
		if len(p.Carriers) > p.Threads+1 {
			t.Errorf("%d carriers among %d threads", len(p.Carriers), p.Threads)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"threadDump": {"processId": "1", "threadContainers": [
		{"container": "a", "parent": "b", "owner": "3",
			"threads": [{"tid": "4", "name": "", "stack": ["a.B.c(B.java:1)"]}]},
		{"container": "b", "parent": "a", "owner": "4",
			"threads": [{"tid": "3", "virtual": true, "carrier": "1"}]}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		all := All{IsMounted: func(t *Thread) bool { return t.Carrier != 0 }}
		_ = all.ReadJSON(bytes.NewReader(text))
		var d dump.Dump
		all.Complete(&d)
		if err := d.WriteText(io.Discard, dump.TextOptions{}); err != nil || len(d.Unmounted) > all.Tasks {
			t.Errorf("got %v, and %d groups of %d tasks", err, len(d.Unmounted), all.Tasks)
		}
	})
}
