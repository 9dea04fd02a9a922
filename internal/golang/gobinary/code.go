package gobinary

import "slices"

// landmarks are the runtime functions whose code leads to types and globals.
// Every Go program links them. A profile-guided build inlines large functions too, but only
// at hot calls, so each of these is one that the runtime calls at start-up, or otherwise seldom.
var landmarks = []string{
	"runtime.allgadd",
	"runtime.deferreturn",
	"runtime.goroutineheader",
	"runtime.makechan",
	"runtime.malg",
	"runtime.mcommoninit",
	"runtime.modulesinit",
	"runtime.procresize",
	"runtime.schedinit",
}

// waitReasonString is a function of its own only where inlining is off.
const waitReasonString = "runtime.waitReason.String"

// optionalLandmarks may be inlined away. Where they exist, they come before the last of the landmarks.
var optionalLandmarks = []string{"runtime.checkmcount", "runtime.gfpurge", "runtime.mReserveID", waitReasonString}

// maxLandmarkSize bounds the code that is read of one function.
const maxLandmarkSize = 64 << 10

// runtimeCode holds the landmarks of one program.
type runtimeCode struct {
	funcs map[string]function
	// decoded keeps the result of operands, since disassembly is slow.
	decoded map[string][]uint64
}

// runtimeCode finds the landmarks. The linker puts the runtime first, so the
// search stops early however large the program is.
func (m *module) runtimeCode() runtimeCode {
	code := runtimeCode{funcs: map[string]function{}, decoded: map[string][]uint64{}}
	for i, missing := 0, len(landmarks); i < m.count && missing > 0; i++ {
		f := m.function(i)
		if f.end < f.entry || f.end == m.text {
			break // corrupt
		}
		name := m.name(f.nameOffset)
		if _, seen := code.funcs[name]; seen {
			continue // an ABI wrapper has the name of its function
		}
		if slices.Contains(landmarks, name) {
			code.funcs[name] = f
			missing--
		} else if slices.Contains(optionalLandmarks, name) {
			code.funcs[name] = f
		}
	}
	return code
}

// operands returns, in order of address, the data that a landmark refers to.
func (c runtimeCode) operands(name string) []uint64 {
	f, ok := c.funcs[name]
	if addrs := c.decoded[name]; addrs != nil || !ok {
		return addrs
	}
	addrs := dataReferences(f.module.mem.read(f.entry, int(min(f.end-f.entry, maxLandmarkSize))), f.entry)
	slices.Sort(addrs)
	c.decoded[name] = slices.Compact(addrs)
	return c.decoded[name]
}
