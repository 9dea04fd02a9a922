package evidence

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

const (
	maxBytes = 256e6
	maxFiles = 400
	prefix   = "vtdiag-evidence-"
)

// A Folder holds evidence, of which it deletes the oldest to stay within its limits.
type Folder struct {
	path string
	app  focus.App
	mu   sync.Mutex
}

// Open creates the folder if need be, and checks that it can be written. It
// returns nil for an empty path. In its dumps, app adds to what counts as the application's code.
func Open(path string, app ...string) (*Folder, error) {
	if path == "" {
		return nil, nil
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose a writable place for the evidence", err)
	}
	if err := atomicfile.Check(filepath.Join(path, "evidence")); err != nil {
		return nil, err
	}
	return &Folder{path: path, app: app}, nil
}

// save writes a compressed dump and a recording, and returns their path without the extension.
func (f *Folder) save(about string, writeDump, writeEvents func(io.Writer) error) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.prune()
	name := filepath.Join(f.path, prefix+time.Now().UTC().Format("20060102T150405.000Z-")+about)
	errDump := atomicfile.Write(name+".json.gz", func(w io.Writer) error { return compress(w, writeDump) })
	return name, cmp.Or(errDump, atomicfile.Write(name+".jfr", writeEvents))
}

// compress prefers speed to size. A dump repeats each stack for every task that has it, so it shrinks at any level.
func compress(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriter(w) // The compressor writes a few hundred bytes at a time.
	compressor, err := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return cmp.Or(write(compressor), compressor.Close(), buffer.Flush())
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
