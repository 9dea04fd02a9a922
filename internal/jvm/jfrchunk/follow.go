package jfrchunk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// A Follower reads a JVM's repository, a folder with a file for each chunk,
// while the JVM adds to it.
type Follower struct {
	repository fs.FS
	since      int64
	// readUntil is the end of the last chunk that was read whole, or zero.
	readUntil int64

	mu sync.Mutex
	// known has the files that have been read or passed over.
	known map[string]bool
	queue []*tail // oldest first
}

// A tail is an open chunk. It stays readable when the JVM deletes it.
type tail struct {
	name string
	file seekableFile
	// start is a copy of StartNanos that Scan can read while Poll renews the header.
	start int64
	chunk
}

type seekableFile interface {
	io.ReaderAt
	io.Closer
}

// NewFollower returns a follower of the chunks that go on after since. The
// repository's files must be an [io.ReaderAt].
func NewFollower(repository fs.FS, since time.Time) *Follower {
	return &Follower{repository: repository, since: since.UnixNano()}
}

// Poll passes to use the events that have been flushed since the last call; the
// JVM flushes once a second. An event is valid during the call of use. An error
// means that some events are lost: a chunk had a fault, or the JVM deleted it before
// it could be opened. Poll still reads the chunks after that.
func (f *Follower) Poll(use func(*events.Event)) error {
	err := f.drain(use)
	if f.oldest() != nil {
		return err
	}
	// One scan is enough. More might never catch up with a JVM that writes fast.
	errScan := f.Scan()
	errNew := f.drain(use)
	return cmp.Or(err, errScan, errNew)
}

// drain reads the open chunks, up to one that the JVM still writes. It returns the first error.
func (f *Follower) drain(use func(*events.Event)) (first error) {
	for t := f.oldest(); t != nil; t = f.oldest() {
		// Each chunk begins when the one before it ends.
		if gap := time.Duration(t.start - f.readUntil); f.readUntil != 0 && gap > time.Millisecond {
			first = cmp.Or(first, fmt.Errorf("%v of the recording were gone before they could be read", gap))
		}
		f.readUntil = 0
		err := t.poll(use)
		switch {
		case err != nil:
			first = cmp.Or(first, fmt.Errorf("chunk %s: %w", t.name, err))
		case t.State != 0:
			return first
		default:
			f.readUntil = t.StartNanos + t.Duration
		}
		f.remove(t)
	}
	return first
}

// oldest returns the chunk to read next, or nil.
func (f *Follower) oldest() *tail {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		return nil
	}
	return f.queue[0]
}

func (f *Follower) remove(t *tail) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = t.file.Close()
	f.queue = slices.DeleteFunc(f.queue, func(other *tail) bool { return other == t })
}

// Scan opens the new chunks, so that they can be read even if the JVM deletes
// them, as it does when a recording stops. Poll scans when a chunk has ended.
// Scan may be called while another goroutine is in Poll.
func (f *Follower) Scan() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	names, err := fs.Glob(f.repository, "*.jfr")
	before := f.known
	f.known = make(map[string]bool, len(names))
	for _, name := range names {
		f.known[name] = before[name] || f.open(name)
	}
	slices.SortFunc(f.queue, func(a, b *tail) int { return cmp.Compare(a.start, b.start) })
	return err
}

// open queues a chunk unless it is too old. It reports false to be tried again.
func (f *Follower) open(name string) bool {
	const maxOpen = 256
	if len(f.queue) == maxOpen {
		return false
	}
	file, err := f.repository.Open(name)
	if err != nil {
		return false
	}
	seekable, ok := file.(seekableFile)
	t := &tail{name: name, file: seekable}
	if ok && t.readHeader() == nil && (t.State != 0 || t.StartNanos+t.Duration > f.since) {
		t.start = t.StartNanos
		f.queue = append(f.queue, t)
		return true
	}
	_ = file.Close()
	return t.Size > 0
}

// Close closes the open chunks.
func (f *Follower) Close() {
	for _, t := range f.queue {
		_ = t.file.Close()
	}
	f.queue = nil
}

var errUpdating = errors.New("the header is being written")

// readHeader reads it twice, since the JVM may be changing it.
func (t *tail) readHeader() error {
	var first, second [HeaderSize]byte
	for _, buffer := range [][]byte{first[:], second[:]} {
		if _, err := t.file.ReadAt(buffer, 0); err != nil {
			return err
		}
	}
	h, err := parseHeader(first[:])
	if first != second || h.State == updating {
		return errUpdating
	}
	if err == nil {
		t.Header = h
	}
	return err
}

func (t *tail) poll(use func(*events.Event)) error {
	err := t.readHeader()
	if errors.Is(err, errUpdating) {
		return nil
	}
	if err != nil || t.Metadata == 0 || t.Size <= int64(len(t.data)) {
		return err
	}
	added := io.NewSectionReader(t.file, int64(len(t.data)), maxChunk)
	t.data, err = readMore(t.data, added, int(t.Size))
	if err != nil {
		return err
	}
	return t.read(func(e *events.Event, _ bool) bool {
		use(e)
		return true
	})
}
