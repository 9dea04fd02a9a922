//go:build linux

package hotspot

import (
	"slices"
	"sort"
	"strings"
	"unsafe"
)

const (
	maxCodeHeaps = 16
	maxInlining  = 1024
	maxMonitors  = 1024
)

// A codeRole says what kind of generated code an address is in.
type codeRole int

const (
	// stub is any code of the JVM's own that has a frame of a fixed size.
	stub codeRole = iota
	compiledMethod
	// deoptHandler stands in for the return address of a frame that has been deoptimized.
	deoptHandler
	downcallStub
	upcallStub
	// continuationEntry is the frame between a virtual thread's frames and its carrier's.
	continuationEntry
	// returnBarrier stands in for the return address of a frame whose callers are still frozen.
	returnBarrier
)

// A code is what the JVM knows of one address in the code that it has generated.
type code struct {
	pc   uint64
	role codeRole
	name string
	blob uint64
	// frameSize is in bytes.
	frameSize uint64

	// The rest is set for a compiled method.
	method    *method
	compileID uint64
	// originalPC is where a deoptimized frame keeps its return address, in bytes from its start.
	originalPC uint64
	// calls are the methods that are active here, innermost first. The JVM records them
	// only where a thread can stop, so elsewhere they are nil.
	calls []call
	// constants is the address of the references that the method has built in.
	constants uint64
	// hasFrame says that the method has set up its frame by this address.
	hasFrame bool
	// checked is the last attempt in which compileID was found to be the same.
	checked int
}

// codeAt describes pc, which is not in the interpreter. It returns nil after a fault.
func (r *Reader) codeAt(pc uint64) *code {
	recent := &r.recentCode[pc%recentSize]
	c := *recent
	if c == nil || c.pc != pc {
		c = r.codeByPC[pc]
	}
	// Freed code may have been replaced by other code. Each compilation has a number of its own.
	if c != nil && c.method != nil && c.checked != r.attempts {
		c.checked = r.attempts
		if r.uint32(c.blob+r.blobs.compileID) != c.compileID {
			r.forget()
			c = nil
		}
	}
	if c == nil {
		c = r.readCode(pc)
		if c == nil {
			return nil
		}
		r.makeRoom(len(c.name) + len(c.calls)*int(unsafe.Sizeof(call{})))
		r.codeByPC[pc] = c
	}
	*recent = c
	return c
}

func (r *Reader) readCode(pc uint64) *code {
	blob := r.findBlob(pc)
	if blob == 0 {
		r.Failf("%#x is not in generated code", pc)
	}
	c := &code{
		pc: pc, blob: blob, name: r.cString(r.word(blob + r.blobs.name)), checked: r.attempts,
		frameSize: uint64(max(r.int32(blob+r.blobs.frameSize), 0)) * wordSize,
	}
	switch {
	case c.name == compiledMethodName, c.name == nativeWrapperName:
		r.readCompiledMethod(c, pc)
	case c.name == downcallStubName:
		c.role = downcallStub
	case slices.ContainsFunc(upcallStubNames, func(name string) bool { return strings.HasPrefix(c.name, name) }):
		c.role = upcallStub
	case c.frameSize == 0 && strings.Contains(strings.ToLower(c.name), "continuation"):
		// No frame can return to any other of the stubs for continuations.
		c.role = returnBarrier
	}
	if !r.OK() {
		return nil
	}
	return c
}

