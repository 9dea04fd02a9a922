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
	// A read of a terminal or a pipe cannot be interrupted, so it is left behind.
	content, feed := io.Pipe()
	defer content.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
	go func() { feed.CloseWithError(decompress(feed, file)) }()

	err := read(content)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		return fmt.Errorf("%w; give a file", pathErr)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func decompress(to io.Writer, file io.Reader) error {
	buffer, r := make([]byte, 256<<10), bufio.NewReader(file)
	if start, _ := r.Peek(2); string(start) != "\x1f\x8b" {
		_, err := io.CopyBuffer(to, io.LimitReader(r, math.MaxInt64), buffer) // without the limit it would ignore the buffer
		return err
	}
	content, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("its gzip header is corrupt: %w", err)
	}
	if n, err := io.CopyBuffer(to, io.LimitReader(content, maxDecompressed), buffer); n < maxDecompressed {
		return err
	}
	return errors.New("it expands to more than 16 GiB; cut out the part of interest")
}
