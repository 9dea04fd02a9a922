package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// A record is a scenario's own account of its calls, against which a test judges what vtdiag reports.
// It has a line "FUNCTION BEGAN ENDED" for each call, with the times in Unix nanoseconds.
type record struct {
	mu    sync.Mutex
	lines strings.Builder
}

// add notes a call that has just returned.
func (r *record) add(function string, began time.Time) {
	ended := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(&r.lines, "main."+function, began.UnixNano(), ended.UnixNano())
}

// save writes the record. Until then it is in memory, since a write to a file could itself be a pin.
func (r *record) save(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	check(os.WriteFile(path, []byte(r.lines.String()), 0o600))
}
