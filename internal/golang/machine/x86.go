package machine

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	rax Reg = iota
	rcx
	rdx
	rbx
	rsp
	_
	rsi
	rdi
	r8
	r9
	r10
	r11
)

var amd64 = Arch{
	Decode:          decodeAMD64,
	SP:              rsp,
	Inputs:          [...]Reg{rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11, rdx},
	BarrierClobbers: []Reg{r11},
	DuffZero:        Duff{Destination: rdi, Clobbers: []Reg{rdi}, codeSize: 23, dataSize: 64},
	DuffCopy:        Duff{Destination: rdi, Clobbers: []Reg{rdi, rsi}, codeSize: 14, dataSize: 16},
}

func decodeAMD64(code []byte, pc uint64) ([]Step, bool) {
	d := x86Decoder{steps: make([]Step, 0, len(code)/4), pc: pc}
	for len(code) > 0 {
		inst, err := x86asm.Decode(code, 64)
		if err != nil || inst.Op == 0 {
			return nil, false
		}
		d.inst = inst
		if !d.control() && !d.wordArithmetic() && !d.implicitOperands() {
			d.other()
		}
		code, d.pc = code[d.inst.Len:], d.next()
	}
	return d.steps, true
}

// An x86Decoder turns one instruction into steps. Each of its methods reports whether it knew the instruction.
type x86Decoder struct {
	emitter
	inst x86asm.Inst
}

func (d *x86Decoder) next() uint64 { return d.pc + uint64(d.inst.Len) }

// x86Register returns the integer register that arg is a part of, or None, and the size of that part.
func x86Register(arg x86asm.Arg) (r Reg, size int) {
	switch n, _ := arg.(x86asm.Reg); {
	case x86asm.RAX <= n && n <= x86asm.R15:
		return Reg(n - x86asm.RAX), 8
	case x86asm.EAX <= n && n <= x86asm.R15L:
		return Reg(n - x86asm.EAX), 4
	case x86asm.AX <= n && n <= x86asm.R15W:
		return Reg(n - x86asm.AX), 2
	case x86asm.AL <= n && n <= x86asm.BH:
		return Reg(n-x86asm.AL) % 4, 1
	case x86asm.SPB <= n && n <= x86asm.R15B:
		return Reg(n-x86asm.SPB) + rsp, 1
	default:
		return None, 0
	}
}

func (d *x86Decoder) address(m x86asm.Mem) Operand {
	offset := int64(int32(m.Disp))
	switch {
	case m.Segment == x86asm.FS || m.Segment == x86asm.GS:
		d.clobber(scratch)
		return plus(scratch, 0)
	case m.Base == x86asm.RIP:
		return constant(int64(d.next()) + offset)
	}
	base, _ := x86Register(m.Base)
	index, _ := x86Register(m.Index)
	return Operand{Base: base, Index: index, Scale: int32(m.Scale), Offset: offset}
}

// word returns the value of an argument of 64 bits.
func (d *x86Decoder) word(arg x86asm.Arg) Operand {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return constant(int64(arg))
	case x86asm.Rel:
		return constant(int64(d.next()) + int64(arg))
	case x86asm.Mem:
		d.emit(Load, scratch, d.address(arg))
		return plus(scratch, 0)
	}
	r, _ := x86Register(arg)
	if r == None {
		r = scratch
		d.clobber(r)
	}
	return plus(r, 0)
}

func (d *x86Decoder) control() bool {
	target := d.inst.Args[0]
	switch d.inst.Op {
	case x86asm.CALL:
		d.emit(Call, None, d.word(target))
	case x86asm.JMP:
		d.emit(Jump, None, d.word(target))
	case x86asm.RET:
		d.emit(Return, None, constant(0))
	case x86asm.INT, x86asm.UD1, x86asm.UD2, x86asm.HLT:
		d.emit(Trap, None, constant(0))
	default:
		if _, isRelative := target.(x86asm.Rel); !isRelative {
			return false
		}
		d.emit(Branch, None, d.word(target))
	}
	return true
}