// findBlob returns the start of the piece of generated code that holds pc, or zero. A heap of
// code has a byte for each segment, which says how far back to look for the start of its block.
func (r *Reader) findBlob(pc uint64) uint64 {
	const free, maxHops = 0xff, 1 << 16
	l := &r.blobs
	heaps := r.word(l.heaps)
	for i := range min(r.uint32(heaps+l.arrayLength), maxCodeHeaps) {
		heap := r.word(r.word(heaps+l.arrayData) + i*wordSize)
		space := addressRange{r.word(heap + l.heapMemory + l.spaceLow), r.word(heap + l.heapMemory + l.spaceHigh)}
		if !space.contains(pc) {
			continue
		}
		shift, segmentMap := r.uint32(heap+l.heapSegmentShift), r.word(heap+l.heapSegmentMap+l.spaceLow)
		segment := (pc - space.start) >> shift
		for range maxHops {
			back := r.uint8(segmentMap + segment)
			if back == free || back > segment {
				return 0
			}
			if back > 0 {
				segment -= back
				continue
			}
			header := space.start + segment<<shift
			if r.uint8(header+l.blockUsed) == 0 {
				return 0
			}
			return header + l.blockSize
		}
	}
	return 0
}

func (r *Reader) readCompiledMethod(c *code, pc uint64) {
	l := &r.blobs
	c.role, c.method = compiledMethod, r.methodAt(r.word(c.blob+l.method))
	c.compileID, c.originalPC = r.uint32(c.blob+l.compileID), uint64(r.int32(c.blob+l.originalPC))
	parts := l.sections(&r.memory, c.blob)
	if !r.OK() {
		return
	}
	c.constants = parts.constants
	frameComplete := int16(r.uint16(c.blob + l.frameComplete))
	c.hasFrame = frameComplete >= 0 && pc >= parts.code+uint64(frameComplete)
	switch {
	case c.method.function == continuationClass+".enterSpecial":
		c.role = continuationEntry
	case c.method.isNative:
		c.calls = []call{{method: c.method}}
		if c.method.isSynchronized {
			c.calls[0].monitors = 1
		}
	case slices.Contains(parts.deoptHandlers[:], pc):
		c.role = deoptHandler
	default:
		c.calls = r.readCalls(parts, r.findScope(parts, pc))
	}
}

// findScope returns the offset of the innermost scope at exactly pc, or zero.
func (r *Reader) findScope(parts sections, pc uint64) uint64 {
	l := &r.blobs
	entry := func(i int) uint64 { return parts.pcs + uint64(i)*l.pcSize }
	count, wanted := int(int32((parts.pcsEnd-parts.pcs)/max(l.pcSize, 1))), int(pc-parts.code)
	i, found := sort.Find(count, func(i int) int { return wanted - r.int32(entry(i)+l.pcOffset) })
	if !found {
		return 0
	}
	return r.uint32(entry(i) + l.pcScope)
}

// readCalls decodes a chain of scopes. Each has the offset of its caller's, its method's index
// in the metadata, its bytecode index, and the offsets of its locals, its operands and its monitors.
func (r *Reader) readCalls(parts sections, scope uint64) (calls []call) {
	for scope != 0 && r.OK() {
		if len(calls) == maxInlining {
			r.Failf("the scopes at %#x have no end", parts.scopes)
		}
		s := stream{&r.memory, parts.scopes + scope}
		scope = s.number()
		// Both are stored plus one. The entry of a synchronized method has the bytecode index -1.
		methodIndex, index := s.number()-1, int(s.number())-1
		variables, _, monitors := s.number(), s.number(), s.number()
		c := call{method: r.methodAt(r.word(parts.metadata + methodIndex*wordSize)), index: max(index, 0)}
		if variables != 0 {
			c.variableList = parts.scopes + variables
		}
		if monitors != 0 {
			c.monitorList = parts.scopes + monitors
			c.monitors = r.countCompiledMonitors(c.monitorList)
		}
		calls = append(calls, c)
	}
	return calls
}

// countCompiledMonitors counts a scope's monitors, without those that the compiler has done away
// with. Each is the place of its lock, the kind and place of its object, and whether it is eliminated.
func (r *Reader) countCompiledMonitors(addr uint64) (held int) {
	s := stream{&r.memory, addr}
	for range min(s.number(), maxMonitors) {
		_, _, _ = s.number(), s.number(), s.number()
		if s.byte() == 0 {
			held++
		}
	}
	return held
}
