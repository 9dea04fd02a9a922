//go:build linux

package proc

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestACacheGivesWhatIsInMemoryAndSeesEachChange(t *testing.T) {
	const pages, hole = 8, 5
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, pages*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(memory) //nolint:errcheck // the test is over
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	if err := unix.Mprotect(memory[hole*page:(hole+1)*page], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	self, err := Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	base, cache := uint64(uintptr(unsafe.Pointer(&memory[0]))), self.NewCache()

	pieces := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) span {
		start := rapid.IntRange(0, len(memory)-1).Draw(t, "start")
		return span{start, min(start+rapid.IntRange(1, 2*page).Draw(t, "size"), len(memory))}
	}), 1, 20)
	rapid.Check(t, func(t *rapid.T) {
		cache.Reset()
		for _, p := range pieces.Draw(t, "wanted") {
			cache.Want(base+uint64(p.start), p.end-p.start)
		}
		if err := cache.Fetch(); err != nil {
			t.Fatal(err)
		}
		places := map[span]Place{}
		for _, p := range pieces.Draw(t, "got") {
			data, place, err := cache.Get(base+uint64(p.start), p.end-p.start)
			switch {
			case p.start < (hole+1)*page && p.end > hole*page:
				if !errors.Is(err, ErrUnmapped) {
					t.Fatalf("%v is partly unmapped, and gives the error %v", p, err)
				}
			case err != nil || !bytes.HasPrefix(data, memory[p.start:p.end]):
				t.Fatalf("%v differs from the memory (error %v)", p, err)
			default:
				places[p] = place
			}
		}

		changed := rapid.IntRange(0, hole*page-1).Draw(t, "changed")
		memory[changed]++
		if err := cache.Reread(); err != nil {
			t.Fatal(err)
		}
		for p, place := range places {
			if want := p.start <= changed && changed < p.end; cache.Changed(place, p.end-p.start) != want {
				t.Fatalf("after a change at %d, Changed(%v) is not %v", changed, p, want)
			}
		}
	})
}
