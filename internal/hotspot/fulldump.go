//go:build linux

package hotspot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/threaddump"
)

const dumpFolder, dumpFile = ".vtdiag-dump-", "/threads"

// readAll adds every virtual thread to all. The JVM writes those only to a file,
// and would hang for good on a FIFO whose reader has died.
//
// The file has a folder of its own, so that a JVM that gets to the command late
// cannot create it anew. Both go as soon as the JVM has the file open.
func (p *Process) readAll(ctx context.Context, all *threaddump.All) error {
	tmp, err := p.folder("/tmp")
	if err != nil {
		return err
	}
	defer tmp.Close()
	sweep(tmp)
	dir := dumpFolder + rand.Text()
	name := dir + dumpFile
	if err := p.user.do(func() error { return unix.Mkdirat(int(tmp.Fd()), dir, 0o700) }); err != nil {
		return fmt.Errorf("cannot write to the JVM's /tmp, as a full dump needs to: %w", err)
	}
	unlink := sync.OnceFunc(func() { removeDump(tmp, dir) })
	defer unlink()
	file, err := tmp.open(name, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()

	ctx, cancel := context.WithCancelCause(ctx)
	written := make(chan struct{})
	var errWrite error
	go func() {
		defer close(written)
		var answer string
		if answer, errWrite = p.jcmd(ctx, "Thread.dump_to_file -format=json -overwrite /tmp/"+name); errWrite == nil && !strings.HasPrefix(answer, "Created") {
			errWrite = fmt.Errorf("the JVM could not write its dump: %s", strings.TrimSpace(answer))
		}
	}()
	errRead := all.ReadJSON(&growingFile{file: file, written: written, opened: unlink, cancel: cancel})
	if errRead != nil {
		cancel(fmt.Errorf("the JVM's dump is unsound: %w", errRead))
	}
	<-written
	cancel(nil)
	return cmp.Or(errWrite, errRead)
}

func removeDump(tmp folder, dir string) {
	tmp.remove(dir+dumpFile, 0)
	tmp.remove(dir, unix.AT_REMOVEDIR)
}

// sweep removes what a vtdiag has left that was killed before the JVM opened its file.
func sweep(tmp folder) {
	names, _ := fs.Glob(tmp, dumpFolder+"*")
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(int(tmp.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil &&
			stat.Mode&unix.S_IFMT == unix.S_IFDIR && time.Since(time.Unix(stat.Mtim.Unix())) > 2*patience {
			removeDump(tmp, name)
		}
	}
}

// A growingFile reads a file while it is written, and frees what it has read:
// the JVM's /tmp may be small, or count as its memory.
type growingFile struct {
	file        *os.File
	written     <-chan struct{}
	opened      func()
	cancel      func(error)
	read, freed int64
}

func (g *growingFile) Read(buffer []byte) (int, error) {
	const freeEvery = 4 << 20
	for start, done := time.Now(), false; ; {
		n, err := g.file.Read(buffer)
		if g.read += int64(n); g.read-g.freed >= freeEvery {
			_ = unix.Fallocate(int(g.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, g.read) // if the file system can
			g.freed = g.read
		}
		if n > 0 {
			g.opened()
		}
		if done || !errors.Is(err, io.EOF) {
			return n, err
		} else if time.Since(start) > patience {
			g.cancel(errSilent)
		}
		select {
		case <-g.written:
			done = true
		case <-time.After(2 * time.Millisecond):
		}
	}
}
