//go:build linux

package jvm

import (
	"context"
	"math"
	"math/bits"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A sweep finds the memos that still hold (recall.go):
//
//  1. Set a bit for each block of each live memo.
//  2. Read those blocks in the order of their addresses, and list their digests. Each attempt reads some stripes.
//  3. Sum up each memo's blocks from that list. They must all be of one era, since a memo has addresses.

const (
	stripeBlocks = 64
	// maxSpan is the number of blocks in 64 GB. It bounds the stripes to 32 MB.
	maxSpan = 64 << 30 / hotspot.BlockSize
	// blocksInAttempt takes well under a millisecond.
	blocksInAttempt = 2048
)

// A blockSpan is the blocks from start up to end. The lower half of its number tells each from the others.
type blockSpan struct{ start, end hotspot.Block }

// admit widens the span to hold blocks, and reports whether it can.
func (s *blockSpan) admit(blocks []hotspot.Block) bool {
	wider := *s
	if wider.end == 0 {
		wider.start = blocks[0]
	}
	for _, block := range blocks {
		wider = blockSpan{min(wider.start, block), max(wider.end, block+1)}
	}
	if wider.end-wider.start > maxSpan {
		return false
	}
	*s = wider
	return true
}

// indexOf returns the place in the span of the block whose number has the given lower half.
func (s blockSpan) indexOf(lower uint32) uint32 { return lower - uint32(s.start) }

// A stripe is some consecutive blocks of a span.
type stripe struct {
	// wanted has a bit for each, and first is the place of the first that is wanted in the list of digests.
	wanted uint64
	first  uint32
	// era is as in [binMemo].
	era uint8
}

// sweep sets the era of each memo.
func (m *recollection) sweep(ctx context.Context, r *reader) error {
	stripes := m.wantedStripes()
	digests, err := m.readStripes(ctx, r, stripes)
	if err != nil {
		return err
	}
	for _, page := range m.earlier {
		for i := range page.bins {
			memo := &page.bins[i]
			memo.era = 0
			if memo.isLive {
				memo.era, memo.isLive = m.eraIfUnchanged(memo, page.blocksOf(memo), stripes, digests), false
			}
			if memo.era != 0 {
				m.holding++
			}
		}
	}
	return nil
}

func (p *memoPage) blocksOf(memo *binMemo) []uint32 { return p.blocks[memo.firstBlock:][:memo.blocks] }

func (m *recollection) wantedStripes() []stripe {
	stripes := make([]stripe, (m.span.end-m.span.start+stripeBlocks-1)/stripeBlocks)
	for _, page := range m.earlier {
		for i := range page.bins {
			if !page.bins[i].isLive {
				continue
			}
			for _, block := range page.blocksOf(&page.bins[i]) {
				index := m.span.indexOf(block)
				stripes[index/stripeBlocks].wanted |= 1 << (index % stripeBlocks)
			}
		}
	}
	return stripes
}

// readStripes returns the digests of the wanted blocks, and completes the stripes.
func (m *recollection) readStripes(ctx context.Context, r *reader, stripes []stripe) ([]hotspot.Digest, error) {
	count := 0
	for i := range stripes {
		stripes[i].first = uint32(count)
		count += bits.OnesCount64(stripes[i].wanted)
	}
	digests := make([]hotspot.Digest, count)
	m.eras = m.eras[:0]
	var blocks []hotspot.Block
	for start, end := 0, 0; start < len(stripes) && len(m.eras) < math.MaxUint8; start = end {
		for blocks = blocks[:0]; end < len(stripes) && len(blocks) < blocksInAttempt; end++ {
			for rest := stripes[end].wanted; rest != 0; rest &= rest - 1 {
				blocks = append(blocks, m.span.start+hotspot.Block(end*stripeBlocks+bits.TrailingZeros64(rest)))
			}
		}
		err := r.steadily(ctx, func() { r.DigestBlocks(blocks, digests[stripes[start].first:][:len(blocks)]) })
		if err != nil {
			return nil, err
		}
		if len(m.eras) == 0 || m.eras[len(m.eras)-1] != r.Era() {
			m.eras = append(m.eras, r.Era())
		}
		for i := start; i < end; i++ {
			stripes[i].era = uint8(len(m.eras))
		}
	}
	return digests, nil
}

// eraIfUnchanged returns the era in which a memo's blocks were read, or zero unless there is one and they are the same.
func (m *recollection) eraIfUnchanged(
	memo *binMemo, blocks []uint32, stripes []stripe, digests []hotspot.Digest,
) uint8 {
	var sum hotspot.Digest
	era := stripes[m.span.indexOf(blocks[0])/stripeBlocks].era
	for _, block := range blocks {
		index := m.span.indexOf(block)
		s := &stripes[index/stripeBlocks]
		if s.era != era {
			return 0
		}
		before := bits.OnesCount64(s.wanted & (1<<(index%stripeBlocks) - 1))
		sum = sum.With(digests[int(s.first)+before])
	}
	if sum != memo.digest {
		return 0
	}
	return era
}
