package gobinary

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

const (
	// MaxProcessors bounds GOMAXPROCS.
	MaxProcessors = 1 << 14
	// MaxGoroutines bounds the runtime's list of goroutines.
	MaxGoroutines = 1 << 27
	// IDBatch is how many goroutine ids a processor takes at a time: runtime._GoidCacheBatch.
	IDBatch = 16
)

// Globals holds the addresses of the runtime's variables.
type Globals struct {
	AllM uint64 // *m, the head of the list of threads
	AllG uint64 // []*g
	AllP uint64 // []*p

	// These are int32 fields of runtime.sched.
	MaxThreads    uint64
	IdleThreads   uint64
	ExitedThreads uint64 // the lower half
	SystemGs      uint64
	FreeGs        []uint64 // to be added up; nil if they were not found
}

// findGlobals picks each global from the operands of a landmark. Only live data
// tells them apart: their order in memory and in the code varies.
func (b *Binary) findGlobals(code runtimeCode) error {
	pick := func(landmark string, is func(addr uint64) bool) uint64 {
		operands := code.operands(landmark)
		if i := slices.IndexFunc(operands, is); i >= 0 {
			return operands[i]
		}
		return 0
	}
	g := &b.Globals

	g.MaxThreads = findMaxThreads(code)
	if g.MaxThreads == 0 {
		return errors.New("no sched.maxmcount")
	}
	// The runtime has no descriptor of sched. In it stand nmidle, nmidlelocked,
	// mnext, maxmcount, nmsys, nmfreed and ngsys, in that order.
	g.IdleThreads, g.ExitedThreads, g.SystemGs = g.MaxThreads-16, g.MaxThreads+8, g.MaxThreads+16
	g.FreeGs = b.findFreeGs(code)

	for _, addr := range slices.Concat(code.operands("runtime.goroutineheader"), code.operands(waitReasonString)) {
		switch table := b.stringTable(addr); {
		case len(table) > 2 && table[0] == "idle" && table[1] == "runnable":
			b.statuses = table
		case len(table) > 2 && table[0] == "" && table[1] == "GC assist marking":
			b.waitReasons = table
		}
	}
	if b.statuses == nil || b.waitReasons == nil {
		return errors.New("no names of goroutine states")
	}

	// mnext counts the threads, and the main goroutine starts the second.
	if b.live.uint64(g.MaxThreads-wordSize) < 2 {
		return ErrStarting
	}
	const attempts = 5 // the lists change while they are checked
	for range attempts {
		g.AllM = pick("runtime.mcommoninit", b.isAllM)
		g.AllG = pick("runtime.allgadd", b.isAllG)
		g.AllP = pick("runtime.procresize", b.isAllP)
		if g.AllM != 0 && g.AllG != 0 && g.AllP != 0 {
			return nil
		}
	}
	return errors.New("no lists of threads, goroutines and processors")
}

// findMaxThreads returns the address of sched.maxmcount, or zero. schedinit sets that limit,
// and checkmcount compares it with mnext, which is the word before it.
func findMaxThreads(code runtimeCode) (found uint64) {
	set := code.operands("runtime.schedinit")
	// Where inlining is off the two also share sched.lock, which comes earlier.
	for _, addr := range code.operands("runtime.checkmcount") {
		if slices.Contains(set, addr) {
			found = addr
		}
	}
	if found != 0 {
		return found
	}
	// A profile-guided build may have inlined checkmcount into its caller, and that into the next.
	inlined := slices.Concat(code.operands("runtime.mReserveID"), code.operands("runtime.mcommoninit"))
	for _, addr := range inlined {
		if slices.Contains(set, addr) && slices.Contains(inlined, addr-wordSize) {
			return addr
		}
	}
	return 0
}

// findFreeGs returns the addresses of the counts in sched.gFree, or nil. They serve only to count goroutines.
func (b *Binary) findFreeGs(code runtimeCode) []uint64 {
	const maxDistance = 256
	l, before := &b.Layout, b.Globals.SystemGs
	// gfpurge touches no field of sched before gFree.lock, which two lists follow.
	operands := code.operands("runtime.gfpurge")
	i := slices.IndexFunc(operands, func(addr uint64) bool { return addr > before && addr < before+maxDistance })
	if i < 0 || l.mutexSize == 0 {
		return nil
	}
	lists := operands[i] + l.mutexSize
	if l.listsHaveSize {
		return []uint64{lists + wordSize, lists + 3*wordSize}
	}
	return []uint64{lists + 2*wordSize}
}

// isAllM reports whether addr points to a list of threads. Its head is added
// before it has a g0, so the first few are tried for one that points back.
func (b *Binary) isAllM(addr uint64) bool {
	l := &b.Layout
	m := b.live.uint64(addr)
	for range 8 {
		if m != 0 && b.live.uint64(b.live.uint64(m+l.M.G0)+l.G.M) == m {
			return true
		}
		if m = b.live.uint64(m + l.M.Next); m == 0 {
			break
		}
	}
	return false
}

// isAllG reports whether addr holds a slice that starts with a goroutine. That need not
// be the main one: if main calls runtime.Goexit, its g is used again, with another id.
func (b *Binary) isAllG(addr uint64) bool {
	l := &b.Layout.G
	data, n := b.sliceAt(addr, MaxGoroutines)
	if n == 0 {
		return false
	}
	first := b.live.uint64(data)
	_, startsInGo := b.moduleOf(b.live.uint64(first + l.StartPC))
	return startsInGo && b.live.uint64(first+l.ID) != 0
}

// isAllP reports whether addr holds a slice of processors that are numbered in
// order, one of which has handed out goroutine ids.
func (b *Binary) isAllP(addr uint64) bool {
	l := &b.Layout.P
	data, n := b.sliceAt(addr, MaxProcessors)
	for i := range n {
		if b.live.uint32(b.live.uint64(data+i*wordSize)+l.ID) != uint32(i) {
			return false
		}
	}
	first := b.live.uint64(data)
	end := b.live.uint64(first + l.EndGoID)
	return n > 0 && end > 0 && end-b.live.uint64(first+l.NextGoID) <= IDBatch
}

// sliceAt reads a slice header. Its length is zero unless it is sound.
func (b *Binary) sliceAt(addr, limit uint64) (data, length uint64) {
	header := b.live.bytes(addr, 3*wordSize)
	data, length = order.Uint64(header), order.Uint64(header[wordSize:])
	if capacity := order.Uint64(header[2*wordSize:]); length > capacity || capacity > 2*limit {
		return 0, 0
	}
	return data, length
}

// stringTable reads an array of short words, up to the first entry that is none.
func (b *Binary) stringTable(addr uint64) []string {
	const maxEntries = 64
	var table []string
	for i := range uint64(maxEntries) {
		s, ok := b.tables.stringAt(addr+i*2*wordSize, maxShortString)
		if !ok || strings.ContainsFunc(s, unicode.IsControl) {
			break
		}
		table = append(table, s)
	}
	return table
}
