//go:build linux

package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A recording begins only with twice its footprint free, and is stopped when less than
// one is left. So whenever vtdiag is killed or stopped, the lease that runs on cannot
// fill the disk by itself.

const (
	megabyte = 1 << 20
	// spareInodes covers the trigger file, the socket, the repository and its chunks.
	spareInodes = 64
	// attachSpace is asked of a /tmp that holds no repository, but only the socket.
	attachSpace = megabyte
	// ballastSize is room for the buffers that the JVM writes when a recording stops.
	ballastSize   = 16 * megabyte
	guardInterval = 50 * time.Millisecond
)

// A disk is the file system of the JVM's repository.
type disk struct {
	folder folder
	// footprint is the most that a lease can write to it.
	footprint int64
	// ballast is a file without a name, or nil. It keeps room for stopping the recording,
	// should another program fill the disk between two looks.
	ballast *os.File
}

// checkLikelyDisks checks the JVM's /tmp, and the repository that its options suggest.
func (r *recorder) checkLikelyDisks() error {
	tmp, err := r.openFolder("/tmp")
	if err != nil {
		return err
	}
	defer tmp.close()
	if err := r.checkRoom(tmp, attachSpace); err != nil {
		return err
	}
	likely, err := r.openNearestFolder(cmp.Or(r.likelyRepository(), "/tmp"))
	if err != nil {
		return nil //nolint:nilerr // The guess may be wrong. The folder that the JVM names is checked later.
	}
	defer likely.close()
	return r.checkRoom(likely, 2*defaultConfiguration.footprint())
}

// claimDisk asks the JVM where it will record, and makes sure that it can.
func (r *recorder) claimDisk(ctx context.Context) (*disk, error) {
	config, err := r.configuration(ctx)
	if err != nil {
		return nil, err
	}
	if _, limits, err := r.limits(); err == nil && limits.FileSize < uint64(config.footprint()) {
		return nil, fmt.Errorf("the JVM may write files of only %d bytes, and exits if the recorder cannot write; "+
			"raise its RLIMIT_FSIZE to %d MB", limits.FileSize, config.footprint()/megabyte)
	}
	name := config.repository
	if name == "" {
		if name, err = r.temporaryFolder(ctx); err != nil {
			return nil, err
		}
	}
	d := &disk{footprint: config.footprint()}
	d.folder, err = r.openNearestFolder(name)
	if err != nil {
		return nil, err
	}
	err = r.checkRoom(d.folder, 2*d.footprint)
	if err == nil {
		err = d.takeBallast()
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// takeBallast also proves that the JVM's user may write here, within any quota.
func (d *disk) takeBallast() (err error) {
	d.ballast, err = d.folder.open(".", unix.O_TMPFILE|unix.O_WRONLY)
	if err == nil {
		err = d.folder.user.do(func() error { return unix.Fallocate(int(d.ballast.Fd()), 0, 0, ballastSize) })
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("the JVM cannot write a recording to %s (%w); "+
			"restart it with -XX:FlightRecorderOptions:repository=FOLDER", d.folder.name(), err)
	}
	return nil
}

func (d *disk) releaseBallast() {
	_ = d.ballast.Close() // it may be nil, or closed
}

func (d *disk) close() {
	d.releaseBallast()
	d.folder.close()
}

// guard returns when the recording has to stop: the disk is running short, the JVM has ended, or ctx is done.
func (d *disk) guard(ctx context.Context, process *proc.Process) error {
	var lastSecond []int64 // the free bytes at each look
	for pace.Sleep(ctx, guardInterval) {
		if !process.Alive() {
			return proc.ErrExited
		}
		free, err := freeRoom(d.folder)
		if err != nil {
			return err
		}
		lastSecond = append(lastSecond, free.bytes)
		if len(lastSecond) > int(time.Second/guardInterval) {
			lastSecond = lastSecond[1:]
		}
		// Stopping takes a moment, so a disk that is filling fast counts as it will be in a second.
		fall := slices.Max(lastSecond) - free.bytes
		if free.bytes-fall < d.footprint || free.inodes < spareInodes/2 {
			return fmt.Errorf("vtdiag stopped it because the disk of %s is filling up, and the JVM exits if "+
				"the recorder cannot write; make room there, and start the watch again", d.folder.name())
		}
	}
	return context.Cause(ctx)
}

// A room is what an ordinary user may still use of a file system.
type room struct {
	bytes, inodes int64
	// inMemory says that its files take memory, and count against their writer's cgroup.
	inMemory bool
}

func freeRoom(f folder) (room, error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(f.dir.Fd()), &stat); err != nil {
		return room{}, fmt.Errorf("cannot tell how much room %s has: %w", f.name(), err)
	}
	kind := uint32(stat.Type)
	free := room{
		bytes:    int64(stat.Bavail) * stat.Bsize,
		inodes:   int64(min(stat.Ffree, math.MaxInt64)),
		inMemory: kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC,
	}
	// A file system without a limit gives a total of zero.
	if stat.Blocks == 0 && free.inMemory {
		free.bytes = math.MaxInt64
	}
	if stat.Files == 0 {
		free.inodes = math.MaxInt64
	}
	return free, nil
}

// checkRoom refuses a folder that cannot take the given number of bytes, and a few files.
func (r *recorder) checkRoom(f folder, needed int64) error {
	const short = "the JVM is short of disk, and exits if the recorder cannot write"
	free, err := freeRoom(f)
	switch {
	case err != nil:
		return err
	case free.bytes < needed:
		return fmt.Errorf("%s: its %s has %d MB free; make room for %d MB there",
			short, f.name(), free.bytes/megabyte, needed/megabyte)
	case free.inodes < spareInodes:
		return fmt.Errorf("%s: its %s has %d inodes free; make room for %d files there",
			short, f.name(), free.inodes, spareInodes)
	case free.inMemory && freeMemory(r.process) < needed:
		return fmt.Errorf("the JVM is short of memory, in which its %s is kept; leave it %d MB more, or restart it "+
			"with -XX:FlightRecorderOptions:repository=FOLDER on a disk", f.name(), needed/megabyte)
	}
	return nil
}
