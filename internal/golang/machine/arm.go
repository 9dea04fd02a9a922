package machine

// Instructions of arm64 are decoded here by their bit fields, in the classes of the Arm manual's chapter
// "A64 Instruction Set Encoding". Package arm64asm knows none of the atomics of Armv8.1, and hides most operands.

import (
	"encoding/binary"
	"sync"

	"golang.org/x/arch/arm64/arm64asm"
)

const armSP Reg = 31

const armInstSize = 4

var arm64 = Arch{
	Decode:          decodeARM64,
	SP:              armSP,
	Inputs:          [...]Reg{0, 1, 2, 3, 4, 5, 6, 7, 8, 26},
	StackArguments:  WordSize,
	BarrierClobbers: []Reg{16, 17, 25, 27, 30},
	DuffZero:        Duff{Destination: 20, Clobbers: []Reg{16, 17, 20, 30}, codeSize: 4, dataSize: 16},
	DuffCopy:        Duff{Destination: 21, Clobbers: []Reg{16, 17, 20, 21, 26, 27, 30}, codeSize: 8, dataSize: 16},
}

func decodeARM64(code []byte, pc uint64) ([]Step, bool) {
	d := armDecoder{steps: make([]Step, 0, len(code)/armInstSize), pc: pc}
	for ; len(code) >= armInstSize; code, d.pc = code[armInstSize:], d.pc+armInstSize {
		d.inst = binary.LittleEndian.Uint32(code)
		switch {
		case d.bits(28, 26) == 0b100:
			d.immediateArithmetic()
		case d.bits(28, 26) == 0b101:
			d.control()
		case d.bit(27) && !d.bit(25):
			d.memory()
		case d.bits(27, 25) == 0b101:
			d.registerArithmetic()
		case d.bits(27, 25) == 0b111:
			d.vector()
		case d.inst == 0:
			d.emit(Trap, None, constant(0))
		}
	}
	return d.steps, true
}

// An armDecoder turns one instruction into steps.
type armDecoder struct {
	emitter
	inst uint32
}

func (d *armDecoder) bit(n int) bool        { return d.inst>>n&1 != 0 }
func (d *armDecoder) bits(hi, lo int) int64 { return int64(d.inst << (31 - hi) >> (31 - hi + lo)) }
func (d *armDecoder) signed(hi, lo int) int64 {
	return int64(int32(d.inst) << (31 - hi) >> (31 - hi + lo))
}

// regOrSP returns the register whose number starts at bit lo, where 31 means the stack pointer.
func (d *armDecoder) regOrSP(lo int) Reg { return Reg(d.bits(lo+4, lo)) }

// reg returns the register whose number starts at bit lo, where 31 means zero.
func (d *armDecoder) reg(lo int) Reg {
	if r := d.regOrSP(lo); r != armSP {
		return r
	}
	return None
}

// sign is -1 for a subtraction, and 1 for an addition.
func (d *armDecoder) sign() int64 { return 1 - 2*d.bits(30, 30) }

func (d *armDecoder) immediateArithmetic() {
	switch {
	case d.bits(28, 24) == 0b10000: // ADR and ADRP
		base, offset := int64(d.pc), d.signed(23, 5)<<2|d.bits(30, 29)
		if d.bit(31) {
			base, offset = base&^0xfff, offset<<12
		}
		d.set(d.reg(0), constant(base+offset))
	case d.inst&0xbf800000 == 0x91000000: // ADD and SUB of 64 bits
		d.set(d.regOrSP(0), plus(d.regOrSP(5), d.sign()*d.bits(21, 10)<<(12*d.bits(22, 22))))
	case d.inst&0x7f800000 == 0x52800000: // MOVZ
		d.set(d.reg(0), constant(d.bits(20, 5)<<(16*d.bits(22, 21))))
	case d.inst&0xff8003e0 == 0xb20003e0: // ORR of zero and a mask
		d.mask()
	case d.inst&0xffc00000 == 0xd3400000 && d.bits(15, 10)+1 == d.bits(21, 16) && d.bits(21, 16) > 33: // LSL
		d.set(d.reg(0), Operand{Base: None, Index: d.reg(5), Scale: 1 << (64 - d.bits(21, 16))})
	default:
		d.clobber(d.reg(0))
	}
}

// decoding lets one goroutine at a time into [arm64asm.Decode], which writes to a global table.
var decoding sync.Mutex

func (d *armDecoder) mask() {
	decoding.Lock()
	inst, _ := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, d.inst))
	decoding.Unlock()
	for _, arg := range inst.Args {
		if mask, ok := arg.(arm64asm.Imm64); ok {
			d.set(d.regOrSP(0), constant(int64(mask.Imm)))
			return
		}
	}
	d.clobber(d.regOrSP(0))
}

func (d *armDecoder) registerArithmetic() {
	switch {
	case d.inst&0xffe0ffe0 == 0xaa0003e0: // MOV
		d.set(d.reg(0), plus(d.reg(16), 0))
	case d.inst&0xbfe00000 == 0x8b000000 && d.bits(15, 10) < 31: // ADD and SUB of a register shifted left
		d.set(d.reg(0), Operand{Base: d.reg(5), Index: d.reg(16), Scale: int32(d.sign() << d.bits(15, 10))})
	case d.inst&0xbfe06000 == 0x8b206000: // the same, where the stack pointer may take part
		d.set(d.regOrSP(0), Operand{Base: d.regOrSP(5), Index: d.reg(16), Scale: int32(d.sign() << d.bits(12, 10))})
	case d.bits(28, 21) != 0b11010010: // all but conditional comparisons
		d.clobber(d.reg(0))
	}
}

