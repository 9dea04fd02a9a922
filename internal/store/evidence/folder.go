package evidence

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
)

const (
	maxBytes = 256e6
	maxFiles = 400
	prefix   = "vtdiag-evidence-"
)

// A Folder holds evidence, of which it deletes the oldest to stay within its limits.
type Folder struct {
	path string
	mu   sync.Mutex
}

// Open creates the folder if need be, and checks that it can be written. It
// returns nil for an empty path.
func Open(path string) (*Folder, error) {
	if path == "" {
		return nil, nil
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose a writable place for the evidence", err)
	}
	if err := atomicfile.Check(filepath.Join(path, "evidence")); err != nil {
		return nil, err
	}
	return &Folder{path: path}, nil
}

// save writes a dump and a recording, and returns their path without the extension.
func (f *Folder) save(about string, writeDump, writeEvents func(io.Writer) error) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.prune()
	name := filepath.Join(f.path, prefix+time.Now().UTC().Format("20060102T150405Z-")+about)
	return name, cmp.Or(atomicfile.Write(name+".json", writeDump), atomicfile.Write(name+".jfr", writeEvents))
}

// prune deletes the oldest evidence beyond the limits. It touches only the files that save
// names, and never the last two.
func (f *Folder) prune() {
	entries, _ := os.ReadDir(f.path) // in order of name, and so of time
	var files int
	var size int64
	for _, entry := range slices.Backward(entries) {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), prefix) || !info.Mode().IsRegular() {
			continue
		}
		files++
		size += info.Size()
		if files > maxFiles || (files > 2 && size > maxBytes) {
			_ = os.Remove(filepath.Join(f.path, entry.Name()))
		}
	}
}
