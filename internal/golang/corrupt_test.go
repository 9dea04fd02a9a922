//go:build linux

package golang

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A victim is a stopped target whose memory a test may overwrite.
type victim struct {
	*reader
	mem *os.File
}

func startVictim(t testing.TB, scenario string) victim {
	t.Helper()
	return openVictim(t, testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), scenario))
}

func openVictim(t testing.TB, target *testtarget.Process) victim {
	t.Helper()
	if err := syscall.Kill(target.PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	testtarget.Await(t, "the target to stop", func() bool { return strings.Trim(target.ThreadStates(t), "T") == "" })
	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", target.PID), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mem.Close() })
	return victim{openProcess(t, target.PID).newReader(), mem}
}

func openProcess(t testing.TB, pid int) *Process {
	t.Helper()
	k, err := proc.Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	p, err := Open(k)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// poke overwrites a word until the test ends.
func (v victim) poke(t *testing.T, addr, value uint64) {
	t.Helper()
	old := order.AppendUint64(nil, v.word(addr))
	if _, err := v.mem.WriteAt(order.AppendUint64(nil, value), int64(addr)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = v.mem.WriteAt(old, int64(addr)) })
}

// dump takes a full dump, which must cost no more than a sound one might.
func (v victim) dump(t *testing.T) *dump.Dump {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d, err := v.Dump(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	if err := d.WriteText(io.Discard, dump.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if mb := (after.TotalAlloc - before.TotalAlloc) >> 20; mb > 256 {
		t.Errorf("allocated %d MB", mb)
	}
	return d
}

func (v victim) pinnedG(t *testing.T) (uint64, g) {
	t.Helper()
	ms, _ := v.listThreads(nil)
	for _, m := range ms {
		if g := v.readG(m.g); g.status == statusSyscall && g.labels != 0 {
			return m.g, g
		}
	}
	t.Fatal("no labelled task in a system call")
	return 0, g{}
}

func TestCorruptMemoryGivesAMarkedResult(t *testing.T) {
	v := startVictim(t, "mixed")
	l, globals := &v.binary.Layout, &v.binary.Globals
	wantNote := func(t *testing.T, want string) {
		t.Helper()
		if notes := v.dump(t).Notes; !strings.Contains(strings.Join(notes, ""), want) {
			t.Errorf("notes %q, want one on %q", notes, want)
		}
	}
	t.Run("cyclic threads", func(t *testing.T) {
		ms, _ := v.listThreads(nil)
		v.poke(t, ms[2].addr+l.M.Next, ms[0].addr)
		wantNote(t, "list of threads")
	})
	t.Run("huge goroutine list", func(t *testing.T) {
		v.poke(t, globals.AllG+wordSize, 1<<26)
		v.poke(t, globals.AllG+2*wordSize, 1<<26)
		wantNote(t, "list of goroutines")
	})
	t.Run("overwritten stack", func(t *testing.T) {
		_, g := v.pinnedG(t)
		for addr := g.sp; addr < g.top; addr += wordSize {
			v.poke(t, addr, g.pc)
		}
		for task := range v.dump(t).All() {
			if task.ID == g.id && (task.Stack != nil || task.StackNote == "") {
				t.Errorf("stack %v with note %q, want only a note", task.Stack, task.StackNote)
			}
		}
	})
}

// FuzzDump corrupts the structures that every dump reads.
func FuzzDump(f *testing.F) {
	v := startVictim(f, "mixed")
	l, globals := &v.binary.Layout, &v.binary.Globals
	places := []uint64{globals.AllM, globals.MaxThreads, globals.SystemGs, v.word(globals.AllG), v.word(globals.AllP)}
	for i := range uint64(3) {
		places = append(places, globals.AllG+i*wordSize, globals.AllP+i*wordSize)
	}
	ms, _ := v.listThreads(nil)
	for _, m := range ms {
		for _, offset := range []uint64{0, l.M.Next, l.M.CurG, l.M.LockedG, l.M.TID, l.M.StartFunc} {
			places = append(places, m.addr+offset)
		}
		g := v.readG(m.g)
		if !g.alive() {
			continue
		}
		for offset := l.G.Start; offset < l.G.End; offset += wordSize {
			places = append(places, m.g+offset)
		}
		places = append(places, g.top-wordSize)
		if g.labels != 0 {
			places = append(places, g.labels, g.labels+wordSize, v.word(g.labels), v.word(g.labels)+wordSize)
		}
	}
	v.fuzz(f, places)
}

// fuzz overwrites one of the words at places in each run, with a number or with another of those addresses.
func (v victim) fuzz(f *testing.F, places []uint64) {
	for i := range uint16(24) {
		f.Add(i*i, uint64(1)<<(i*5%64), i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, place uint16, value uint64, isPointer bool) {
		if isPointer {
			value = places[value%uint64(len(places))]
		}
		v.poke(t, places[int(place)%len(places)], value)
		for task := range v.dump(t).All() {
			if task.Pin != nil && task.Stack == nil && task.StackNote == "" {
				t.Errorf("task %d has no stack and no note", task.ID)
			}
		}
	})
}
