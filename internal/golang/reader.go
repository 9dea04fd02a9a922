//go:build linux

package golang

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// maxStackBytes bounds what is read of one stack.
	maxStackBytes = 16 << 20
	// stackBatchBytes is the size at which a batch of stacks is read.
	stackBatchBytes = 1 << 20
	// stacksInBatch keeps the copy in the CPU's cache until it is unwound. It includes the gaps between stacks.
	stacksInBatch = 96
	// maxWorkers leaves most of a large machine to the target.
	maxWorkers = 4
)

// A reader holds the buffers and caches that one goroutine needs to read a process.
type reader struct {
	*Process
	batch    proc.Batch
	unwinder *gobinary.Unwinder
	// recent is in front of the shared cache of traces, to spare its lock.
	recent snapshot.Stacks[*trace]
	key    []byte
	// names and now are for the marks of package task.
	names map[taskmark.String]string
	now   int64
	// err is the first failure to read, other than of unmapped memory. After
	// it everything reads as zero.
	err error
}

func (p *Process) newReader() *reader {
	return &reader{
		Process: p, unwinder: p.binary.NewUnwinder(),
		recent: snapshot.Stacks[*trace]{MaxBytes: maxCachedBytes}, names: map[taskmark.String]string{},
	}
}

// read reads the batch, and reports whether its pieces can be used.
func (r *reader) read() bool {
	if r.err == nil {
		r.err = r.kernel.Read(&r.batch)
	}
	return r.err == nil
}

// bytes returns n bytes at addr, or zeros. They are valid until the next read.
func (r *reader) bytes(addr uint64, n int) []byte {
	r.batch.Reset()
	r.batch.Add(addr, n)
	if r.read() && r.batch.Piece(0) != nil {
		return r.batch.Piece(0)
	}
	return make([]byte, n)
}

func (r *reader) word(addr uint64) uint64 { return order.Uint64(r.bytes(addr, wordSize)) }
func (r *reader) int32(addr uint64) int   { return int(int32(order.Uint32(r.bytes(addr, 4)))) }

// each reads the extent of the struct at each address, and passes it to visit
// with its index. The data are empty where the address is zero or unmapped.
func (r *reader) each(addrs []uint64, extent gobinary.Extent, visit func(i int, data []byte)) {
	r.batch.Reset()
	for _, addr := range addrs {
		if addr == 0 {
			r.batch.Add(0, 0)
		} else {
			r.batch.Add(addr+extent.Start, extent.Size())
		}
	}
	ok := r.read()
	for i := range addrs {
		var data []byte
		if ok {
			data = r.batch.Piece(i)
		}
		visit(i, data)
	}
}

// readGs reads the goroutines at addrs, into buf if it has the room.
func (r *reader) readGs(addrs []uint64, buf []g) []g {
	l := &r.binary.Layout.G
	gs := slices.Grow(buf[:0], len(addrs))[:len(addrs)]
	r.each(addrs, l.Extent, func(i int, data []byte) { gs[i] = parseG(l, data) })
	return gs
}

func (r *reader) readG(addr uint64) g { return r.readGs([]uint64{addr}, nil)[0] }

// readMs reads the threads at addrs, into buf if it has the room.
func (r *reader) readMs(addrs []uint64, buf []m) []m {
	l := &r.binary.Layout.M
	ms := slices.Grow(buf[:0], len(addrs))[:len(addrs)]
	r.each(addrs, l.Extent, func(i int, data []byte) { ms[i] = parseM(l, addrs[i], data) })
	return ms
}

// pointers returns the elements of the slice of pointers whose header is at
// addr. It reports false if the header is unsound, or never holds still.
func (r *reader) pointers(addr, limit uint64) ([]uint64, bool) {
	const chunk, attempts = 1 << 14, 10
	for range attempts {
		header := r.bytes(addr, 3*wordSize)
		data, n, capacity := order.Uint64(header), order.Uint64(header[wordSize:]), order.Uint64(header[2*wordSize:])
		// A corrupt length must not cause a large allocation, so the last element has to exist.
		if n == 0 || n > min(capacity, limit) || r.word(data+(n-1)*wordSize) == 0 {
			continue
		}
		elements := make([]uint64, 0, n)
		for done := uint64(0); done < n; done += chunk {
			for raw := range slices.Chunk(r.bytes(data+done*wordSize, int(min(n-done, chunk))*wordSize), wordSize) {
				elements = append(elements, order.Uint64(raw))
			}
		}
		// If append has moved the slice meanwhile, the old array may have been reused.
		if r.word(addr) == data {
			return elements, true
		}
	}
	return nil, false
}

// readStacks sets stacks[i] to the stack of gs[i] from origins[i], or to zero if
// that is no stack. It skips an origin whose SP is not the goroutine's.
func (r *reader) readStacks(gs []g, origins []gobinary.Origin, stacks []stack) {
	clear(stacks)
	r.unwindStacks(gs, origins, func(i int, s stack, _ []byte) { stacks[i] = s })
}

// unwindStacks calls visit for each of gs that has a sound stack from its origin. data is a copy
// of the memory at the origin's SP. It lies in the batch, so visit must not read with that.
func (r *reader) unwindStacks(gs []g, origins []gobinary.Origin, visit func(i int, s stack, data []byte)) {
	r.forgetNames()
	for start := 0; start < len(gs); {
		r.batch.Reset()
		end := start
		for ; end < min(len(gs), start+stacksInBatch) && r.batch.Size() < stackBatchBytes; end++ {
			r.batch.Add(origins[end].SP, gs[end].stackSize(origins[end].SP))
		}
		if !r.read() {
			return
		}
		for i := start; i < end; i++ {
			data := r.batch.Piece(i - start)
			if len(data) == 0 {
				continue
			}
			if s := r.unwind(&gs[i], origins[i], data); s.trace != nil {
				visit(i, s, data)
			}
		}
		start = end
	}
}

// spareBatches has the workers' batches, whose buffers take megabytes. All processes share them,
// or a watch of a hundred would keep a hundred.
var spareBatches = sync.Pool{New: func() any { return new(proc.Batch) }}

// inChunks calls work for consecutive ranges of n items, on a few goroutines.
// Each has a reader of its own, and a number below maxWorkers.
func (p *Process) inChunks(ctx context.Context, n, size int, work func(r *reader, worker, start, end int)) error {
	return p.inChunksOn(ctx, maxWorkers, n, size, work)
}

// inChunksOn is like inChunks, on at most so many goroutines.
func (p *Process) inChunksOn(
	ctx context.Context, workers, n, size int, work func(r *reader, worker, start, end int),
) error {
	var next atomic.Int64
	var errs [maxWorkers]error
	run := func(worker int) {
		r, ok := p.readers.Get().(*reader)
		if !ok {
			r = p.newReader()
		}
		spare := spareBatches.Get().(*proc.Batch)
		r.batch = *spare
		for r.err == nil && ctx.Err() == nil {
			start := int(next.Add(int64(size))) - size
			if start >= n {
				break
			}
			work(r, worker, start, min(start+size, n))
		}
		errs[worker] = cmp.Or(r.err, context.Cause(ctx))
		*spare, r.batch = r.batch, proc.Batch{}
		spareBatches.Put(spare)
		if r.err == nil {
			p.readers.Put(r)
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < min(workers, pace.Workers(ctx)) && worker*size < n; worker++ {
		wg.Go(func() { run(worker) })
	}
	run(0)
	wg.Wait()
	return cmp.Or(errs[:]...)
}
