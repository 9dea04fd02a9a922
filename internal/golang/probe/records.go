//go:build linux && (amd64 || arm64)

package probe

import (
	"unsafe"

	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// An activity is what the kernel's scheduler does with a thread.
type activity uint32

// The activities are numbered as in the BPF program.
const (
	blocked activity = iota
	runnable
	onCPU
	activityCount
)

// A clock has the nanoseconds that a thread has run, and waited for a CPU. Its
// Moment stays the same for as long as the thread stays off the CPU.
type clock = bpfClock

// A capture is a thread at one moment.
type capture struct {
	golang.Capture
	activity activity
	moment   uint64
}

// newCapture reads a record of the ring buffer, which is a bpfCapture followed by the stack.
// The result shares the record's memory.
func newCapture(record []byte) *capture {
	raw := (*bpfCapture)(unsafe.Pointer(unsafe.SliceData(record)))
	c := &capture{activity: activity(raw.Activity), moment: raw.Moment}
	c.Capture = golang.Capture{
		Thread: proc.Thread{
			TID:     int(raw.Tid),
			OffCPU:  c.activity == blocked,
			Blocked: c.activity == blocked && raw.Syscall >= 0,
			Syscall: int(raw.Syscall),
			PC:      raw.Pc,
			SP:      raw.Sp,
		},
		M:            raw.M,
		MBytes:       raw.M_bytes[:],
		GBytes:       raw.G_bytes[:],
		LR:           raw.Lr,
		VDSOPC:       raw.VdsoPc,
		VDSOSP:       raw.VdsoSp,
		StackStart:   raw.StackStart,
		Stack:        record[unsafe.Sizeof(*raw):][:raw.StackSize],
		Labels:       labelsOf(raw),
		LabelsUnread: raw.Strings < 0,
	}
	return c
}

// labelsOf pairs up the strings of a capture, in which keys and values alternate.
func labelsOf(raw *bpfCapture) map[string]string {
	if raw.Strings <= 0 {
		return nil
	}
	text := func(i int64) string { return string(raw.Labels[i].Bytes[:raw.Labels[i].Size]) }
	labels := map[string]string{}
	for i := int64(0); i < raw.Strings; i += 2 {
		labels[text(i)] = text(i + 1)
	}
	return labels
}
