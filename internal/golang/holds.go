//go:build linux

package golang

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/flow"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const (
	// maxCandidates bounds the goroutines that are examined because their frames name a contended lock.
	maxCandidates = 20_000
	// examplesPerTrace bounds those with one stack that are examined although their frames name none.
	examplesPerTrace = 32
	// examplesTime and catchingTime bound the time for all of those, and for all that keep running.
	examplesTime, catchingTime = 2 * time.Second, time.Second
)

// flowProgram shows a process to package flow.
type flowProgram struct{ *Process }

func (p flowProgram) FuncAt(pc uint64) (flow.Func, bool) {
	f, ok := p.binary.FuncAt(pc)
	return flow.Func(f), ok
}

func (p flowProgram) Read(addr uint64, n int) []byte {
	data := make([]byte, n)
	if _, err := p.kernel.ReadAt(data, int64(addr)); err != nil {
		return nil
	}
	return data
}

// An analysis is what is known of the code of one process.
type analysis struct {
	*flow.Analyzer
	of *Process
}

// spareAnalyses lets a search use the work of the last one, without tying that memory to each watched process.
var spareAnalyses sync.Pool

// A claimant is a goroutine that seems to hold contended locks.
type claimant struct {
	addr  uint64
	g     g
	trace *trace
	// semaphore is the address of the one that it is parked on, or zero.
	semaphore uint64
	// sites has where it took each lock.
	sites map[flow.Lock]events.Frame
}

// A holdSearch looks for the goroutines that hold some locks.
type holdSearch struct {
	*reader
	wanted func(flow.Lock) bool

	mu        sync.Mutex // for the rest, while goroutines are visited
	analysis  *analysis
	claimants []*claimant
	examined  int
	// isCut says that a bound has ended the search early.
	isCut bool
}

func (r *reader) newHoldSearch(wanted func(flow.Lock) bool) *holdSearch {
	a, _ := spareAnalyses.Get().(*analysis)
	if a == nil || a.of != r.Process || !a.Renew() {
		a = &analysis{flow.NewAnalyzer(flowProgram{r.Process}, machine.Archs[runtime.GOARCH]), r.Process}
	}
	return &holdSearch{reader: r, wanted: wanted, analysis: a}
}

func (h *holdSearch) close() { spareAnalyses.Put(h.analysis) }

func flowStack(s *stackCopy) *flow.Stack {
	out := &flow.Stack{SP: s.frames[0].SP, Data: s.data, Parked: s.g.waiting(), Frames: make([]flow.Frame, len(s.frames))}
	for i, f := range s.frames {
		out.Frames[i] = flow.Frame{PC: f.PC, Exact: f.Exact, EntrySP: f.EntrySP}
	}
	return out
}

// A traceNotes is what one worker has noted of the goroutines with one stack.
type traceNotes struct {
	mentions []flow.Mention
	// examples has the first few of those that were not examined, and count their number.
	examples []uint64
	count    int
}

// notesOf returns what any of the workers has noted of a stack, or nil.
func notesOf(workers []map[*trace]*traceNotes, t *trace) *traceNotes {
	for _, notes := range workers {
		if notes[t] != nil {
			return notes[t]
		}
	}
	return nil
}

// scan examines each goroutine whose frames name a wanted lock. It returns some of the others, those with the
// rarest stacks first, and those that did not hold still. For most goroutines it costs no more than unwinding.
func (h *holdSearch) scan(ctx context.Context) (examples, moved []uint64, err error) {
	var notes [maxWorkers]map[*trace]*traceNotes
	for i := range notes {
		notes[i] = map[*trace]*traceNotes{}
	}
	visit := func(_ *reader, worker int, s *stackCopy) {
		if s.trace.system {
			return
		}
		n := notes[worker][s.trace]
		if n == nil {
			n = &traceNotes{mentions: h.mentions(s)}
			notes[worker][s.trace] = n
		}
		if len(n.mentions) > 0 && h.examineIfCandidate(s, n.mentions) {
			return
		}
		n.count++
		if n.count <= examplesPerTrace {
			n.examples = append(n.examples, s.addr)
		}
	}
	// A few of each crowd show whether its frames name any lock. Only then is the rest of it read.
	addrs, crowds := h.thinCrowds(h.allGoroutines(), examplesPerTrace)
	moved, err = h.eachStack(ctx, addrs, visit)
	if err != nil {
		return nil, nil, err
	}
	addrs = nil
	for _, rest := range crowds {
		if n := notesOf(notes[:], rest.trace); n != nil && len(n.mentions) == 0 {
			n.count += len(rest.addrs)
		} else {
			addrs = append(addrs, rest.addrs...)
		}
	}
	alsoMoved, err := h.eachStack(ctx, addrs, visit)
	moved = append(moved, alsoMoved...)

	var all []*traceNotes
	for _, byTrace := range notes {
		all = slices.AppendSeq(all, maps.Values(byTrace))
	}
	slices.SortFunc(all, func(a, b *traceNotes) int { return cmp.Compare(a.count, b.count) })
	for _, n := range all {
		examples = append(examples, n.examples...)
	}
	return examples, moved, err
}

