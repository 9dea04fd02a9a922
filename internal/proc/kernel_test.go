//go:build linux

package proc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func open(t testing.TB, pid int) *Process {
	t.Helper()
	p, err := Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func TestBatchReadsWhatIsMapped(t *testing.T) {
	page := os.Getpagesize()
	mem, err := unix.Mmap(-1, 0, 8*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(mem) //nolint:errcheck // nothing depends on it
	for i := range mem {
		mem[i] = byte(i % 251)
	}
	hole := span{5 * page, 6 * page}
	if err := unix.Mprotect(mem[hole.start:hole.end], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	self, base := open(t, os.Getpid()), uint64(uintptr(unsafe.Pointer(&mem[0])))

	var batch Batch
	rapid.Check(t, func(t *rapid.T) {
		starts := rapid.SliceOfN(rapid.IntRange(0, 7*page), 0, 3000).Draw(t, "starts")
		size := rapid.IntRange(1, 900).Draw(t, "size")
		inHole := func(start int) bool { return start < hole.end && hole.start < start+size }
		batch.Reset()
		for _, start := range starts {
			batch.Add(base+uint64(start), size)
		}
		if err := self.Read(&batch); err != nil {
			t.Fatal(err)
		}
		for i, start := range starts {
			switch got := batch.Piece(i); {
			case got == nil && slices.ContainsFunc(starts, inHole): // one bad piece may spoil those merged with it
			case inHole(start) || !bytes.Equal(got, mem[start:start+size]):
				t.Fatalf("piece %d at %d is wrong", i, start)
			}
		}
	})
}

func TestCheckTellsExecFromExit(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo; read line; exec cat")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	echo := func(line string) {
		_, _ = io.WriteString(stdin, line)
		if _, err := stdout.Read(make([]byte, 8)); err != nil {
			t.Fatal(err)
		}
	}
	echo("")
	p := open(t, cmd.Process.Pid)
	if err := p.Check(); err != nil {
		t.Errorf("while it runs: %v", err)
	}
	echo("\ncat\n")
	if err := p.Check(); !errors.Is(err, ErrReplaced) {
		t.Errorf("after exec: %v", err)
	}
	stdin.Close()
	_ = cmd.Wait()
	if err := p.Check(); !errors.Is(err, ErrExited) {
		t.Errorf("after exit: %v", err)
	}
}

func TestThreadIDsTranslateOnOldKernelsToo(t *testing.T) {
	cmd := exec.Command("unshare", "-rpf", "--kill-child", testtarget.Build(t, testtarget.Options{}), "pinned", "5")
	if exec.Command("unshare", "-rpf", "true").Run() != nil {
		testtarget.Skip(t, "cannot create a pid namespace")
	}
	target := testtarget.StartUnder(t, cmd)
	p := open(t, target.PID)
	threads, err := procfs.AllThreads(target.PID)
	if err != nil {
		t.Fatal(err)
	}
	for _, thread := range threads {
		status, err := thread.NewStatus()
		if err != nil {
			t.Fatal(err)
		}
		inner := int(status.NSpids[len(status.NSpids)-1])
		if asked, searched := p.Translate(inner), p.searchThreads(inner); asked != thread.PID || searched != thread.PID {
			t.Errorf("thread %d: asked %d, searched %d, want %d", inner, asked, searched, thread.PID)
		}
	}
}

func TestPermissionRemedyNamesTheFix(t *testing.T) {
	for _, c := range []struct {
		scope string
		uid   int
		want  string
	}{
		{"", 1000, "use sudo"},
		{"1", 1000, "ptrace_scope=1"},
		{"1", 0, "--cap-add SYS_PTRACE"},
		{"3", 0, "package agent"},
	} {
		if got := permissionRemedy(c.scope, c.uid); !strings.Contains(got, c.want) {
			t.Errorf("scope %q, uid %d: %q lacks %q", c.scope, c.uid, got, c.want)
		}
	}
}

func TestPerfRemedyOffersOnlyWhatTheLevelHeeds(t *testing.T) {
	for level, helps := range map[int]bool{2: true, 3: false, 4: false} {
		if got := perfRemedy(level); strings.Contains(got, "CAP_PERFMON") != helps {
			t.Errorf("level %d: %q", level, got)
		}
	}
}

func TestSymbolsAreNotReadFromAPlantedFIFO(t *testing.T) {
	path := t.TempDir() + "/libc.so.6"
	var stat unix.Stat_t
	if err := errors.Join(syscall.Mkfifo(path, 0o600), unix.Stat(path, &stat)); err != nil {
		t.Fatal(err)
	}
	table, err := open(t, os.Getpid()).readSymbols(&procfs.ProcMap{Pathname: path, Inode: stat.Ino})
	if table != nil || err != nil {
		t.Errorf("got %d symbols, and %v", len(table), err)
	}
}

// FuzzSymbols patches a real executable.
func FuzzSymbols(f *testing.F) {
	sound, err := os.ReadFile(testtarget.Build(f, testtarget.Options{}))
	if err != nil {
		f.Fatal(err)
	}
	if len(parseSymbols(bytes.NewReader(sound))) == 0 {
		f.Fatal("no symbols in the sound file")
	}
	for offset := range int16(8) {
		f.Add(-offset*100, bytes.Repeat([]byte{0x7f}, 8)) // section headers come last
		f.Add(offset*8, bytes.Repeat([]byte{0xff}, 4))
	}
	f.Fuzz(func(t *testing.T, offset int16, patch []byte) {
		file := bytes.Clone(sound)
		copy(file[(int(offset)+len(file))%len(file):], patch)
		table := parseSymbols(bytes.NewReader(file))
		for i := 1; i < len(table); i++ {
			if table[i-1].start >= table[i].start {
				t.Fatalf("symbols %d and %d are out of order", i-1, i)
			}
		}
	})
}
