package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

func init() { scenarios["fuse"] = fuse }

// These are from linux/fuse.h.
const (
	fuseLookup, fuseForget, fuseGetattr, fuseOpen, fuseRead, fuseInit = 1, 2, 3, 14, 15, 26

	fuseRoot, fuseFile = 1, 2 // the two nodes
)

// fuse DIR FILE mounts a file system on DIR, in which every name is a copy of FILE. After the first
// step it hangs in the worst way: it takes each request, and answers none. It needs a mount namespace.
func fuse() {
	content := must(os.ReadFile(arg(2)))
	device := must(syscall.Open("/dev/fuse", syscall.O_RDWR, 0))
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", device, os.Getuid(), os.Getgid())
	check(syscall.Mount("target", arg(1), "fuse", 0, options))
	var hangs atomic.Bool
	step = func() { hangs.Store(true) }
	go func() {
		request := make([]byte, 1<<17)
		for {
			if _, err := syscall.Read(device, request); err == nil && !hangs.Load() {
				answerFUSE(device, request, content)
			}
		}
	}()
	ready()
}

func answerFUSE(device int, request, content []byte) {
	order := binary.LittleEndian
	opcode, id, node, args := order.Uint32(request[4:]), request[8:16], order.Uint64(request[16:]), request[40:]
	attributes := func(node uint64) []byte {
		attr, mode := make([]byte, 88), uint32(syscall.S_IFREG)
		if node == fuseRoot {
			mode = syscall.S_IFDIR
		}
		order.PutUint64(attr, node)
		order.PutUint64(attr[8:], uint64(len(content)))
		order.PutUint32(attr[60:], mode|0o755)
		order.PutUint32(attr[64:], 1) // links
		return attr
	}
	var body []byte
	var errno int32
	switch opcode {
	case fuseForget:
		return
	case fuseInit:
		const asyncReads = 1
		body = make([]byte, 64)
		copy(body, args[:12]) // the kernel's version and read-ahead
		order.PutUint32(body[12:], asyncReads)
	case fuseLookup:
		body = append(make([]byte, 40), attributes(fuseFile)...)
		order.PutUint64(body, fuseFile)
	case fuseGetattr:
		body = append(make([]byte, 16), attributes(node)...)
	case fuseOpen:
		body = make([]byte, 16)
	case fuseRead:
		if offset := order.Uint64(args[8:]); offset < uint64(len(content)) {
			body = content[offset:]
		}
		if size := int(order.Uint32(args[16:])); len(body) > size {
			body = body[:size]
		}
	default:
		errno = -int32(syscall.ENOSYS)
	}
	reply := order.AppendUint32(order.AppendUint32(nil, uint32(16+len(body))), uint32(errno))
	_, _ = syscall.Write(device, append(append(reply, id...), body...)) // The request may have been withdrawn.
}
