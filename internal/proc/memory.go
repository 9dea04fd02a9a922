//go:build linux

package proc

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReadAt reads the process's memory at address addr.
func (p *Process) ReadAt(buf []byte, addr int64) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	n, err := p.readv(buf, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}}, false)
	if err == nil && n < len(buf) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// from returns a reader of the memory that starts at addr.
func (p *Process) from(addr uint64) io.Reader {
	return io.NewSectionReader(p, int64(addr), math.MaxInt32)
}

// readv fills buf from remote, up to the first page that is not mapped.
func (p *Process) readv(buf []byte, remote []unix.RemoteIovec, raw bool) (int, error) {
	if !p.isRemote.Load() {
		return p.readvNow(buf, remote, raw)
	}
	// A page that is not resident has to be fetched. A read that outlasts this call needs memory of its own.
	private, ranges := make([]byte, sizeOf(remote)), slices.Clone(remote)
	var n int
	err := p.memoryReads.run(func() (err error) {
		n, err = p.readvNow(private, ranges, false)
		return err
	})
	if errors.Is(err, errHung) {
		p.lastFailure.Store(&failure{err})
	}
	if err != nil {
		return 0, err
	}
	return copy(buf, private[:n]), nil
}

func sizeOf(ranges []unix.RemoteIovec) (size int) {
	for _, r := range ranges {
		size += r.Len
	}
	return size
}

func (p *Process) readvNow(buf []byte, remote []unix.RemoteIovec, raw bool) (int, error) {
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(len(buf))
	var n uintptr
	var errno unix.Errno
	if raw {
		n, _, errno = unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(p.PID),
			uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	} else {
		n, _, errno = unix.Syscall6(unix.SYS_PROCESS_VM_READV, uintptr(p.PID),
			uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	}
	switch errno {
	case 0:
		return int(n), nil
	case unix.EFAULT:
		return 0, nil
	case unix.ENOMEM:
		p.record("its memory", errno) // The caller may take the error for unmapped memory.
		return 0, p.explain(errno)
	default:
		return 0, p.explain(errno)
	}
}

// ProgramHeaders returns the address and number of the program's ELF headers.
// It fails if the process's memory cannot be read.
func (p *Process) ProgramHeaders() (addr, count uint64, err error) {
	const atPhdr, atPhnum = 3, 5
	vector, err := p.auxiliaryVector()
	if err != nil {
		return 0, 0, p.explain(err)
	}
	for _, entry := range vector {
		switch entry[0] {
		case atPhdr:
			addr = uint64(entry[1])
		case atPhnum:
			count = uint64(entry[1])
		}
	}
	_, err = p.readv(make([]byte, 1), []unix.RemoteIovec{{Base: uintptr(addr), Len: 1}}, false)
	return addr, count, err
}

func (p *Process) auxiliaryVector() ([][2]uintptr, error) {
	if p.IsSelf() {
		return unix.Auxv() // A process that is not dumpable may not open its own file.
	}
	data, err := readAt(p.dir, "auxv", make([]byte, 4096))
	var vector [][2]uintptr
	for ; len(data) >= 16; data = data[16:] {
		key, value := binary.NativeEndian.Uint64(data), binary.NativeEndian.Uint64(data[8:])
		vector = append(vector, [2]uintptr{uintptr(key), uintptr(value)})
	}
	return vector, err
}
