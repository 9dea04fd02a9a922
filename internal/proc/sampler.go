//go:build linux

package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// SamplePeriod is the time that a thread runs between two samples.
	SamplePeriod = 100 * time.Microsecond
	// sampledStack is nearly the most that a record, of at most 64 KiB, can hold.
	sampledStack = 63 << 10
	// ringSize holds four samples. While it is full the kernel drops new ones.
	ringSize = 256 << 10
)

// A Sample is a running thread's registers and stack, taken at one instant.
type Sample struct {
	// FP is the frame pointer, and LR the link register if the machine has one.
	PC, SP, FP, LR uint64
	// G is the register in which Go code keeps the current goroutine.
	G uint64
	// Stack is a copy of the memory from SP upward.
	Stack []byte
}

// A Sampler samples a thread that runs, from a timer interrupt. The thread is
// neither stopped nor signalled.
type Sampler struct {
	fd     int
	ring   []byte // a page of control, then the records
	record []byte
}

// NewSampler starts to sample thread tid while it runs in user mode.
func NewSampler(tid int) (*Sampler, error) {
	if tid <= 0 { // which perf_event_open would take for this thread, or for all
		return nil, errors.New("its thread is unknown")
	}
	fd, err := OpenPerfClock(unix.PerfEventAttr{
		Config:            unix.PERF_COUNT_SW_TASK_CLOCK,
		Sample_type:       unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user:  sampledRegisters,
		Sample_stack_user: sampledStack,
		Bits:              unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}, SamplePeriod, tid, -1)
	if err != nil {
		return nil, err
	}
	ring, err := unix.Mmap(fd, 0, os.Getpagesize()+ringSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("mapping a perf buffer: %w; raise ulimit -l", err)
	}
	return &Sampler{fd: fd, ring: ring}, nil
}

// Close stops the sampling.
func (s *Sampler) Close() {
	_ = unix.Munmap(s.ring)
	_ = unix.Close(s.fd)
}

// Discard drops the samples that have been taken so far.
func (s *Sampler) Discard() {
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&s.ring[0]))
	atomic.StoreUint64(&control.Data_tail, atomic.LoadUint64(&control.Data_head))
}

// Samples yields the samples taken since the last call. Each is valid until the next.
func (s *Sampler) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&s.ring[0]))
		records := s.ring[os.Getpagesize():]
		head := atomic.LoadUint64(&control.Data_head)
		defer atomic.StoreUint64(&control.Data_tail, head)
		for tail := control.Data_tail; tail < head; tail += uint64(len(s.record)) {
			// A record can wrap around the ring, but its header of 8 bytes cannot.
			rest := records[tail%ringSize:]
			kind, size := binary.NativeEndian.Uint32(rest), int(binary.NativeEndian.Uint16(rest[6:]))
			s.record = append(s.record[:0], rest[:min(size, len(rest))]...)
			s.record = append(s.record, records[:size-len(s.record)]...)
			if kind != unix.PERF_RECORD_SAMPLE {
				continue
			}
			if sample, ok := parseSample(s.record); ok && !yield(sample) {
				return
			}
		}
	}
}

// parseSample parses the words of a record: the header, the ABI, the registers,
// the room for the stack, the stack, and how much of that room was filled.
func parseSample(record []byte) (sample Sample, ok bool) {
	const firstRegister = 2
	registers := sample.registers()
	stackStart := (firstRegister + len(registers) + 1) * 8
	if len(record) < stackStart+8 {
		return Sample{}, false
	}
	word := func(offset int) uint64 { return binary.NativeEndian.Uint64(record[offset:]) }
	for i, register := range registers {
		*register = word((firstRegister + i) * 8)
	}
	stack := record[stackStart : len(record)-8]
	sample.Stack = stack[:min(word(len(record)-8), uint64(len(stack)))]
	return sample, true
}