// wordArithmetic covers what the compiler does to pointers.
func (d *x86Decoder) wordArithmetic() bool {
	op, source := d.inst.Op, d.inst.Args[1]
	dst, size := x86Register(d.inst.Args[0])
	src, _ := x86Register(source)
	imm, isImmediate := source.(x86asm.Imm)
	from, fromMemory := source.(x86asm.Mem)
	to, toMemory := d.inst.Args[0].(x86asm.Mem)
	switch {
	case op == x86asm.MOV && toMemory && d.inst.MemBytes == WordSize && src != None:
		d.emit(Store, src, d.address(to))
	case op == x86asm.MOV && size == 4 && isImmediate:
		d.set(dst, constant(int64(uint32(imm))))
	case size != WordSize:
		return false
	case op == x86asm.MOV && fromMemory:
		d.emit(Load, dst, d.address(from))
	case op == x86asm.MOV:
		d.set(dst, d.word(source))
	case op == x86asm.LEA:
		d.set(dst, d.address(from))
	case op == x86asm.ADD && isImmediate:
		d.set(dst, plus(dst, int64(imm)))
	case op == x86asm.SUB && isImmediate:
		d.set(dst, plus(dst, -int64(imm)))
	case op == x86asm.ADD:
		d.set(dst, Operand{Base: dst, Index: d.word(source).Base, Scale: 1})
	case op == x86asm.SHL && isImmediate && 0 <= imm && imm < 31:
		d.set(dst, Operand{Base: None, Index: dst, Scale: 1 << imm})
	case op == x86asm.XCHG && src != None:
		d.set(scratch, plus(dst, 0))
		d.set(dst, plus(src, 0))
		d.set(src, plus(scratch, 0))
	default:
		return false
	}
	return true
}

// implicitOperands covers the instructions that do not change just their first argument.
func (d *x86Decoder) implicitOperands() bool {
	first, _ := x86Register(d.inst.Args[0])
	switch d.inst.Op {
	case x86asm.NOP, x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PREFETCHT0, x86asm.PREFETCHNTA:
	case x86asm.PUSH, x86asm.PUSHFQ:
		d.set(rsp, plus(rsp, -WordSize))
		d.write(plus(rsp, 0), WordSize)
	case x86asm.POP, x86asm.POPFQ:
		d.set(rsp, plus(rsp, WordSize))
		d.clobber(first)
	case x86asm.IMUL:
		if d.inst.Args[1] != nil {
			return false
		}
		d.clobber(rax, rdx)
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.RDTSC:
		d.clobber(rax, rdx)
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		d.clobber(rdx)
	case x86asm.CBW, x86asm.CWDE, x86asm.CDQE:
		d.clobber(rax)
	case x86asm.SYSCALL, x86asm.CPUID, x86asm.RDTSCP, x86asm.XGETBV:
		d.clobber(rax, rbx, rcx, rdx, r11)
	case x86asm.STOSB, x86asm.STOSD, x86asm.STOSQ, x86asm.MOVSB, x86asm.MOVSD, x86asm.MOVSQ:
		d.emit(Fill, rcx, plus(rdi, 0))
		d.clobber(rdi, rsi, rcx)
	default:
		return false
	}
	return true
}

func (d *x86Decoder) other() {
	op := d.inst.Op
	if m, ok := d.inst.Args[0].(x86asm.Mem); ok {
		at := d.address(m)
		if op == x86asm.CMPXCHG && d.inst.MemBytes == 4 {
			d.emit(Swap, None, at)
		} else if slices.Contains([]x86asm.Op{x86asm.CMPXCHG, x86asm.XADD, x86asm.XCHG}, op) {
			d.emit(Atomic, None, at)
		}
		d.write(at, max(d.inst.MemBytes, 1))
	}
	first, _ := x86Register(d.inst.Args[0])
	second, _ := x86Register(d.inst.Args[1])
	d.clobber(first)
	switch op {
	case x86asm.XADD, x86asm.XCHG:
		d.clobber(second)
	case x86asm.CMPXCHG:
		d.clobber(rax)
	}
}
