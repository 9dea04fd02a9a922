package dumpfile

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
)

const goSample = `goroutine 9 [running]:
main.report()
	/src/main.go:9 +0x1d

goroutine 1 [syscall, 3 minutes] {tenant: acme, "a b": "c, }"}:
syscall.Read(0x0, {0x1, 0x2})
	/go/src/syscall/syscall.go:7 +0x5
main.main()
	/src/main.go:4 +0x2

goroutine 2 [select labels:{"tenant": "zeta"}]:
main.wait(...)
	/src/main.go:20
...7 frames elided...
main.outer()
	/src/main.go:30 +0x1
created by main.main in goroutine 1
	/src/main.go:3 +0x1
`

func TestLabelsInBothOfGosForms(t *testing.T) {
	d, err := Read(strings.NewReader(goSample), 0)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for task := range d.All() {
		got = append(got, fmt.Sprint(task.ID, " ", task.State, task.Labels, len(task.Stack), task.StackNote != ""))
	}
	const want = "[1 syscallmap[a b:c, } tenant:acme] 2 false 9 runningmap[] 1 false 2 selectmap[tenant:zeta] 2 true]"
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestDumpsThatFollowEachOtherAreToldApart(t *testing.T) {
	second := strings.Replace(goSample, "goroutine 9", "goroutine 10", 1)
	recovered := "http: panic serving\ngoroutine 11 [running]:\nmain.handle()\n\t/src/main.go:1 +0x1\n"
	for nth, want := range []int{3, 3, 3, 1} {
		d, err := Read(strings.NewReader(goSample+second+recovered), nth)
		if err != nil || d.Summary.Tasks != want || !strings.Contains(strings.Join(d.Notes, ""), "has 3 dumps") {
			t.Errorf("dump %d: got %+v, %v", nth, d, err)
		}
	}
}

func running(id int) string {
	return fmt.Sprintf("goroutine %d [running]:\nmain.main()\n\t/src/main.go:1 +0x1\n\n", id)
}

func TestACrashAfterTheRepeatsOfAnotherIsADumpOfItsOwn(t *testing.T) {
	first := "SIGQUIT: quit\n\n" + running(1) + "-----\n\nSIGQUIT: quit\n\n" + running(1)
	for _, cause := range []string{"panic: nil map", "SIGQUIT: quit"} {
		d, err := Read(strings.NewReader(first+cause+"\n\n"+running(1)), 2)
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(d.Notes, ""); !strings.Contains(notes, cause) || !strings.Contains(notes, "has 2 dumps") {
			t.Errorf("after %q: %q", cause, d.Notes)
		}
	}
}

func TestTheThreadLimitOutlastsEarlierTraces(t *testing.T) {
	crash := "runtime: program exceeds 100-thread limit\nfatal error: thread exhaustion\n\n" + running(1)
	d, err := Read(strings.NewReader(running(7)+running(8)+crash), 3)
	if err != nil || d.Summary.Limit.Max != 100 {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestOnlyALineOfItsOwnIsACrash(t *testing.T) {
	for before, want := range map[string]bool{"panic: nil map\n": true, "recovered from panic: nil map\n": false} {
		d, err := Read(strings.NewReader(before+goSample), 0)
		if err != nil || strings.Contains(d.Notes[0], "ended with") != want {
			t.Errorf("after %q got %v, and the notes %q", before, err, d.Notes)
		}
	}
}

// endless repeats what next returns.
type endless struct {
	next func(i int) string
	i    int
	bytes.Buffer
}

func (e *endless) Read(p []byte) (int, error) {
	for ; e.Len() < len(p); e.i++ {
		e.WriteString(e.next(e.i))
	}
	return e.Buffer.Read(p)
}

func TestEndlessInputMeetsALimit(t *testing.T) {
	long := strings.Repeat("f", 100_000)
	for name, next := range map[string]func(int) string{
		"stacks": func(i int) string {
			return fmt.Sprintf("goroutine %d [select]:\nmain.%s()\n\t/a.go:%[1]d\n\n", i+1, long)
		},
		"mounted": func(i int) string { return fmt.Sprintf("goroutine %d [syscall]:\nmain.f()\n\t/a.go:1\n\n", i+1) },
		"JSON":    func(i int) string { return []string{`{"version":1,"notes":["`, long}[min(i, 1)] },
	} {
		_, err := Read(struct{ io.Reader }{&endless{next: next}}, 0)
		if err == nil || !strings.Contains(err.Error(), "MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("fatal error: x\n" + goSample))
	f.Add([]byte(`{"log":"1 goroutine 1 [syscall]:\n2 main.f()\n3 \t/a.go:1\n"}` + "\n{}\n"))
	f.Add([]byte("7\n2027-01-04T11:01:17Z\n25\n\n#3 \"main\" RUNNABLE x\n\n" +
		"#9 \"\" virtual RUNNABLE x\n    at a.B.c(Native Method)\n    - waiting on <x>\n"))
	f.Add([]byte("Full thread dump VM (21):\n\"a\" #1\n   Carrying virtual thread #2\n" +
		"JNI global refs\n  \"threadDump\": {\n}\n}\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := Read(bytes.NewReader(text), 0)
		if d == nil && err == nil {
			t.Fatal("neither a dump nor an error")
		} else if d != nil {
			_ = d.WriteText(io.Discard, dump.TextOptions{})
		}
	})
}
