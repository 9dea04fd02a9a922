package dumpfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
)

// goEntry returns a goroutine's part of a traceback. Its calls are made from main.work.
func goEntry(id int, status string, calls ...string) string {
	return fmt.Sprintf("goroutine %d [%s]:\n", id, status) +
		strings.Join(append(calls, "main.work()"), "\n\t/go/src/lib.go:1 +0x1\n") +
		"\n\t/src/main.go:7 +0x1\ncreated by main.main in goroutine 1\n\t/src/main.go:3 +0x1\n\n"
}

func readGo(t *testing.T, text string) *dump.Dump {
	t.Helper()
	d, err := Read(strings.NewReader(text), 0)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func wantGoNote(t *testing.T, d *dump.Dump, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(d.Notes, "\n"), phrase) {
		t.Errorf("no note says %q: %q", phrase, d.Notes)
	}
}

func goFinding(d *dump.Dump, kind dump.FindingKind) dump.Finding {
	if i := slices.IndexFunc(d.Findings, func(f dump.Finding) bool { return f.Kind == kind }); i >= 0 {
		return d.Findings[i]
	}
	return dump.Finding{}
}

func TestTheWaitsOfATraceback(t *testing.T) {
	const byLine = "at /src/main.go:7"
	for _, c := range []struct {
		status string
		calls  []string
		want   *dump.Wait
	}{
		{"runnable", nil, nil},
		{"GC assist wait", nil, nil},
		{"chan send, 50 minutes", nil, &dump.Wait{Kind: dump.WaitSend, Age: 50 * time.Minute}},
		{"select, 1 minutes, locked to thread", nil, &dump.Wait{Kind: dump.WaitSelect, Age: time.Minute}},
		{"sleep, 99999999999 minutes", nil, &dump.Wait{Kind: dump.WaitSleep}},
		{"chan receive (synctest), synctest group 7", nil, &dump.Wait{Kind: dump.WaitReceive}},
		{"sleep (scan) (durable), synctest bubble 1", nil, &dump.Wait{Kind: dump.WaitSleep}},
		{"chan send (leaked) (scan)", nil, &dump.Wait{Kind: dump.WaitSend, Leak: dump.Leak{Certainty: dump.Proven}}},
		{
			"semacquire", []string{"sync.runtime_Semacquire(0x8?)", "sync.(*WaitGroup).Wait(0x100)"},
			&dump.Wait{Kind: dump.WaitGroup, Detail: "sync.WaitGroup"},
		},
		{
			"sync.Mutex.Lock", []string{"sync.runtime_SemacquireMutex(0x74?, 0x0?)", "sync.(*Mutex).lockSlow(0x100)"},
			&dump.Wait{Kind: dump.WaitMutex, Detail: "sync.Mutex", Object: "0x100"},
		},
		{
			"sync.Mutex.Lock", []string{"internal/sync.(*Mutex).lockSlow(0x100?)"},
			&dump.Wait{Kind: dump.WaitMutex, Detail: "sync.Mutex", Object: byLine},
		},
		{
			"sync.Mutex.Lock", []string{"internal/sync.(*Mutex).lockSlow(0x100)", "sync.(*RWMutex).Lock(0x9?)"},
			&dump.Wait{Kind: dump.WaitWriteLock, Detail: "sync.RWMutex, behind another writer", Object: "0x100"},
		},
		{
			"sync.RWMutex.Lock", []string{"runtime.semacquire1(0x108, 0x0)", "sync.(*RWMutex).Lock(0x9?)"},
			&dump.Wait{Kind: dump.WaitWriteLock, Detail: "sync.RWMutex", Object: "0x100"},
		},
		{
			"sync.RWMutex.RLock", []string{"runtime.semacquire1(0x10c, 0x0)", "sync.(*RWMutex).RLock(...)"},
			&dump.Wait{Kind: dump.WaitReadLock, Detail: "sync.RWMutex, behind a writer", Object: "0x100"},
		},
		{
			"sync.RWMutex.RLock", []string{"sync.runtime_SemacquireRWMutexR(0x10c?)", "sync.(*RWMutex).RLock(...)"},
			&dump.Wait{Kind: dump.WaitReadLock, Detail: "sync.RWMutex, behind a writer", Object: byLine},
		},
	} {
		task := readGo(t, goEntry(5, c.status, c.calls...)).Groups()[0].Task
		if diff := cmp.Diff(c.want, task.Wait); diff != "" {
			t.Errorf("%s %s: %s", c.status, c.calls, diff)
		}
	}
}

func TestWaitersAreGroupedByTheirLock(t *testing.T) {
	crowd := func(status string) *dump.Dump {
		text := goEntry(99, status, "sync.(*Mutex).lockSlow(0x200)")
		for id := range 12 {
			text += goEntry(id+2, status, "sync.(*Mutex).lockSlow(0x100)")
		}
		return readGo(t, text)
	}
	d := crowd("sync.Mutex.Lock, 50 minutes")
	f := goFinding(d, dump.StuckLock)
	if f.Severity != dump.Critical || !strings.HasPrefix(f.Message, "12 tasks") || !strings.Contains(f.Message, "50m") {
		t.Errorf("got %+v", f)
	}
	wantGoNote(t, d, "names no holder")
	if f := goFinding(crowd("sync.Mutex.Lock"), dump.StuckLock); f.Severity != dump.Info {
		t.Errorf("waits that have only begun gave %+v", f)
	}
}

func TestOnlyWhatTheRuntimeMarksHasLeaked(t *testing.T) {
	d := readGo(t, goEntry(2, "chan send (leaked)")+goEntry(3, "chan send"))
	if f := goFinding(d, dump.TaskLeak); !slices.Equal(f.Culprits, []uint64{2}) {
		t.Errorf("got %+v", d.Findings)
	}
}

func TestAPinHasTheAgeOfItsSystemCall(t *testing.T) {
	task := readGo(t, goEntry(2, "syscall, 7 minutes", "syscall.Read(0x0)")).Tasks[0]
	if task.Pin.Age != 7*time.Minute || task.Wait != nil {
		t.Errorf("got %+v and %+v", task.Pin, task.Wait)
	}
}
