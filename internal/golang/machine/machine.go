// Package machine describes the instruction sets that Go programs run on, in terms that are the same for all.
//
// An instruction becomes a few steps, which tell only how whole words move between registers and memory, and
// where control goes. Any other result is unknown. Every instruction set can be decoded on every machine.
package machine

// A Reg is the number of an integer register.
type Reg uint8

const (
	// scratch is no register of any machine. It carries a value between the steps of one instruction.
	scratch Reg = 32
	// NumRegs bounds the numbers of registers.
	NumRegs = 33
	// None stands for no register.
	None Reg = 255
)

// WordSize is the size of a register, in bytes.
const WordSize = 8

// An Operand is the sum Base + Index*Scale + Offset.
type Operand struct {
	Offset      int64
	Scale       int32
	Base, Index Reg
}

func constant(n int64) Operand         { return Operand{Base: None, Index: None, Offset: n} }
func plus(r Reg, offset int64) Operand { return Operand{Base: r, Index: None, Offset: offset} }

// Constant returns the value of o, if that does not depend on a register.
func (o Operand) Constant() (n uint64, ok bool) {
	return uint64(o.Offset), o.Base == None && o.Index == None
}

// An Op is a kind of step.
type Op uint8

// The kinds of step.
const (
	Set     Op = iota // Reg becomes the operand
	Clobber           // Reg becomes unknown
	Load              // Reg becomes the word at the operand
	Store             // the word at the operand becomes Reg
	Write             // Size bytes at the operand become unknown
	Fill              // as many words at the operand as Reg says become unknown
	Atomic            // memory at the operand is read and changed at once
	Swap              // an Atomic that compares and swaps 32 bits
	Call              // of the code at the operand
	Jump              // to the operand
	Branch            // to the operand, or on to the next step
	Return
	Trap
)

// A Step is one effect of the instruction at PC.
type Step struct {
	PC uint64
	Operand
	Op   Op
	Reg  Reg
	Size uint8
}

// An Arch is an instruction set, and the way in which Go uses its registers (see cmd/compile/abi-internal.md).
type Arch struct {
	// Decode returns the steps of the code at pc. It reports false if it meets an unknown instruction.
	Decode func(code []byte, pc uint64) ([]Step, bool)

	SP Reg
	// Inputs are the registers of a call's first arguments and results, and lastly that of a closure's address.
	Inputs [NumInputs]Reg
	// StackArguments is the offset from a caller's SP of the arguments that it passes on the stack.
	StackArguments int64
	// BarrierClobbers are the only registers that a write barrier changes. Other calls change all but SP.
	BarrierClobbers []Reg
	// DuffZero and DuffCopy describe the runtime's functions of those names.
	DuffZero, DuffCopy Duff
}

// NumInputs is the length of [Arch.Inputs], and Closure the index of its last element.
const (
	NumInputs = 10
	Closure   = NumInputs - 1
)

// A Duff is an unrolled loop that writes to memory. A caller that enters it further on has it write less.
type Duff struct {
	Destination Reg
	Clobbers    []Reg
	// Each codeSize bytes of the loop write dataSize bytes.
	codeSize, dataSize uint64
}

// Size returns a bound of the bytes that d writes if it is entered at the given offset.
func (d *Duff) Size(offset uint64) int64 {
	const whole = 1024
	return int64(whole - min(offset/d.codeSize*d.dataSize, whole))
}

// Archs has the instruction sets by their GOARCH.
var Archs = map[string]*Arch{"amd64": &amd64, "arm64": &arm64}

// An emitter collects the steps of the instruction at pc.
type emitter struct {
	steps []Step
	pc    uint64
}

func (e *emitter) emit(op Op, r Reg, o Operand) {
	e.steps = append(e.steps, Step{PC: e.pc, Op: op, Reg: r, Operand: o})
}

func (e *emitter) write(at Operand, size int) {
	e.steps = append(e.steps, Step{PC: e.pc, Op: Write, Reg: None, Operand: at, Size: uint8(size)})
}

func (e *emitter) set(r Reg, to Operand) {
	if r != None {
		e.emit(Set, r, to)
	}
}

func (e *emitter) clobber(regs ...Reg) {
	for _, r := range regs {
		if r != None {
			e.emit(Clobber, r, constant(0))
		}
	}
}
