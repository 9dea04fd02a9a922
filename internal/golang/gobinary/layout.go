package gobinary

import (
	"cmp"
	"fmt"
	"go/version"
)

// A Layout gives the offsets of the runtime's fields in one program.
type Layout struct {
	G     GLayout
	M     MLayout
	P     PLayout
	Waits WaitLayout
	// LabelsInMap says that profiler labels are a map, as before Go 1.24, and
	// not a slice of pairs.
	LabelsInMap bool

	funcdata, nextModule, typesEnd uint64 // in runtime.moduledata
	// listsHaveSize says that each runtime.gList counts its own elements, as
	// since Go 1.25.
	listsHaveSize bool
	// mutexSize is that of runtime.mutex, which GOEXPERIMENT=staticlockranking widens, or zero if unknown.
	mutexSize uint64
}

// An Extent is a range of offsets. In a layout it is the part of the struct that holds the fields.
type Extent struct{ Start, End uint64 }

// Size returns the number of bytes in e.
func (e Extent) Size() int { return int(e.End - e.Start) }

// GLayout describes runtime.g, a goroutine.
type GLayout struct {
	Extent
	ID, Status, WaitReason, TrackingSeq uint64
	StackLo, StackHi, StackTop          uint64
	SchedPC, SchedSP, SchedLR           uint64
	SyscallPC, SyscallSP                uint64
	StartPC, GoPC, Labels, M            uint64
	ParentID                            uint64
	// Sudog and WaitSince are zero if the runtime has no such field.
	Sudog, WaitSince uint64
	// Timer, which is outside the extent, points to the timer of time.Sleep,
	// and TimerWhen is the offset of the deadline in that.
	Timer, TimerWhen uint64
}

// MLayout describes runtime.m, a thread.
type MLayout struct {
	Extent
	ID, TID, Next, StartFunc     uint64
	G0, CurG, LockedG            uint64
	OldP, SyscallTick, CgoCalls  uint64
	Blocked, IsExtra, IsExtraInC uint64
	// VDSOPC and VDSOSP are outside the extent, since they are seldom needed.
	VDSOPC, VDSOSP uint64
}

// PLayout describes runtime.p, the right to run Go code.
type PLayout struct {
	Extent
	ID, NextGoID, EndGoID, FreeGs uint64
}

// A structReader looks up the fields of one struct and keeps the first error.
type structReader struct {
	typ    typeRef
	extent Extent
	err    error
}

// offset returns the offset of a field that must have the given size.
func (r *structReader) offset(path string, size uint64) uint64 {
	offset, ok := r.find(path, size)
	if !ok {
		r.err = cmp.Or(r.err, r.missing(path, size))
	}
	return offset
}

func (r *structReader) missing(path string, size uint64) error {
	return fmt.Errorf("no field %s.%s of %d bytes", r.typ.name(), path, size)
}

// find looks for a field of the given size, and widens the extent to hold it.
func (r *structReader) find(path string, size uint64) (offset uint64, ok bool) {
	f, ok := r.typ.field(path)
	if !ok || f.typ.size() != size || f.offset > maxStructSize {
		return 0, false
	}
	if r.extent.End == 0 {
		r.extent.Start = f.offset
	}
	r.extent = Extent{min(r.extent.Start, f.offset), max(r.extent.End, f.offset+size)}
	return f.offset, true
}

func (r *structReader) word(path string) uint64 { return r.offset(path, wordSize) }

// optionalWord returns the offset of a word that is not the struct's first, or zero if there is none.
func (r *structReader) optionalWord(path string) uint64 {
	offset, _ := r.find(path, wordSize)
	return offset
}

// follow returns a reader of the struct that a field points to.
func (r *structReader) follow(path string) *structReader {
	f, _ := r.typ.field(path)
	f.typ.module = r.typ.module
	return &structReader{typ: f.typ.base()}
}

// openStruct returns a reader of the struct called name that a landmark allocates.
func (b *Binary) openStruct(code runtimeCode, landmark, name string) *structReader {
	typ, err := b.structIn(code, landmark, name)
	typ.module = b.module
	return &structReader{typ: typ, err: err}
}

func (b *Binary) findLayout(code runtimeCode) error {
	l := &b.Layout

	g := b.openStruct(code, "runtime.malg", "runtime.g")
	l.G = GLayout{
		ID: g.word("goid"), Status: g.offset("atomicstatus", 4),
		WaitReason: g.offset("waitreason", 1), TrackingSeq: g.offset("trackingSeq", 1),
		StackLo: g.word("stack.lo"), StackHi: g.word("stack.hi"), StackTop: g.word("stktopsp"),
		SchedPC: g.word("sched.pc"), SchedSP: g.word("sched.sp"), SchedLR: g.word("sched.lr"),
		SyscallPC: g.word("syscallpc"), SyscallSP: g.word("syscallsp"),
		StartPC: g.word("startpc"), GoPC: g.word("gopc"), Labels: g.word("labels"), M: g.word("m"),
		ParentID: g.word("parentGoid"),
	}
	b.findWaitLayout(code, g)
	l.G.Extent = g.extent
	timer := g.follow("timer")
	l.G.Timer, l.G.TimerWhen = g.word("timer"), timer.word("when")

	m := g.follow("m")
	l.M = MLayout{
		ID: m.word("id"), TID: m.word("procid"), Next: m.word("alllink"), StartFunc: m.word("mstartfn"),
		G0: m.word("g0"), CurG: m.word("curg"), LockedG: m.word("lockedg"),
		OldP: m.word("oldp"), SyscallTick: m.offset("syscalltick", 4), CgoCalls: m.word("ncgocall"),
		Blocked: m.offset("blocked", 1), IsExtra: m.offset("isextra", 1), IsExtraInC: m.offset("isExtraInC", 1),
	}
	l.M.Extent = m.extent
	l.M.VDSOPC, l.M.VDSOSP = m.word("vdsoPC"), m.word("vdsoSP")

	p := b.openStruct(code, "runtime.procresize", "runtime.p")
	freeGs := "gFree.n"
	_, l.listsHaveSize = p.typ.field("gFree.size")
	if l.listsHaveSize {
		freeGs = "gFree.size"
	}
	l.P = PLayout{
		ID: p.offset("id", 4), FreeGs: p.offset(freeGs, 4),
		NextGoID: p.word("goidcache"), EndGoID: p.word("goidcacheend"),
	}
	l.P.Extent = p.extent
	for _, path := range []string{"timers.mu", "timersLock"} { // since Go 1.23, and before
		if lock, ok := p.typ.field(path); ok {
			l.mutexSize = lock.typ.size()
		}
	}

	module := b.openStruct(code, "runtime.modulesinit", "runtime.moduledata")
	l.funcdata, l.nextModule = module.word("gofunc"), module.word("next")
	l.typesEnd = module.optionalWord("etypes")

	r := release(b.Version)
	l.LabelsInMap = r != "" && version.Compare(r, "go1.24") < 0
	return cmp.Or(g.err, timer.err, m.err, p.err, module.err)
}
