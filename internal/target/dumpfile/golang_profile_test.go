package dumpfile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
)

const goProfileSample = `goroutine profile: total 7
4 @ 0x10 0x21 0x31
# labels: {"tenant":"acme"}
#	0x20	time.Sleep+0x1	/go/src/runtime/time.go:3
#	0x30	main.poll+0x1	C:/My Files/main.go:14

2 @ 0x10 0x11 0x41
#	0x40	main.serve+0x1	/src/main.go:20

1 @ 0x51
#	0x50	main.compute+0x1	/src/main.go:30

`

func goStates(d *dump.Dump) string {
	var states []string
	for _, group := range d.Groups() {
		site, _ := group.Task.Site()
		states = append(states, fmt.Sprintf("%d %s %s:%d", len(group.IDs), group.Task.State, site.File, site.Line))
	}
	return strings.Join(states, "; ")
}

// ownProfile returns a binary profile of the test's process, without its compression.
func ownProfile(t testing.TB, name string) []byte {
	t.Helper()
	var compressed bytes.Buffer
	if err := pprof.Lookup(name).WriteTo(&compressed, 0); err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(&compressed)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheTextOfAProfileInALog(t *testing.T) {
	const want = "4 sleep C:/My Files/main.go:14; 2 chan or select /src/main.go:20; 1 runnable /src/main.go:30"
	const other = "threadcreate profile: total 5\n5 @ 0x61\n#\t0x60\tmain.other+0x1\t/src/main.go:40\n"
	for name, text := range map[string]string{
		"clean":           goProfileSample,
		"spaces":          strings.ReplaceAll(goProfileSample, "\t", "   "),
		"prefix":          "10:00 api: " + strings.ReplaceAll(goProfileSample, "\n", "\n10:01 api: ") + "\n",
		"other lines":     strings.ReplaceAll(goProfileSample, "\n", "\n# mail me @ home\n"),
		"another profile": goProfileSample + other,
	} {
		if got := goStates(readGo(t, text)); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	wantGoNote(t, readGo(t, goProfileSample+goEntry(1, "sleep")+goProfileSample), "has 3 dumps")
}

func TestAProfileSaysWhatItCannotTell(t *testing.T) {
	d := readGo(t, "goroutine profile: total 7\n2 @ 0x10 0x41\n#\t0x40\tmain.serve+0x1\t/src/main.go:20\n")
	if got := goStates(d); got != "2 chan, select or runnable /src/main.go:20" {
		t.Errorf("got %s", got)
	}
	wantGoNote(t, d, "announces 7 tasks and lists 2")
	if d := readGo(t, "goroutineleak profile: total 0\n"); d.LeakSearch == nil || len(d.Findings) > 0 {
		t.Errorf("a profile without leaks gave %+v", d)
	}
}

func TestWrongProfilesAreRefused(t *testing.T) {
	const title, inCall = "goroutine profile: total 999999999\n", " @ 0x1\n#\t0x1\tsyscall.Syscall+0x1\t/a.go:1\n"
	own := string(ownProfile(t, "goroutine"))
	for _, c := range []struct{ content, want string }{
		{string(ownProfile(t, "heap")), "go tool pprof"},
		{own[:len(own)/2], "cut off or damaged"},
		{own + strings.Repeat("x", 12<<20), "12 MiB"},
		{title, "lists none"},
		{title + "30000000 @ 0x1\n", "20,000,000 tasks"},
		{title + "300000" + inCall, "200,000 mounted"},
		{title + "9000000000000000000" + inCall, "out of range"},
	} {
		if _, err := Read(strings.NewReader(c.content), 0); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzGoFormats(f *testing.F) {
	f.Add([]byte(goProfileSample))
	f.Add(ownProfile(f, "goroutine"))
	f.Add([]byte(goleakSample))
	f.Add([]byte("runtime: failed to create new OS thread (have 2 already; errno=11)\n" +
		"panic: test timed out after 1s\n\t\tTestA (1s)\n\n" +
		goEntry(2, "sync.Mutex.Lock (leaked), 5 minutes", "sync.(*Mutex).lockSlow(0x100)")))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := Read(bytes.NewReader(text), 0)
		if d == nil && err == nil {
			t.Fatal("neither a dump nor an error")
		} else if d != nil && d.Summary.Tasks < 10_000 { // A few digits can ask for a report that takes seconds.
			_ = d.WriteReport(io.Discard, dump.TextOptions{})
		}
	})
}
