//go:build linux && (amd64 || arm64)

package probe

import (
	"unsafe"

	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// An Activity is what the kernel's scheduler does with a thread.
type Activity uint32

// The activities, numbered as in the BPF program.
const (
	Blocked Activity = iota
	Runnable
	OnCPU
	Activities // their number
)

// A Clock has the nanoseconds that a thread has run, and waited for a CPU. Its
// Moment stays the same for as long as the thread stays off the CPU.
type Clock = bpfClock

// A Capture is a thread at one moment.
type Capture struct {
	golang.Capture
	Activity Activity
	Moment   uint64
}

func newCapture(record []byte) *Capture {
	c := (*bpfCapture)(unsafe.Pointer(unsafe.SliceData(record)))
	activity := Activity(c.Activity)
	out := &Capture{Activity: activity, Moment: c.Moment, Capture: golang.Capture{
		Thread: proc.Thread{
			TID: int(c.Tid), OffCPU: activity == Blocked, Blocked: activity == Blocked && c.Syscall >= 0,
			Syscall: int(c.Syscall), PC: c.Pc, SP: c.Sp,
		},
		M: c.M, MBytes: c.M_bytes[:], GBytes: c.G_bytes[:], LR: c.Lr, VDSOPC: c.VdsoPc, VDSOSP: c.VdsoSp,
		StackStart: c.StackStart, Stack: record[unsafe.Sizeof(*c):][:c.StackSize], LabelsUnread: c.Strings < 0,
	}}
	if c.Strings > 0 {
		out.Labels = map[string]string{}
		text := func(i int64) string { return string(c.Labels[i].Bytes[:c.Labels[i].Size]) }
		for i := int64(0); i < c.Strings; i += 2 {
			out.Labels[text(i)] = text(i + 1)
		}
	}
	return out
}
