package gobinary

const (
	instructionAlignment = 4
	hasLinkRegister      = true
)

// dataReferences returns the addresses of the globals that code, loaded at pc,
// refers to. Go does that with two instructions in a row: ADRP for the page, and
// an addition, load or store for the rest.
func dataReferences(code []byte, pc uint64) []uint64 {
	var addrs []uint64
	for ; len(code) >= 2*instructionAlignment; code, pc = code[instructionAlignment:], pc+instructionAlignment {
		first, second := order.Uint32(code), order.Uint32(code[instructionAlignment:])
		isADRP, sameRegister := first&0x9f000000 == 0x90000000, first&31 == second>>5&31
		if !isADRP || !sameRegister {
			continue
		}
		pages := int32(first>>5<<2|first>>29&3) << 11 >> 11 // 21 bits, with a sign
		page, offset := pc&^0xfff+uint64(pages)<<12, uint64(second>>10&0xfff)
		switch {
		case second&0xffc00000 == 0x91000000: // ADD
			addrs = append(addrs, page+offset)
		case second&0x3f000000 == 0x39000000: // LDR or STR of an integer, whose size scales the offset
			addrs = append(addrs, page+offset<<(second>>30))
		}
	}
	return addrs
}