func (h *holdSearch) mentions(s *stackCopy) []flow.Mention {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.analysis.Mentions(flowStack(s))
}

func (h *holdSearch) examineIfCandidate(s *stackCopy, mentions []flow.Mention) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.examined >= maxCandidates {
		h.isCut = true
		return false
	}
	isCandidate := h.analysis.MayHold(flowStack(s), mentions, h.wanted)
	if isCandidate {
		h.examine(s)
	}
	return isCandidate
}

// examineExamples examines the goroutines at addrs in order, for as long as the time allows.
func (h *holdSearch) examineExamples(ctx context.Context, addrs []uint64) error {
	deadline := time.Now().Add(examplesTime)
	for chunk := range slices.Chunk(addrs, goroutineChunk) { // One chunk has one worker.
		_, err := h.eachStack(ctx, chunk, func(_ *reader, _ int, s *stackCopy) {
			h.isCut = h.isCut || time.Now().After(deadline)
			if !h.isCut && ctx.Err() == nil {
				h.examine(s)
			}
		})
		if err != nil || h.isCut {
			return err
		}
	}
	return nil
}

// examineMoving examines the goroutines at addrs, and returns how many of them could not be caught.
func (h *holdSearch) examineMoving(ctx context.Context, addrs []uint64) (missed int) {
	ctx, cancel := context.WithTimeout(ctx, catchingTime)
	defer cancel()
	for _, addr := range addrs {
		if s := h.catchStack(ctx, addr); s != nil {
			h.examine(s)
		} else if g := h.readG(addr); g.alive() {
			missed++
		}
	}
	return missed
}

func (h *holdSearch) examine(s *stackCopy) {
	h.examined++
	if sites := h.holds(s); len(sites) > 0 {
		h.claimants = append(h.claimants, h.newClaimant(s, sites))
	}
}

func (r *reader) newClaimant(s *stackCopy, sites map[flow.Lock]events.Frame) *claimant {
	semaphore := r.firstArgument(s.trace, "runtime.semacquire1").valueIn(s.data)
	return &claimant{addr: s.addr, g: s.g, trace: s.trace, semaphore: semaphore, sites: sites}
}

// holds returns the wanted locks that the goroutine of s holds, and where it took them.
func (h *holdSearch) holds(s *stackCopy) map[flow.Lock]events.Frame {
	sites := map[flow.Lock]events.Frame{}
	for _, hold := range h.analysis.Holds(flowStack(s)) {
		if h.wanted(hold.Lock) {
			sites[hold.Lock] = h.siteOf(hold.Site, s.frames[hold.Frame+1:])
		}
	}
	return sites
}

// siteOf returns the line that called package sync, given an instruction and the frames outside its own.
func (p *Process) siteOf(pc uint64, outer []gobinary.Frame) events.Frame {
	const maxSyncFrames = 4
	pcs := []uint64{pc}
	for _, f := range outer[:min(len(outer), maxSyncFrames)] {
		pcs = append(pcs, f.PC)
	}
	for _, frame := range p.binary.Stack(pcs) {
		name := strings.TrimPrefix(frame.Function, "internal/")
		if !strings.HasPrefix(name, "sync.") && !strings.HasPrefix(name, "sync/atomic.") {
			return frame
		}
	}
	return events.Frame{}
}

// confirm reads c's goroutine again, and drops the locks that it does not still hold.
func (h *holdSearch) confirm(ctx context.Context, c *claimant) {
	if !c.g.running() && c.g.status != statusSyscall && h.readG(c.addr) == c.g {
		return
	}
	var again map[flow.Lock]events.Frame
	if s := h.catchStack(ctx, c.addr); s != nil && s.g.id == c.g.id {
		again, *c = h.holds(s), *h.newClaimant(s, c.sites)
	}
	maps.DeleteFunc(c.sites, func(lock flow.Lock, site events.Frame) bool {
		now, ok := again[lock]
		return !ok || now != site
	})
}
