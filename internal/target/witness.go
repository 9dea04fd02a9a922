//go:build linux && (amd64 || arm64)

package target

import (
	"time"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// witnessTime is for how long a witness takes notes. A program that takes longer to
// open is a JVM, whose watch begins before its main does, or is of no interest.
const witnessTime = 200 * time.Millisecond

// A witness notes the clocks of a new program's threads while the program is being opened,
// which can take a good part of a short pin. It implements [poll.Witness].
type witness struct {
	kernel  *proc.Process
	started time.Time
	threads map[int]stillness
}

// A stillness is a thread's clock, and when it was first seen to show that.
type stillness struct {
	clock proc.Clock
	since time.Time
}

func newWitness(k *proc.Process) *witness {
	return &witness{kernel: k, started: time.Now(), threads: map[int]stillness{}}
}

// look notes the threads that have run since the last look. A failure costs only the head
// start: the watch then dates each pin from its own first poll.
func (w *witness) look() {
	if threads, _ := w.kernel.Threads(); threads < 2 || time.Since(w.started) > witnessTime {
		return // Every runtime has started a second thread by the time that it runs a task.
	}
	for _, tid := range w.kernel.TIDs() {
		if clock := w.kernel.Clock(tid); clock != w.threads[tid].clock {
			w.threads[tid] = stillness{clock, time.Now()}
		}
	}
}

func (w *witness) StillSince(tid int) (time.Time, bool) {
	noted, ok := w.threads[tid]
	return noted.since, ok && noted.clock != proc.Clock{} && noted.clock == w.kernel.Clock(tid)
}

// A witnessed is a program that has been seen to start.
type witnessed struct {
	Program
	poll.Witness
}
