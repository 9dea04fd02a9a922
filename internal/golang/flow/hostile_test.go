package flow

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/internal/golang/machine"
)

const textStart = 0x400000

// A text is a Program whose functions all have one size. The first few have the names of those with a role.
type text struct {
	code []byte
	size uint64
}

func (t text) FuncAt(pc uint64) (Func, bool) {
	names := []string{
		"main.f", "sync.(*Mutex).lockSlow", "sync.(*Mutex).unlockSlow", "sync.(*Mutex).Lock", "sync.(*Cond).Wait",
		"runtime.deferprocStack", "runtime.deferreturn", "runtime.duffzero",
	}
	i := (pc - textStart) / t.size
	entry := textStart + i*t.size
	f := Func{Name: names[i%uint64(len(names))], Entry: entry, End: entry + t.size}
	return f, pc-textStart < uint64(len(t.code))
}

func (t text) Read(addr uint64, n int) []byte {
	if offset := addr - textStart; offset < uint64(len(t.code)) && int(offset)+n <= len(t.code) {
		return t.code[offset : int(offset)+n]
	}
	return nil
}

// instructions returns a generator of those that steer the analysis, with random operands, and of noise.
func instructions(arch string) *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		distance, noise := uint32(rapid.Int32Range(-256, 256).Draw(t, "distance")), rapid.Uint32().Draw(t, "noise")
		if arch == "arm64" {
			return order.AppendUint32(nil, rapid.SampledFrom([]uint32{
				0x94000000 | distance&0x3ffffff, 0x14000000 | distance>>4&0x3ffffff, // BL and B
				0x54000000 | distance>>4&0x7ffff<<5, 0xd65f03c0, 0xd63f0000, // B.EQ, RET and BLR
				0xf90003e0 | noise&0x1c03, 0xf94003e0 | noise&0x1c03, 0xf9400000, noise, // STR and LDR
			}).Draw(t, "instruction"))
		}
		return rapid.SampledFrom([][]byte{
			order.AppendUint32([]byte{0xe8}, distance), {0xeb, byte(distance)}, // CALL and JMP
			{0x74, byte(distance)}, {0xc3}, {0xff, 0xd0}, // JE, RET and CALL
			{0x48, 0x89, 0x44, 0x24, byte(noise)}, {0x48, 0x8b, 0x44, 0x24, byte(noise)}, {0x48, 0x8b, 0x00}, // MOV
			order.AppendUint32([]byte{0x48}, noise),
		}).Draw(t, "instruction")
	})
}

func TestRandomCodeGivesOnlyHoldsWithASiteInTheirFrame(t *testing.T) {
	for name, arch := range machine.Archs {
		rapid.Check(t, func(t *rapid.T) {
			program := text{size: 64}
			for range 8 {
				code := bytes.Join(rapid.SliceOfN(instructions(name), 8, 16).Draw(t, "function"), nil)
				program.code = append(program.code, append(code, bytes.Repeat([]byte{0xc3}, 64)...)[:64]...)
			}
			s := &Stack{SP: 1 << 40, Data: bytes.Repeat(order.AppendUint64(nil, textStart), 64), Parked: true}
			for i, offset := range rapid.SliceOfN(rapid.Uint64Range(0, 520), 1, 6).Draw(t, "frames") {
				s.Frames = append(s.Frames, Frame{PC: textStart + offset, Exact: i%2 == 0, EntrySP: s.SP + 64*uint64(i)})
			}
			a := NewAnalyzer(program, arch)
			a.MayHold(s, a.Mentions(s), func(Lock) bool { return false })
			for _, hold := range a.Holds(s) {
				if !a.functionAt(s.Frames[hold.Frame].PC).contains(hold.Site) {
					t.Fatalf("the site of %+v is outside its frame's function", hold)
				}
			}
		})
	}
}

func TestEndlessCodeExhaustsTheAnalyzer(t *testing.T) {
	// Each function stores to a slot, and then calls one that it has not called before, a thousand times.
	const size, functions = 16 << 10, 2048
	program := text{size: size}
	for len(program.code) < size*functions {
		next := uint32(len(program.code)/16%(functions/8)*8*size - len(program.code) - 16)
		program.code = append(program.code, 0x90, 0x90, 0x90, 0x48, 0x89, 0x84, 0x24)
		program.code = order.AppendUint32(program.code, uint32(len(program.code)%size/16*8))
		program.code = order.AppendUint32(append(program.code, 0xe8), next)
	}
	a := NewAnalyzer(program, machine.Archs["amd64"])
	a.Holds(&Stack{Frames: []Frame{{PC: textStart + size - 1}}})
	if !a.Exhausted() || a.Renew() || a.kept > 2*maxKept {
		t.Errorf("it went on to %d units of work, and keeps %d", a.work, a.kept)
	}
}
