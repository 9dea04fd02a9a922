//go:build linux

package hotspot

import (
	"unsafe"

	"github.com/vtdiag/vtdiag/events"
)

const (
	continuationClass = "jdk.internal.vm.Continuation"
	// These are the files of frames that have none, in Java's own words.
	nativeFile  = "Native Method"
	unknownFile = "Unknown Source"
)

// A method is one version of a Java method.
type method struct {
	class *Class
	// function is such as "java.lang.Thread.run".
	function, file                     string
	isNative, isSynchronized, isHidden bool
	bytecode                           addressRange
	// variables counts the words of its arguments and local variables.
	variables uint64
	// lines has the line of each stretch of bytecode, in no particular order.
	lines []lineStart
}

type lineStart struct{ index, line int }

// methodAt returns the method at addr, or nil after a fault.
func (r *Reader) methodAt(addr uint64) *method {
	const accessSynchronized, accessNative = 0x20, 0x100
	if m := r.methodByAddr[addr]; m != nil {
		return m
	}
	l := &r.methods
	constant := r.word(addr + l.constMethod)
	pool, flags := r.word(constant+l.pool), r.uint32(constant+l.flags)
	class, access := r.classAt(r.word(pool+r.classes.poolHolder)), r.uint16(addr+l.accessFlags)
	if !r.OK() {
		return nil
	}
	m := &method{
		class:          class,
		function:       class.Name + "." + r.poolSymbol(pool, r.uint16(constant+l.name)),
		file:           unknownFile,
		variables:      r.uint16(constant + r.variables.count),
		isNative:       access&accessNative != 0,
		isSynchronized: access&accessSynchronized != 0,
		isHidden:       flags&hiddenMethodFlag != 0,
		bytecode:       addressRange{constant + l.size, constant + l.size + r.uint16(constant+l.codeSize)},
	}
	if m.isNative {
		m.file = nativeFile
	} else if index := r.uint16(pool + r.classes.poolSourceFile); index != 0 {
		m.file = r.poolSymbol(pool, index)
	}
	if flags&l.hasLines != 0 {
		m.lines = r.readLines(m.bytecode.end)
	}
	if !r.OK() {
		return nil
	}
	r.makeRoom(len(m.function) + len(m.file) + len(m.lines)*int(unsafe.Sizeof(lineStart{})))
	r.methodByAddr[addr] = m
	return m
}

// readLines decodes the table that follows a method's bytecode. Each byte has the step
// in the index and in the line, unless it is an escape, which two numbers follow.
func (r *Reader) readLines(addr uint64) (lines []lineStart) {
	const end, escape, lineBits, maxLines = 0, 0xff, 3, 1 << 16
	s := stream{&r.memory, addr}
	var at lineStart
	for b := s.byte(); b != end && len(lines) < maxLines; b = s.byte() {
		if b == escape {
			at.index += s.signed()
			at.line += s.signed()
		} else {
			at.index += int(b >> lineBits)
			at.line += int(b & (1<<lineBits - 1))
		}
		lines = append(lines, at)
	}
	return lines
}

// lineAt returns the line of the bytecode at index, or zero. It picks as the JVM does.
func (m *method) lineAt(index int) int {
	var best lineStart
	for _, start := range m.lines {
		if start.index == index {
			return start.line
		}
		if start.index < index && start.index >= best.index {
			best = start
		}
	}
	return best.line
}

// A call is one activation of a method. A compiled frame has one for each inlined method too.
type call struct {
	method *method
	// index is the place in the bytecode, or unknownIndex.
	index    int
	monitors int
	// These are the addresses of the lists in a compiled call's scope, or zero.
	variableList, monitorList uint64
}

const unknownIndex = -1

func (r *Reader) frameOf(c call) events.Frame {
	m := c.method
	return events.Frame{
		Function: m.function, File: m.file, Line: m.lineAt(c.index), Kind: r.kindOf(m.class), Monitors: c.monitors,
	}
}
