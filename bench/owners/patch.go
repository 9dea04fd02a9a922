// Package owners is the truth that Go's lock holders are checked against. It patches the standard library so
// that a program records who holds and who waits for each lock, and it reads that record from outside.
//
// vtdiag infers holders from the code that calls Lock and Unlock, so that code must stay as it was. Each inlined
// fast path is an atomic instruction, one branch and a call of a slow path. The patch changes the constant that
// decides the branch, so that the slow path is always called, and the slow path does the recording.
// TryLock and TryRLock have no slow path, and are no longer inlined.
package owners

import (
	_ "embed" // for the runtime's new file
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed testdata/owners.go
var recorder string

// An edit replaces text that its file has exactly once. None adds a line, so stacks keep their numbers.
type edit struct{ old, new string }

func after(anchor, statements string) edit { return edit{anchor, anchor + statements} }

// recordWait has the runtime record a role around the wait that has a reason.
func recordWait(reason, role string) edit {
	wait := "semacquire1(addr, lifo, semaBlockProfile|semaMutexProfile, skipframes, " + reason + ")"
	return edit{wait, fmt.Sprintf("ownerBegin(addr, %s); %s; ownerEnd(addr, %[1]s)", role, wait)}
}

// edits has those of each file under GOROOT/src, in the order in which they are made.
// No lock's word is ever -1 or 1<<29.
var edits = map[string][]edit{
	"internal/sync/mutex.go": {
		after(`"internal/race"`, `; "runtime"`),
		{"(&m.state, 0, mutexLocked)", "(&m.state, -1, mutexLocked)"},
		{"break // locked the mutex with CAS", "runtime.NoteLock(&m.state); break"},
		after("atomic.AddInt32(&m.state, delta)", "; runtime.NoteLock(&m.state)"),
		{"return true", "runtime.NoteLock(&m.state); return true"},
		{"if new != 0 {", "if new != 1<<29 {"},
		after("unlockSlow(new int32) {", " runtime.NoteUnlock(&m.state)"),
	},
	"sync/rwmutex.go": {
		after(`"internal/race"`, `; "runtime"`),
		// With the method Add, the variable would make RLock too large to be inlined.
		{
			"if rw.readerCount.Add(1) < 0 {",
			"if r := atomic.AddInt32((*int32)(unsafe.Pointer(&rw.readerCount)), 1); r < 1<<29 {",
		},
		{"RWMutexR(&rw.readerSem, false, 0)", "RWMutexR(&rw.readerSem, r)"},
		after("CompareAndSwap(c, c+1) {", " runtime.NoteTryRLock(&rw.readerSem)"),
		{"Add(-1); r < 0 {", "Add(-1); r < 1<<29 {"},
		after("rUnlockSlow(r int32) {", " runtime.NoteRUnlock(unsafe.Pointer(rw)); if r >= 0 { return }"),
	},
	// RLock's slow path is in the runtime. It is now told the count of readers, which is negative if it must wait.
	"sync/runtime.go": {
		{"RWMutexR(s *uint32, lifo bool, skipframes int)", "RWMutexR(s *uint32, readers int32)"},
	},
	"runtime/sema.go": {
		recordWait("waitReasonSyncMutexLock", "ownerAwaitsMutex"),
		recordWait("waitReasonSyncRWMutexLock", "ownerAwaitsReaders"),
		recordWait("waitReasonSyncRWMutexRLock", "ownerAwaitsWriter"),
		{
			"RWMutexR(addr *uint32, lifo bool, skipframes int) {",
			"RWMutexR(addr *uint32, readers int32) { if readers < 0 { const lifo, skipframes = false, 0",
		},
		after("ownerEnd(addr, ownerAwaitsWriter)", " }; ownerBegin(addr, ownerHoldsRead)"),
	},
}

// Overlay writes the patched files of goroot into dir, and returns the file for the go command's -overlay.
func Overlay(goroot, dir string) (string, error) {
	texts := map[string]string{"runtime/owners.go": recorder}
	for name, list := range edits {
		source, err := os.ReadFile(filepath.Join(goroot, "src", name))
		if err != nil {
			return "", err
		}
		texts[name], err = apply(string(source), list)
		if err != nil {
			return "", fmt.Errorf("the patch does not fit this Go's %s: %w; mend it in bench/owners", name, err)
		}
	}

	replace := map[string]string{}
	for name, text := range texts {
		patched := filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(patched, []byte(text), 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(goroot, "src", name)] = patched
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, "overlay.json")
	return file, os.WriteFile(file, index, 0o600)
}

func apply(text string, list []edit) (string, error) {
	for _, e := range list {
		if n := strings.Count(text, e.old); n != 1 {
			return "", fmt.Errorf("it has %q %d times", e.old, n)
		}
		text = strings.Replace(text, e.old, e.new, 1)
	}
	return text, nil
}
