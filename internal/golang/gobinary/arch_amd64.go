package gobinary

import "golang.org/x/arch/x86/x86asm"

// instructionAlignment is the unit of the lengths in a pc-value table.
const instructionAlignment = 1

// hasLinkRegister says that a call leaves its return address in a register, not on the stack.
const hasLinkRegister = false

// dataReferences returns the addresses that code, loaded at pc, takes relative
// to the instruction pointer. That is how Go refers to globals, PIE or not.
func dataReferences(code []byte, pc uint64) []uint64 {
	var addrs []uint64
	for len(code) > 0 {
		inst, err := x86asm.Decode(code, 64)
		if err != nil {
			inst = x86asm.Inst{Len: 1}
		}
		code, pc = code[inst.Len:], pc+uint64(inst.Len)
		for _, arg := range inst.Args {
			if mem, ok := arg.(x86asm.Mem); ok && mem.Base == x86asm.RIP {
				addrs = append(addrs, pc+uint64(int32(mem.Disp)))
			}
		}
	}
	return addrs
}
