//go:build linux

package jvm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const wordSize = 8

// A stoppedJVM is one whose memory a test may overwrite.
type stoppedJVM struct {
	*Process
	mem *os.File
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startStoppedJVM starts a JVM with 20 parked tasks and a pinned one.
func startStoppedJVM(t testing.TB) stoppedJVM {
	t.Helper()
	return startStopped(t, "crowd", "20")
}

// startStopped runs a scenario on the newest JDK, and stops it. Its references are plain addresses.
func startStopped(t testing.TB, scenario ...string) stoppedJVM {
	t.Helper()
	jdks := testtarget.JDKs(t)
	target := jdks[len(jdks)-1].Start(t, []string{"-XX:-UseCompressedOops"}, scenario...)
	check(t, syscall.Kill(target.PID, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(target.PID, syscall.SIGCONT) })
	testtarget.Await(t, "the JVM to stop", func() bool { return strings.Trim(target.ThreadStates(t), "T") == "" })

	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", target.PID), os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { mem.Close() })
	k, err := proc.Open(target.PID)
	check(t, err)
	t.Cleanup(k.Close)
	p, err := Open(k)
	check(t, err)
	return stoppedJVM{p, mem}
}

// word returns the word at addr, if that is mapped.
func (v stoppedJVM) word(addr uint64) (value uint64, ok bool) {
	var data [wordSize]byte
	_, err := v.kernel.ReadAt(data[:], int64(addr))
	return binary.NativeEndian.Uint64(data[:]), err == nil
}

// poke overwrites a word until the test ends.
func (v stoppedJVM) poke(t *testing.T, addr, value uint64) {
	t.Helper()
	old, _ := v.word(addr)
	_, err := v.mem.WriteAt(binary.NativeEndian.AppendUint64(nil, value), int64(addr))
	check(t, err)
	t.Cleanup(func() { _, _ = v.mem.WriteAt(binary.NativeEndian.AppendUint64(nil, old), int64(addr)) })
}

// landmarks are the addresses of some of what a dump reads.
type landmarks struct {
	threads              []hotspot.Thread
	carrier              hotspot.Thread
	table                uint64
	nodes, tasks, chunks []uint64
	next                 uint64 // the offset in a node
}

func (v stoppedJVM) landmarks(t testing.TB) (l landmarks) {
	t.Helper()
	r := v.newReader(false)
	check(t, r.Attempt(func() {
		r.hasVirtualThreads()
		l.threads, _ = r.readThreads(r.Threads(nil))
		for _, thread := range l.threads {
			if !r.taskOn(thread).IsNull() {
				l.carrier = thread
			}
		}
		table := tableOf(r.rootMembers())
		l.table, l.next = uint64(table.Ref), uint64(r.jdk.next)
		for index, head := range table.Elements(nil, 0, table.Len()) {
			if head != 0 {
				l.nodes = append(l.nodes, uint64(head))
			}
			r.eachMember(head, index, func(task hotspot.Object, _ int) {
				l.tasks = append(l.tasks, uint64(task.Ref))
				if tail := r.framesOf(task).Tail; tail != 0 {
					l.chunks = append(l.chunks, uint64(tail))
				}
			})
		}
	}))
	return l
}

// dump takes a full dump, which must cost no more than a sound one might.
func (v stoppedJVM) dump(t *testing.T) (*dump.Dump, error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d, err := v.Dump(t.Context(), true)
	if err == nil {
		check(t, d.WriteText(io.Discard, dump.TextOptions{}))
	}
	runtime.ReadMemStats(&after)
	if mb := (after.TotalAlloc - before.TotalAlloc) >> 20; mb > 512 {
		t.Errorf("allocated %d MB", mb)
	}
	return d, err
}

func countWithout(d *dump.Dump) (stackless int) {
	for task := range d.All() {
		if task.Stack == nil && task.StackNote != "" {
			stackless++
		}
	}
	return stackless
}

func TestCorruptMemoryGivesAMarkedResult(t *testing.T) {
	v := startStoppedJVM(t)
	l := v.landmarks(t)
	t.Run("sound", func(t *testing.T) {
		d, err := v.dump(t)
		check(t, err)
		if d.Summary.Tasks != 21 || countWithout(d) != 0 || len(d.Notes) != 0 {
			t.Errorf("got %d tasks, %d without a stack, and the notes %q", d.Summary.Tasks, countWithout(d), d.Notes)
		}
	})
	t.Run("cyclic bin", func(t *testing.T) {
		v.poke(t, l.nodes[0]+l.next, l.nodes[0])
		d, err := v.dump(t)
		check(t, err)
		if !strings.Contains(strings.Join(d.Notes, ""), "tasks may be missing") || d.Summary.Tasks > 21 {
			t.Errorf("got %d tasks, and the notes %q", d.Summary.Tasks, d.Notes)
		}
	})
	t.Run("overwritten chunk", func(t *testing.T) {
		for offset := uint64(64); offset < 256; offset += wordSize {
			v.poke(t, l.chunks[0]+offset, l.carrier.Anchor.PC)
		}
		d, err := v.dump(t)
		check(t, err)
		if countWithout(d) == 0 {
			t.Error("every task has a stack")
		}
	})
	t.Run("overwritten stack", func(t *testing.T) {
		for addr := l.carrier.Anchor.SP; addr < l.carrier.Anchor.SP+1024; addr += wordSize {
			v.poke(t, addr, l.carrier.Anchor.SP)
		}
		d, err := v.dump(t)
		check(t, err)
		if task := d.Tasks[0]; task.Stack != nil || task.StackNote == "" || task.Pin == nil {
			t.Errorf("got %+v, want a pin with a note for its stack", task)
		}
	})
}

func TestWhatANewReleaseLacksIsNamed(t *testing.T) {
	v := startStoppedJVM(t)
	const remedy = "Thread.dump_to_file -format=json"
	t.Run("a field", func(t *testing.T) {
		v.poke(t, v.findInLibrary(t, "\x00_current_waiting_monitor\x00")+1, 'x')
		_, err := Open(v.kernel)
		text := fmt.Sprint(err)
		if !strings.Contains(text, "JavaThread::_current_waiting_monitor") || !strings.Contains(text, remedy) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("the shape of frames", func(t *testing.T) {
		check(t, v.tryRelease())
		for _, thread := range v.landmarks(t).threads {
			for addr := thread.Anchor.SP; addr != 0 && addr < thread.Anchor.SP+256; addr += wordSize {
				v.poke(t, addr, 0)
			}
		}
		if err := v.explain(v.tryRelease()); !strings.Contains(fmt.Sprint(err), remedy) {
			t.Errorf("got %v", err)
		}
	})
}

// findInLibrary returns the address of some text in libjvm.so.
func (v stoppedJVM) findInLibrary(t *testing.T, text string) uint64 {
	t.Helper()
	proc, err := procfs.NewProc(v.kernel.PID)
	check(t, err)
	mappings, err := proc.ProcMaps()
	check(t, err)
	for _, m := range mappings {
		if strings.HasSuffix(m.Pathname, "/libjvm.so") && m.Perms.Read {
			data := make([]byte, m.EndAddr-m.StartAddr)
			_, _ = v.kernel.ReadAt(data, int64(m.StartAddr))
			if i := bytes.Index(data, []byte(text)); i >= 0 {
				return uint64(m.StartAddr) + uint64(i)
			}
		}
	}
	t.Fatalf("libjvm.so has no %q", text)
	return 0
}

// pokeAlong overwrites a word with a number, or with a pointer to a landmark. To find the word
// it starts at a landmark, and each step picks a word from there on and follows it if it is a
// pointer. So it reaches methods, classes and compiled code too.
func (v stoppedJVM) pokeAlong(t *testing.T, starts []uint64, start uint8, steps []byte, value uint64, isPointer bool) {
	t.Helper()
	const reach = 40
	addr := starts[int(start)%len(starts)]
	for i, step := range steps {
		addr += uint64(step) % reach * wordSize
		next, _ := v.word(addr)
		if _, isMapped := v.word(next); isMapped && i+1 < len(steps) {
			addr = next &^ (wordSize - 1)
		}
	}
	if _, isMapped := v.word(addr); !isMapped {
		return
	}
	if isPointer {
		value = starts[value%uint64(len(starts))]
	}
	v.poke(t, addr, value)
}

func FuzzDump(f *testing.F) {
	v := startStoppedJVM(f)
	l := v.landmarks(f)
	starts := []uint64{
		l.table, l.nodes[0], l.tasks[0], l.chunks[0], l.chunks[0] + 128,
		uint64(l.carrier.Addr) + 1000, l.carrier.Anchor.SP, l.carrier.Anchor.SP + 256,
	}
	for i := range uint8(200) {
		f.Add(i, []byte{i / 8, i * 7, i * 13}[:1+i%3], uint64(1)<<(i%64)-uint64(i%2), i%5 == 0)
	}
	f.Add(uint8(5), []byte{6}, uint64(1)<<36, false) // on JDK 25, a stack that ends before it starts
	f.Fuzz(func(t *testing.T, start uint8, steps []byte, value uint64, isPointer bool) {
		v.pokeAlong(t, starts, start, steps, value, isPointer)
		d, err := v.dump(t)
		if _, refused := errors.AsType[*hotspot.LayoutError](err); refused {
			return
		}
		check(t, err)
		for _, task := range d.Tasks {
			if task.Stack == nil && task.StackNote == "" {
				t.Errorf("task %d has no stack and no note", task.ID)
			}
		}
	})
}