// vector covers the two classes that can move a result to an integer register.
func (d *armDecoder) vector() {
	isConversion := d.inst&0x5f20fc00 == 0x1e200000 && d.bits(18, 17) != 0b01 && d.bits(18, 16) != 0b111
	isMove := d.inst&0xbfe0ec00 == 0x0e002c00
	if isConversion || isMove {
		d.clobber(d.reg(0))
	}
}

func (d *armDecoder) control() {
	relative := func(hi, lo int) Operand { return constant(int64(d.pc) + d.signed(hi, lo)*armInstSize) }
	switch {
	case d.bits(31, 26) == 0b000101: // B
		d.emit(Jump, None, relative(25, 0))
	case d.bits(31, 26) == 0b100101: // BL
		d.emit(Call, None, relative(25, 0))
	case d.bits(31, 24) == 0b01010100, d.bits(30, 25) == 0b011010: // B.cond, CBZ and CBNZ
		d.emit(Branch, None, relative(23, 5))
	case d.bits(30, 25) == 0b011011: // TBZ and TBNZ
		d.emit(Branch, None, relative(18, 5))
	case d.inst&0xfffffc1f == 0xd61f0000: // BR
		d.emit(Jump, None, plus(d.reg(5), 0))
	case d.inst&0xfffffc1f == 0xd63f0000: // BLR
		d.emit(Call, None, plus(d.reg(5), 0))
	case d.inst&0xfffffc1f == 0xd65f0000: // RET
		d.emit(Return, None, constant(0))
	case d.inst&0xffe0001f == 0xd4000001: // SVC
		d.clobber(0, 1)
	case d.bits(31, 24) == 0b11010100: // BRK
		d.emit(Trap, None, constant(0))
	case d.inst&0xfff00000 == 0xd5300000: // MRS
		d.clobber(d.reg(0))
	}
}

func (d *armDecoder) memory() {
	base, isVector := d.regOrSP(5), d.bit(26)
	switch class := d.bits(29, 28); {
	case class == 0b11:
		d.single(base)
	case class == 0b10:
		d.pair(base)
	case class == 0b01 && !isVector: // a load of a literal
		d.clobber(d.reg(0))
	case class == 0b00 && !isVector:
		d.exclusive(plus(base, 0))
	case class == 0b00: // up to four vectors
		if !d.bit(22) {
			d.write(plus(base, 0), 64)
		}
		if d.bit(23) {
			d.clobber(base)
		}
	}
}

// transfer moves size bytes between memory and the register whose number starts at bit lo.
func (d *armDecoder) transfer(lo int, at Operand, size int, isLoad bool) {
	r := d.reg(lo)
	if d.bit(26) {
		r = None // a vector register
	}
	isWord := r != None && size == WordSize
	switch {
	case isLoad && isWord:
		d.emit(Load, r, at)
	case isLoad:
		d.clobber(r)
	case isWord:
		d.emit(Store, r, at)
	default:
		d.write(at, size)
	}
}

// indexed returns the address for a mode that may add the offset to the base for good, before or after the access.
// The address is in the scratch register, so that the access may change the base.
func (d *armDecoder) indexed(base Reg, offset, mode int64) Operand {
	const after, before = 0b01, 0b11
	d.set(scratch, plus(base, 0))
	if mode == after || mode == before {
		d.set(base, plus(base, offset))
	}
	if mode == after {
		offset = 0
	}
	return plus(scratch, offset)
}

func (d *armDecoder) single(base Reg) {
	size, isLoad := 1<<d.bits(31, 30), d.bits(23, 22) != 0
	switch {
	case d.bit(26) && d.bit(23):
		size, isLoad = 16, d.bit(22)
	case size == WordSize && d.bits(23, 22) == 0b10 && (d.bit(24) || d.bits(11, 10) != 0):
		return // a prefetch
	}
	switch {
	case d.bit(24):
		d.transfer(0, plus(base, d.bits(21, 10)*int64(size)), size, isLoad)
	case !d.bit(21):
		d.transfer(0, d.indexed(base, d.signed(20, 12), d.bits(11, 10)), size, isLoad)
	case d.bits(11, 10) == 0b10:
		at := Operand{Base: base, Index: d.reg(16), Scale: 1}
		if d.bit(12) {
			at.Scale = int32(size)
		}
		d.transfer(0, at, size, isLoad)
	default: // LDADD and its like
		d.emit(Atomic, None, plus(base, 0))
		d.write(plus(base, 0), size)
		d.clobber(d.reg(0))
	}
}

func (d *armDecoder) pair(base Reg) {
	size := 4 << d.bits(31, 31)
	if d.bit(26) {
		size = 4 << d.bits(31, 30)
	}
	at := d.indexed(base, d.signed(21, 15)*int64(size), d.bits(24, 23))
	d.transfer(0, at, size, d.bit(22))
	at.Offset += int64(size)
	d.transfer(10, at, size, d.bit(22))
}

func (d *armDecoder) exclusive(at Operand) {
	size, isOrdered, isLoad := 1<<d.bits(31, 30), d.bit(23), d.bit(22)
	isSwap := isOrdered && d.bit(21)
	if !isSwap && (isOrdered || isLoad) {
		d.transfer(0, at, size, isLoad)
		return
	}
	if isSwap && size == 4 {
		d.emit(Swap, None, at)
	} else {
		d.emit(Atomic, None, at)
	}
	d.write(at, size)
	d.clobber(d.reg(16))
}
