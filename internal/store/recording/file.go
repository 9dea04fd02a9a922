package recording

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
)

// A file takes whole chunks, and is a sound recording between any two calls.
type file struct {
	Options
	f      *os.File
	chunks []chunk
	size   int64
	// isStream says that nothing can be taken back or dropped, so that chunks stays empty.
	isStream bool
}

type chunk struct {
	size    int64
	written time.Time
}

// FreeName returns name, or if that exists the first free one of "a.1.jfr" to
// "a.9.jfr" for "a.jfr". If all exist, it is the last. A stream is always free.
func FreeName(name string) string {
	const spares = 9
	if atomicfile.IsStream(name) {
		return name
	}
	free, extension := name, filepath.Ext(name)
	for i := 1; i <= spares; i++ {
		if _, err := os.Lstat(free); err != nil {
			break
		}
		free = strings.TrimSuffix(name, extension) + "." + strconv.Itoa(i) + extension
	}
	return free
}

func create(opts Options) (*file, error) {
	if atomicfile.IsStream(opts.File) {
		stream, err := atomicfile.OpenStream(opts.File)
		return &file{Options: opts, f: stream, isStream: true}, atomicfile.Explain(opts.File, err)
	}
	f := &file{Options: opts}
	if info, err := os.Lstat(f.File); err == nil && f.Overwrite && info.Mode().IsRegular() {
		_ = os.Remove(f.File) // if it stays, the next call says so
	}
	var err error
	f.f, err = os.OpenFile(f.File, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w, and is left as it is; move it, or choose another name", f.File, fs.ErrExist)
	}
	if err != nil {
		return nil, atomicfile.Explain(f.File, err)
	}
	return f, nil
}

// Write appends a chunk. The JDK refuses a whole file whose last chunk is cut
// off, so one that fails is taken back.
func (f *file) Write(data []byte) (int, error) {
	if f.isStream {
		return f.f.Write(data)
	}
	if _, err := f.f.WriteAt(data, f.size); err != nil {
		return 0, errors.Join(err, f.f.Truncate(f.size))
	}
	f.chunks, f.size = append(f.chunks, chunk{int64(len(data)), time.Now()}), f.size+int64(len(data))
	return len(data), nil
}

// trim drops the oldest chunks if more bytes would not fit, or they are too old.
// That copies the rest, so it drops a quarter at a time.
func (f *file) trim(more int64) (dropped bool, err error) {
	tooOld := func(c chunk, factor float64) bool {
		return f.MaxAge > 0 && time.Since(c.written).Seconds() > factor*f.MaxAge.Seconds()
	}
	if len(f.chunks) < 2 || (f.size+more <= f.MaxSize*15/16 && !tooOld(f.chunks[0], 1.25)) {
		return false, nil
	}
	kept, size := f.chunks, f.size
	for len(kept) > 1 && (size+more > f.MaxSize*3/4 || tooOld(kept[0], 1)) {
		kept, size = kept[1:], size-kept[0].size
	}

	// A fixed name leaves at most one such file behind after any number of crashes.
	name := filepath.Join(filepath.Dir(f.File), "."+filepath.Base(f.File)+".next")
	_ = os.Remove(name)
	next, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false, err
	}
	defer os.Remove(name)
	if _, err = f.f.Seek(f.size-size, io.SeekStart); err == nil {
		_, err = io.CopyN(next, f.f, size)
	}
	// Windows renames no file that is open.
	if err := errors.Join(err, next.Close(), f.f.Close()); err != nil {
		return false, err
	}
	if err := os.Rename(name, f.File); err != nil {
		return false, err
	}
	f.chunks, f.size = kept, size
	f.f, err = os.OpenFile(f.File, os.O_RDWR, 0)
	return true, err
}

func (f *file) Close() error { return f.f.Close() }

// discard removes a file that has nothing in it.
func (f *file) discard() {
	_ = f.f.Close()
	if !f.isStream {
		_ = os.Remove(f.File)
	}
}
