package gobinary

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A tamperer is this process's memory, with changes to what is read of it.
type tamperer struct {
	io.ReaderAt
	change func(data []byte)
}

func (t tamperer) ReadAt(buf []byte, addr int64) (int, error) {
	n, err := t.ReaderAt.ReadAt(buf, addr)
	t.change(buf[:n])
	return n, err
}

func openSelf(t testing.TB, change func(data []byte)) (*Binary, error) {
	t.Helper()
	self, err := proc.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(self.Close)
	headers, count, err := self.ProgramHeaders()
	if err != nil {
		t.Fatal(err)
	}
	return Open(tamperer{self, change}, headers, count)
}

func callers() []uintptr {
	pcs := make([]uintptr, 32)
	return pcs[:runtime.Callers(1, pcs)]
}

func TestFunctionsAndVersionMatchTheRuntime(t *testing.T) {
	b, err := openSelf(t, func([]byte) {})
	if err != nil {
		t.Fatal(err)
	}
	if b.Version != runtime.Version() {
		t.Errorf("version %q, want %q", b.Version, runtime.Version())
	}
	for _, pc := range callers() {
		want, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		got := b.locate(uint64(pc) - 1).calls[0].Frame
		if diff := cmp.Diff(events.Frame{Function: want.Function, File: want.File, Line: want.Line}, got); diff != "" {
			t.Errorf("(-runtime +ours):\n%s", diff)
		}
	}
}

func TestANewerGoIsTriedAndRefusedIfItsLayoutDiffers(t *testing.T) {
	replace := func(data []byte, from, to string) { copy(data, bytes.ReplaceAll(data, []byte(from), []byte(to))) }
	newer := func(data []byte) { replace(data, release(runtime.Version()), "go1.99") }
	if b, err := openSelf(t, newer); err != nil || !strings.HasPrefix(b.Version, "go1.99") {
		t.Fatalf("with the same layout: %v, %v", b, err)
	}
	_, err := openSelf(t, func(data []byte) {
		newer(data)
		replace(data, "lockedg", "renamed")
	})
	if err == nil || !strings.Contains(err.Error(), "go1.99") || !strings.Contains(err.Error(), "runtime.m.lockedg") {
		t.Errorf("got %v, want the version and the missing field", err)
	}
}

func TestEmptyMemoryIsNotGo(t *testing.T) {
	if _, err := openSelf(t, func(data []byte) { clear(data) }); !errors.Is(err, ErrNotGo) {
		t.Errorf("got %v, want %v", err, ErrNotGo)
	}
}

// FuzzOpen overwrites part of every period-th read, starting with read number first.
func FuzzOpen(f *testing.F) {
	for first := range uint16(60) {
		f.Add(first*first, uint16(7), first*40, bytes.Repeat([]byte{0xff}, 64))
		f.Add(first*3, uint16(500), first*8, make([]byte, 512))
	}
	f.Fuzz(func(t *testing.T, first, period, offset uint16, patch []byte) {
		reads := 0
		b, err := openSelf(t, func(data []byte) {
			reads++
			if reads > int(first) && (reads-int(first))%(int(period)+1) == 1 && len(data) > 0 {
				copy(data[int(offset)%len(data):], patch)
			}
		})
		if err != nil {
			return
		}
		for _, pc := range callers() {
			pcs, _ := b.NewUnwinder().Unwind(Origin{PC: uint64(pc)}, patch, uint64(len(patch)))
			if n := len(b.Stack(pcs)); n > len(pcs)*(maxInlineDepth+1) || len(pcs) > len(patch)/wordSize+1 {
				t.Fatalf("%d calls and %d frames from %d bytes", len(pcs), n, len(patch))
			}
		}
	})
}

func TestTheBuildInformationMatchesTheRuntimes(t *testing.T) {
	b, err := openSelf(t, func([]byte) {})
	if err != nil {
		t.Fatal(err)
	}
	want, _ := debug.ReadBuildInfo()
	got := b.findBuildInfo(b.module.runtimeCode())
	if got == nil || got.Main.Path == "" {
		t.Fatalf("got %v, want %v", got, want)
	}
	got.GoVersion = want.GoVersion // which the runtime keeps apart
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-runtime +ours):\n%s", diff)
	}
}

// A profile-guided build drops a function once it has inlined every call of it.
func TestFunctionsThatMayBeInlinedAreNotRequired(t *testing.T) {
	for _, name := range []string{"runtime.gfput", "runtime.gfget", "runtime.gfpurge"} {
		b, err := openSelf(t, func(data []byte) {
			copy(data, bytes.ReplaceAll(data, []byte(name+"\x00"), []byte(strings.ToUpper(name)+"\x00")))
		})
		if err != nil {
			t.Fatalf("without %s: %v", name, err)
		}
		if canCount := b.Globals.FreeGs != nil; canCount == (name == "runtime.gfpurge") {
			t.Errorf("without %s, the counts of free goroutines are at %x", name, b.Globals.FreeGs)
		}
	}
}

func TestAProgramOpensWithoutTheLayoutsForWaits(t *testing.T) {
	for field, wantSudog := range map[string]bool{"dataqsiz": true, "waitlink": false} {
		b, err := openSelf(t, func(data []byte) {
			copy(data, bytes.ReplaceAll(data, []byte(field), []byte(strings.ToUpper(field))))
		})
		if err != nil {
			t.Fatalf("without %s: %v", field, err)
		}
		l := &b.Layout.Waits
		lack := errors.Join(l.SudogErr, l.ChanErr)
		if (l.SudogErr == nil) != wantSudog || lack == nil || !strings.Contains(lack.Error(), field) {
			t.Errorf("without %s, the layouts lack: %v", field, lack)
		}
	}
}
