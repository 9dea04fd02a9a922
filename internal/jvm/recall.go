//go:build linux

package jvm

// Recall: sparing a look the bins whose tasks have not changed since the last one.
//
// To follow a bin to its threads, and those to their frames, takes several reads at scattered addresses for each
// task. But what that finds depends only on the bytes that it reads, and those can be checked in address order:
//
//  1. A look leaves a memo for a bin: its head, its members, the blocks of the heap that they were read from,
//     and a digest of those blocks.
//  2. The next look begins with a sweep of all such blocks (sweep.go), which finds the memos that still hold.
//  3. Its census reads the tables of the sets as ever. A bin whose memo holds, and has the same head, gets its
//     members from there. All others are read in full.
//
// A collection spoils only the memos of what it moves, since it changes the references to that. Memos are only
// ever added. They are all dropped once many are spoiled, and after memoLifetime looks.

import (
	"math"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

const (
	// maxMemoBytes bounds the memos of a process: a quarter for tables, and the rest for bins.
	// A task takes about 70 bytes, and its name.
	maxMemoBytes = 96 << 20
	// maxTables bounds the sets that have memos, and maxKinds the distinct stacks that those keep in memory.
	maxTables, maxKinds = 256, 8192
	// minTable is the number of bins from which a set is worth memos.
	minTable = 1024
	// maxBinBlocks leaves out the bins with very deep stacks.
	maxBinBlocks = 128
	// memoLifetime is the number of looks within which every task is read in full.
	memoLifetime = 64
	// memosInPage is as many as can be added without copying much.
	memosInPage = 1024
)

// A recollection is what looks leave for later ones.
type recollection struct {
	looks int
	// earlier has the pages that the current look began with, which are all that its batches read.
	earlier []*memoPage
	// earlierKinds is the like for kinds.
	earlierKinds []memberKind
	// eras has those of the last sweep.
	eras []hotspot.Era
	// holding counts the memos that held then.
	holding int

	// tablesMu guards the two maps, but not what they lead to.
	tablesMu sync.Mutex
	// tables has the tables that this look has met, and lastTables those of the one before.
	tables, lastTables map[tableKey]tableMemo

	// The lock of the census guards all that follows.
	pages     []*memoPage
	kinds     []memberKind
	kindIndex map[memberKind]uint16
	span      blockSpan
	// bins counts the memos, and live those that this look has used or added.
	bins, live, bytes int
}

// A tableKey names the table of a set, until that grows or is moved.
type tableKey struct {
	ref    hotspot.Ref
	length int
}

// A tableMemo has for each bin one more than the number of its memo, or zero.
type tableMemo []uint32

// A memoPage has the memos of some bins, with their blocks, members and names one after another.
type memoPage struct {
	bins []binMemo
	// blocks has the lower halves of their numbers. See [blockSpan].
	blocks  []uint32
	members []memberMemo
	names   strings.Builder
}

type binMemo struct {
	// head is the lower half of the reference.
	head                               uint32
	digest                             hotspot.Digest
	firstBlock, firstMember, firstName uint32
	blocks, members                    uint8
	// era is one more than the index of the era in which the last sweep found that it holds, or zero.
	era uint8
	// isLive says that a look has used or added it since the last sweep.
	isLive bool
}

type memberMemo struct {
	id, address    uint64
	hash           int32
	kind, nameSize uint16
}

// A memberKind is what many members have in common.
type memberKind struct {
	trace *hotspot.Trace
	state string
	cause cause
}

// forNextLook returns m, which may be nil, or else an empty recollection if that is better.
func (m *recollection) forNextLook() *recollection {
	if m == nil || m.looks == memoLifetime || m.bins-m.live > max(m.live/2, memosInPage) {
		m = &recollection{kindIndex: map[memberKind]uint16{}}
	}
	m.looks++
	m.earlier, m.earlierKinds, m.holding, m.live = m.pages, m.kinds, 0, 0
	m.lastTables, m.tables = m.tables, map[tableKey]tableMemo{}
	return m
}

// hasMost reports whether most of the memos held at the sweep. m may be nil.
func (m *recollection) hasMost() bool { return m != nil && m.holding > m.bins/2 }

// tableMemoOf returns the memo of a set's table, or nil if it gets none. m may be nil.
func (m *recollection) tableMemoOf(s *set, table hotspot.Object) tableMemo {
	const entrySize = 4
	key := tableKey{table.Ref, table.Len()}
	if m == nil || s.isRegistry || key.length < minTable {
		return nil
	}
	m.tablesMu.Lock()
	defer m.tablesMu.Unlock()
	if m.tables[key] == nil && m.lastTables[key] != nil {
		m.tables[key] = m.lastTables[key]
	}
	if m.tables[key] == nil {
		size := key.length * entrySize
		for _, other := range m.tables {
			size += len(other) * entrySize
		}
		if size > maxMemoBytes/4 || len(m.tables) == maxTables {
			return nil
		}
		m.tables[key] = make(tableMemo, key.length)
	}
	return m.tables[key]
}

// find sets the memo of a bin, if it has one that holds.
func (m *recollection) find(b *bin) {
	if b.table == nil || b.table[b.index] == 0 {
		return
	}
	number := int(b.table[b.index] - 1)
	if number/memosInPage >= len(m.earlier) {
		return
	}
	page := m.earlier[number/memosInPage]
	if memo := &page.bins[number%memosInPage]; memo.era != 0 && memo.head == uint32(b.head) {
		b.page, b.memo = page, memo
	}
}

// recallBin adds the tasks of a bin that has a memo to the batch.
func (b *batch) recallBin(bin *bin) {
	bin.firstMember = len(b.members)
	names, era := bin.page.names.String()[bin.memo.firstName:], b.known.eras[bin.memo.era-1]
	for _, memo := range bin.page.members[bin.memo.firstMember:][:bin.memo.members] {
		b.members = append(b.members, member{})
		m, kind := &b.members[len(b.members)-1], &b.known.earlierKinds[memo.kind]
		m.id, m.set, m.hash = memo.id, bin.set, int(memo.hash)
		m.name, names = names[:memo.nameSize], names[memo.nameSize:]
		m.state, m.trace = kind.state, kind.trace
		m.wait.cause, m.wait.address, m.wait.era = kind.cause, memo.address, era
		m.wait.signs.stack, m.wait.signs.isCollected = kind.trace.Hash, true
	}
	bin.endMember = len(b.members)
}

// digestBin gives a bin that was the same in both reads its blocks and their digest, if it is fit for a memo.
func (b *batch) digestBin(bin *bin) {
	members := b.membersIn(bin)
	if !bin.isPlain || bin.isBroken || bin.discoveries != nil || len(members) > math.MaxUint8 {
		return
	}
	for i := range members {
		// Frames that no collection has met are about to be moved. A monitor lies outside
		// the heap, and a request's socket is found through arrays, which are not watched.
		if w := &members[i].wait; !w.signs.isCollected || w.via == java.ViaMonitor || w.via == java.ViaRequest {
			return
		}
	}
	first := len(b.blocks)
	var ok bool
	b.blocks, bin.digest, ok = b.AppendBlocks(b.blocks, bin.from, bin.to, maxBinBlocks)
	if ok {
		bin.blocks = b.blocks[first:]
	}
}

// keep takes note that a bin has been listed, and adds its memo if it has blocks. m may be nil.
func (m *recollection) keep(b *bin, members []member) {
	if b.memo != nil {
		b.memo.isLive = true
		m.live++
		return
	}
	const binSize, blockSize, memberSize = 24, 4, 24
	if b.blocks == nil || m.bytes > maxMemoBytes*3/4 || len(m.kinds)+len(members) > maxKinds || !m.span.admit(b.blocks) {
		return
	}
	page := m.openPage()
	memo := binMemo{
		head: uint32(b.head), digest: b.digest, isLive: true, blocks: uint8(len(b.blocks)), members: uint8(len(members)),
		firstBlock: uint32(len(page.blocks)), firstMember: uint32(len(page.members)), firstName: uint32(page.names.Len()),
	}
	for _, block := range b.blocks {
		page.blocks = append(page.blocks, uint32(block))
	}
	for i := range members {
		task := &members[i]
		page.names.WriteString(task.name)
		page.members = append(page.members, memberMemo{
			id: task.id, address: task.wait.address, hash: int32(task.hash),
			kind: m.kindOf(task), nameSize: uint16(len(task.name)),
		})
		m.bytes += memberSize + len(task.name)
	}
	page.bins = append(page.bins, memo)
	b.table[b.index] = uint32((len(m.pages)-1)*memosInPage + len(page.bins))
	m.bins, m.live, m.bytes = m.bins+1, m.live+1, m.bytes+binSize+blockSize*len(b.blocks)
}

// openPage returns a page of the current look that has room for a memo.
func (m *recollection) openPage() *memoPage {
	var last *memoPage
	if len(m.pages) > len(m.earlier) {
		last = m.pages[len(m.pages)-1]
	}
	if last != nil && len(last.bins) < memosInPage {
		return last
	}
	page := new(memoPage)
	if last != nil { // It will take about as much.
		roomFor := func(n int) int { return n + n/16 }
		page.bins, page.blocks = make([]binMemo, 0, memosInPage), make([]uint32, 0, roomFor(len(last.blocks)))
		page.members = make([]memberMemo, 0, roomFor(len(last.members)))
		page.names.Grow(roomFor(last.names.Len()))
	}
	m.pages = append(m.pages, page)
	return page
}

func (m *recollection) kindOf(task *member) uint16 {
	kind := memberKind{task.trace, task.state, task.wait.cause}
	if last := len(m.kinds) - 1; last >= 0 && m.kinds[last] == kind {
		return uint16(last)
	}
	i, ok := m.kindIndex[kind]
	if !ok {
		i = uint16(len(m.kinds))
		m.kinds, m.kindIndex[kind] = append(m.kinds, kind), i
	}
	return i
}
