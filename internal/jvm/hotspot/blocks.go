//go:build linux

package hotspot

import (
	"hash/maphash"
	"slices"
)

// BlockSize is the unit in which the heap is hashed, to tell later whether it has changed.
const BlockSize = 512

// A Block is the address of an aligned part of the heap, divided by [BlockSize].
type Block uint64

// A Digest stands for the contents of a list of blocks.
type Digest uint32

// With returns the digest of a list that has one more block, whose own digest is given.
func (d Digest) With(block Digest) Digest {
	const odd = 0x9e3779b1
	return d*odd + block
}

func digestOf(data []byte) Digest { return Digest(maphash.Bytes(hashSeed, data[:BlockSize])) }

// KeepsReferencesCurrent reports whether the collector corrects all references to an object in the pause in which
// it moves that. Otherwise an unchanged reference may lead to an unchanged copy that is no longer in use.
func (vm *VM) KeepsReferencesCurrent() bool { return !vm.heap.movesConcurrently() }

// AppendBlocks appends the blocks that hold the objects which were read between two marks, and returns the
// digest of those. It reports false if there are more than limit.
func (r *Reader) AppendBlocks(list []Block, from, to Mark, limit int) (_ []Block, digest Digest, ok bool) {
	first := len(list)
	for _, l := range r.loads[from:to] {
		for block := Block(l.addr / BlockSize); uint64(block)*BlockSize < l.addr+uint64(l.size); block++ {
			if slices.Contains(list[first:], block) {
				continue
			}
			data, _ := r.objects.Peek(uint64(block)*BlockSize, BlockSize)
			if data == nil || len(list)-first == limit {
				return list[:first], 0, false
			}
			list, digest = append(list, block), digest.With(digestOf(data))
		}
	}
	return list, digest, true
}

// DigestBlocks reads blocks as they are now, and sets the digest of each. That is zero if it is not mapped.
func (r *Reader) DigestBlocks(blocks []Block, digests []Digest) {
	const perRead = 256 // The copy stays in the CPU's cache until it is hashed.
	clear(digests)
	for start := 0; start < len(blocks) && r.OK(); start += perRead {
		some := blocks[start:min(start+perRead, len(blocks))]
		r.batch.Reset()
		for _, block := range some {
			r.batch.Add(uint64(block)*BlockSize, BlockSize)
		}
		r.check(r.process.Read(&r.batch))
		for i := 0; i < len(some) && r.OK(); i++ {
			if data := r.batch.Piece(i); data != nil {
				digests[start+i] = digestOf(data)
			}
		}
	}
}
