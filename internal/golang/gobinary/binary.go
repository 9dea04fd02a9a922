// Package gobinary understands the Go program that a live process runs: its
// functions, how to unwind them, and where its runtime keeps its state.
//
// It needs neither symbols nor DWARF, nor even the executable's file. It reads
// the tables that the runtime itself needs, from the process's memory:
//
//  1. The moduledata is found by its shape, and leads to the function table.
//  2. The machine code of a few runtime functions refers to type descriptors,
//     which give the names and offsets of the fields of g, m and p.
//  3. The same code refers to the runtime's globals. Live data confirms which
//     is which.
//
// All of that memory is untrusted: every loop and allocation has a bound.
package gobinary

import (
	"errors"
	"fmt"
	"go/version"
	"io"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

// The releases that the tests cover. Newer ones are tried.
const (
	oldestRelease = "go1.21"
	newestRelease = "go1.27"
)

var (
	// ErrNotGo means that the process has no Go function table.
	ErrNotGo = errors.New("not a Go program")
	// ErrStarting means that the Go runtime has not set itself up yet.
	ErrStarting = errors.New("its Go runtime is still starting; try again")
)

// A Binary is the Go program of one process. It is safe for concurrent use.
type Binary struct {
	// Version is the toolchain's, such as "go1.26.8", or empty if it was erased.
	Version string
	Layout  Layout
	Globals Globals

	statuses, waitReasons []string
	wrapperID             uint8
	classifier            goframe.Classifier

	mu        sync.Mutex
	tables    *memory // caches what never changes
	live      *memory
	module    *module
	locations map[uint64]*location
}

// Open analyses the program whose ELF program headers, count of them, are at
// address headers in mem. The kernel passes both in the auxiliary vector.
func Open(mem io.ReaderAt, headers, count uint64) (*Binary, error) {
	b := &Binary{tables: newCachedMemory(mem), live: &memory{mem: mem}}
	var ok bool
	b.module, ok = findModule(b.tables, writableSegments(b.tables, headers, count))
	if !ok {
		return nil, ErrNotGo
	}
	code := b.module.runtimeCode()
	b.Version = b.findVersion(code)
	if err := CheckVersion(b.Version); err != nil {
		return nil, err
	}

	// Each release numbers function ids anew, but always counts deferreturn as a wrapper.
	b.wrapperID = code.funcs["runtime.deferreturn"].id
	err := b.findLayout(code)
	if err == nil {
		err = b.findGlobals(code)
	}
	switch {
	case err == nil:
		b.classifier = goframe.NewClassifier(b.findBuildInfo(code))
		b.tables.forget()
		return b, nil
	case errors.Is(err, ErrStarting):
		return nil, err
	case version.Compare(release(b.Version), newestRelease) > 0:
		return nil, fmt.Errorf("%s is newer than %s and its runtime differs (%w); upgrade vtdiag",
			b.Version, newestRelease, err)
	default:
		return nil, fmt.Errorf("its Go runtime is modified or corrupt (%w); use its own goroutine dump", err)
	}
}

// CheckVersion refuses a toolchain that is known to be too old.
func CheckVersion(toolchain string) error {
	if r := release(toolchain); r != "" && version.Compare(r, oldestRelease) < 0 {
		return fmt.Errorf("built with %s; rebuild it with %s or later", toolchain, oldestRelease)
	}
	return nil
}

// release returns "go1.26" for "go1.26.8 X:nodwarf5", and "" for a development build.
func release(toolchain string) string {
	name, _, _ := strings.Cut(toolchain, " ")
	return version.Lang(name)
}

// findVersion reads runtime.buildVersion, which schedinit checks for emptiness.
func (b *Binary) findVersion(code runtimeCode) string {
	for _, addr := range code.operands("runtime.schedinit") {
		if s, _ := b.live.stringAt(addr, maxShortString); strings.HasPrefix(s, "go1") || strings.HasPrefix(s, "devel") {
			return s
		}
	}
	return ""
}

// findBuildInfo reads runtime.modinfo, whose length schedinit checks so that the linker keeps it.
// It returns nil for a program that was built without modules, or whose information was erased.
func (b *Binary) findBuildInfo(code runtimeCode) *debug.BuildInfo {
	// The go command puts the text between two markers of 16 bytes.
	const startMarker, maxSize = "\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6", 1 << 20
	for _, addr := range code.operands("runtime.schedinit") {
		// The code may refer only to the string's length, which is the second word of its header.
		for _, header := range [...]uint64{addr - wordSize, addr} {
			if string(b.live.read(b.live.uint64(header), len(startMarker))) != startMarker {
				continue
			}
			if text, _ := b.live.stringAt(header, maxSize); len(text) > 2*len(startMarker) {
				info, _ := debug.ParseBuildInfo(text[len(startMarker) : len(text)-len(startMarker)])
				return info
			}
		}
	}
	return nil
}

// State returns the word that the runtime's own dumps use for a goroutine with
// this status and wait reason. The reason counts only if waiting is set.
func (b *Binary) State(status uint32, reason uint8, waiting bool) string {
	if waiting && reason != 0 && int(reason) < len(b.waitReasons) {
		return b.waitReasons[reason]
	}
	if status < uint32(len(b.statuses)) && b.statuses[status] != "" {
		return b.statuses[status]
	}
	return "unknown"
}
