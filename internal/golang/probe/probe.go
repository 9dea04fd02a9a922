//go:build linux && (amd64 || arm64)

package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

//go:generate bpf2go -target amd64,arm64 -tags linux -type clock -type capture bpf probe.bpf.c -- -std=gnu23 -Wall -Werror

// A probe is the BPF program, loaded for one process.
type probe struct {
	objects  bpfObjects
	iterator *link.Iter
	ring     *ringbuf.Reader
	closers  []io.Closer

	clocks bytes.Buffer
	record ringbuf.Record
}

// load starts to capture process pid, whose running threads are sampled once in
// each period. A thread is captured only after setThread.
func load(pid int, layout *gobinary.Layout) (*probe, error) {
	p := new(probe)
	err := p.attach(pid, layout)
	if err == nil {
		return p, nil
	}
	p.close()
	if errors.Is(err, proc.ErrPerfDenied) {
		return nil, err
	}
	if _, rejected := errors.AsType[*ebpf.VerifierError](err); !rejected && errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("it needs sudo, or CAP_BPF and CAP_PERFMON")
	}
	return nil, fmt.Errorf("it needs Linux 6.1 or later with BTF (%w)", err)
}

func (p *probe) attach(pid int, layout *gobinary.Layout) error {
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	if err := spec.Variables["layout"].Set(layoutOf(layout)); err != nil {
		return err
	}
	if err := spec.LoadAndAssign(&p.objects, nil); err != nil {
		return err
	}
	p.closers = append(p.closers, &p.objects)

	p.ring, err = ringbuf.NewReader(p.objects.Captures)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.ring)
	p.ring.SetDeadline(time.Unix(1, 0)) // With a deadline in the past, a read never waits.

	p.iterator, err = attachIterator(p.objects.VisitThread, pid)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.iterator)

	timers, err := attachTimers(p.objects.SampleCpu, period)
	p.closers = append(p.closers, timers...)
	return err
}

func layoutOf(l *gobinary.Layout) bpfLayout {
	out := bpfLayout{
		M_start:   l.M.Start,
		M_size:    uint64(l.M.Size()),
		M_curg:    l.M.CurG,
		M_lockedg: l.M.LockedG,
		M_vdsoPc:  l.M.VDSOPC,
		M_vdsoSp:  l.M.VDSOSP,

		G_start:     l.G.Start,
		G_size:      uint64(l.G.Size()),
		G_stackLo:   l.G.StackLo,
		G_stackTop:  l.G.StackTop,
		G_syscallSp: l.G.SyscallSP,
		G_schedSp:   l.G.SchedSP,
		G_labels:    l.G.Labels,
	}
	if l.LabelsInMap {
		out.LabelsInMap = 1
	}
	return out
}

// close unloads the probe.
func (p *probe) close() {
	for _, c := range p.closers {
		_ = c.Close() // Nothing was written that could be lost.
	}
}

// setThread makes the probe capture thread tid anew, as the one of the runtime.m
// at address m. That is zero for a thread that the runtime does not know.
func (p *probe) setThread(tid int, m uint64) error {
	return p.objects.Threads.Put(uint32(tid), bpfThread{M: m})
}

// forgetThread frees the room of a thread that has ended.
func (p *probe) forgetThread(tid int) { _ = p.objects.Threads.Delete(uint32(tid)) }

// lost returns how many samples of running threads were dropped.
func (p *probe) lost() int {
	var lost uint64
	_ = p.objects.Lost.Get(&lost) // It reads mapped memory, and cannot fail.
	return int(lost)
}

// visit captures the threads that are off the CPU and have run since their last
// capture. It returns the clock of each thread, valid until the next call.
func (p *probe) visit() ([]clock, error) {
	output, err := p.iterator.Open()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p.clocks.Reset()
	if _, err := p.clocks.ReadFrom(output); err != nil {
		return nil, err
	}
	first := (*clock)(unsafe.Pointer(unsafe.SliceData(p.clocks.Bytes())))
	return unsafe.Slice(first, p.clocks.Len()/int(unsafe.Sizeof(clock{}))), nil
}

// drain passes the captures so far to use. Each is valid during that call.
func (p *probe) drain(use func(*capture)) error {
	for p.ring.AvailableBytes() > 0 {
		err := p.ring.ReadInto(&p.record)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue // That was the end of an earlier batch, or a discarded capture.
		}
		if err != nil {
			return err
		}
		use(newCapture(p.record.RawSample))
	}
	return nil
}
