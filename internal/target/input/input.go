// Package input opens the files that users bring.
package input

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// maxDecompressed is ten times the dump of a million tasks with deep stacks.
const maxDecompressed = 16 << 30

// Read calls read with the content of a file, or of stdin for "-", decompressed
// if it is gzip. An error names the file.
func Read(ctx context.Context, name string, read func(io.Reader) error) error {
	file := os.Stdin
	if name == "-" {
		name = "stdin"
	} else {
		var err error
		if file, err = os.Open(name); err != nil {
			return fmt.Errorf("%w; check the path", err)
		}
		defer file.Close()
	}
	var content io.Reader = file
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		// A read of a terminal or a pipe cannot be interrupted, so a goroutine does it, and is abandoned
		// if ctx ends first.
		pipe, feed := io.Pipe()
		defer pipe.Close()
		defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
		go func() {
			_, err := io.Copy(feed, file)
			feed.CloseWithError(err)
		}()
		content = pipe
	}

	err := decompress(ctx, bufio.NewReaderSize(content, 64<<10), read)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		return fmt.Errorf("%w; give a file", pathErr)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func decompress(ctx context.Context, r *bufio.Reader, read func(io.Reader) error) error {
	if start, _ := r.Peek(2); string(start) != "\x1f\x8b" {
		return read(&boundedReader{ctx, r, math.MaxInt64})
	}
	content, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("its gzip header is corrupt: %w", err)
	}
	return read(&boundedReader{ctx, content, maxDecompressed})
}

// A boundedReader is a reader that fails once its context is done, or nothing is left of its allowance.
type boundedReader struct {
	ctx  context.Context
	r    io.Reader
	left int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := context.Cause(b.ctx); err != nil {
		return 0, err
	}
	if b.left <= 0 {
		return 0, errors.New("it expands to more than 16 GiB; cut out the part of interest")
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	return n, err
}
