//go:build linux

package golang

import (
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A stackCopy is a goroutine and its stack at one instant.
type stackCopy struct {
	addr  uint64 // of the g
	g     g
	trace *trace
	// frames runs from the innermost outwards, and data is the memory from the SP of the first.
	frames []gobinary.Frame
	data   []byte
}

// A stackVisitor is called for one goroutine. s is valid only during the call. r is free for other reads.
// worker is below maxWorkers, and calls with different workers may be concurrent.
type stackVisitor func(r *reader, worker int, s *stackCopy)

// allGoroutines returns the address of every g, the dead ones too. It is empty if the list is corrupt.
func (r *reader) allGoroutines() []uint64 {
	addrs, _ := r.pointers(r.binary.Globals.AllG, gobinary.MaxGoroutines)
	return addrs
}

// eachStack visits the goroutines at addrs that are alive.
// It returns the addresses of those that ran or moved while they were read, for [reader.catchStack].
func (p *Process) eachStack(ctx context.Context, addrs []uint64, visit stackVisitor) (moved []uint64, err error) {
	var copiers [maxWorkers]stackCopier
	err = p.inChunks(ctx, len(addrs), goroutineChunk, func(r *reader, worker, start, end int) {
		c := &copiers[worker]
		for rest := addrs[start:end]; len(rest) > 0 && r.err == nil; {
			n := c.copyStacks(r, rest)
			c.visitStacks(r, rest[:n], func(s *stackCopy) { visit(r, worker, s) })
			rest = rest[n:]
		}
	})
	for i := range copiers {
		moved = append(moved, copiers[i].moved...)
	}
	return moved, err
}

// A stackCopier holds the buffers of one worker of eachStack.
type stackCopier struct {
	before, after []g
	stacks        proc.Batch
	current       stackCopy
	moved         []uint64
}

// copyStacks reads the first n of the goroutines at addrs, then their stacks, and then the goroutines again.
func (c *stackCopier) copyStacks(r *reader, addrs []uint64) (n int) {
	c.before = r.readGs(addrs, c.before)
	c.stacks.Reset()
	for ; n < len(addrs) && c.stacks.Size() < stackBatchBytes; n++ {
		before := &c.before[n]
		size := 0
		if before.alive() && !before.running() {
			size = before.stackSize(before.sp)
		}
		c.stacks.Add(before.sp, size)
	}
	if r.err == nil {
		r.err = r.kernel.Read(&c.stacks)
	}
	c.after = r.readGs(addrs[:n], c.after)
	return n
}

func (c *stackCopier) visitStacks(r *reader, addrs []uint64, visit func(s *stackCopy)) {
	for i, addr := range addrs {
		if !c.before[i].alive() || r.err != nil {
			continue
		}
		s := &c.current
		s.addr, s.g, s.data = addr, c.before[i], c.stacks.Piece(i)
		if c.after[i] == s.g && r.findFrames(s, s.g.saved()) {
			visit(s)
		} else {
			c.moved = append(c.moved, addr)
		}
	}
}

// stackSize returns how much to read of the goroutine's stack, from sp on.
func (g *g) stackSize(sp uint64) int {
	if !g.owns(sp) {
		return 0
	}
	return int(min(g.top-sp+wordSize, maxStackBytes))
}

// findFrames unwinds s.data, and reports whether it is a stack.
func (r *reader) findFrames(s *stackCopy, from gobinary.Origin) bool {
	if len(s.data) == 0 {
		return false
	}
	pcs, outcome := r.unwinder.Unwind(from, s.data, s.g.top)
	if outcome == gobinary.Broken {
		return false
	}
	s.frames, s.trace = r.unwinder.AppendFrames(s.frames[:0], from, pcs), r.intern(&s.g, pcs, "")
	return true
}

// catchStack copies the stack of the goroutine at addr, and samples it if it keeps running.
// It returns nil if the goroutine has ended, or cannot be caught within samplingTime.
func (r *reader) catchStack(ctx context.Context, addr uint64) *stackCopy {
	var state sampling
	defer state.stop()
	s, id, sampled := &stackCopy{addr: addr}, r.readG(addr).id, 0
	deadline := time.Now().Add(samplingTime)
	for round := 0; ctx.Err() == nil && (round <= quickRounds || time.Now().Before(deadline)); round++ {
		s.g = r.readG(addr)
		if !s.g.alive() || s.g.id != id {
			return nil
		}
		c := &carrier{g: s.g}
		if s.g.running() {
			c.m = r.readMs([]uint64{s.g.m}, nil)[0]
		}
		if r.copyAtRest(s, c) {
			return s
		}
		if round < quickRounds {
			continue
		}
		if c.thread.OffCPU && !c.thread.Blocked {
			return nil // Its thread is stopped, where the runtime was between two stacks.
		}
		if s.g.running() && c.thread.TID != sampled {
			state.stop()
			sampled = c.thread.TID
			state.sampler, state.err = proc.NewSampler(sampled) // Without one, preemption may still catch it.
		}
		time.Sleep(samplingPause)
		if state.sampler != nil && r.copySample(s, state.sampler) {
			return s
		}
	}
	return nil
}

// copyAtRest fills in s from registers that the runtime or the kernel has saved for c's task.
func (r *reader) copyAtRest(s *stackCopy, c *carrier) bool {
	from := s.g.saved()
	if s.g.running() {
		from = r.locate(c)
	}
	s.data = slices.Clone(r.bytes(from.SP, s.g.stackSize(from.SP)))
	if r.readG(s.addr) != s.g || !r.findFrames(s, from) {
		return false
	}
	if !s.g.running() {
		return true
	}
	again, err := r.kernel.Thread(c.thread.TID)
	return err == nil && again == c.thread
}

// copySample fills in s from a sample that shows its goroutine.
func (r *reader) copySample(s *stackCopy, sampler *proc.Sampler) bool {
	for sample := range sampler.Samples() {
		// The g had this id before the sampler began. If it still has, the sample is of that goroutine.
		if sample.G != s.addr || !s.g.owns(sample.SP) || r.readG(s.addr).id != s.g.id {
			continue
		}
		s.data, s.g.status = slices.Clone(sample.Stack), statusRunning
		if r.findFrames(s, gobinary.Origin{PC: sample.PC, SP: sample.SP, LR: sample.LR, Exact: true}) {
			return true
		}
	}
	return false
}
