package flow

// A value is a symbol plus an offset. With the zero symbol it is a constant.
type value struct {
	symbol symbol
	offset int64
}

func (v value) plus(n int64) value { return value{v.symbol, v.offset + n} }

// A symbol stands for a word that is not known until the function runs. Within one function, equal symbols are
// equal words. The one exception is a load, which is named by its address and so may be of two different times.
type symbol struct {
	kind symbolKind
	// which and at tell the symbols of one kind apart.
	which uint16
	at    uint32
}

type symbolKind uint8

const (
	constant symbolKind = iota
	// entrySP is the stack pointer at the function's first instruction.
	entrySP
	// argument is the input which, at the function's first instruction.
	argument
	// result is the input which, after the call in step at.
	result
	// unknown is what step at left in register which.
	unknown
	// merged is a word that differs by path. It is in the place which, where the edge at joins the others.
	merged
	// load and sum are the term at.
	load
	sum
)

func symbolic(kind symbolKind, which int, at uint32) value {
	return value{symbol: symbol{kind, uint16(which), at}}
}

// A term is the word at the address base+n for a load, and base+index*n for a sum.
type term struct {
	kind        symbolKind
	base, index symbol
	n           int64
	depth       int
}

// maxTermDepth keeps a loop that follows a list from making ever longer terms.
const maxTermDepth = 8

// terms gives equal terms one symbol.
type terms struct {
	list []term
	ids  map[term]symbol
}

func (ts *terms) depth(s symbol) int {
	if s.kind != load && s.kind != sum {
		return 0
	}
	return ts.list[s.at].depth
}

func (ts *terms) intern(t term) (value, bool) {
	t.depth = 1 + max(ts.depth(t.base), ts.depth(t.index))
	if t.depth > maxTermDepth {
		return value{}, false
	}
	s, ok := ts.ids[t]
	if !ok {
		s = symbol{kind: t.kind, at: uint32(len(ts.list))}
		ts.list, ts.ids[t] = append(ts.list, t), s
	}
	return value{symbol: s}, true
}

// load returns the word at addr, unless its term would be too deep.
func (ts *terms) load(addr value) (value, bool) {
	return ts.intern(term{kind: load, base: addr.symbol, n: addr.offset})
}

// sum returns base+index*scale, unless its term would be too deep.
func (ts *terms) sum(base, index value, scale int64) (value, bool) {
	offset := base.offset + index.offset*scale
	switch {
	case index.symbol.kind == constant:
		return value{base.symbol, offset}, true
	case base.symbol.kind == constant && scale == 1:
		return value{index.symbol, offset}, true
	}
	v, ok := ts.intern(term{kind: sum, base: base.symbol, index: index.symbol, n: scale})
	return v.plus(offset), ok
}

// translate returns a callee's value in the terms of the caller, at the call p.
// It reports false for what the callee did not get from its arguments or from globals.
func (ts *terms) translate(v value, p *point) (value, bool) {
	out, ok := value{}, false
	s := v.symbol
	switch s.kind {
	case constant:
		ok = true
	case argument:
		out, ok = p.inputs[s.which], true
	case load:
		t := ts.list[s.at]
		if addr, known := ts.translate(value{t.base, t.n}, p); known && addr.symbol.kind == entrySP {
			out, ok = p.slots.get(addr.offset)
		} else if known {
			out, ok = ts.load(addr)
		}
	case sum:
		t := ts.list[s.at]
		base, hasBase := ts.translate(value{symbol: t.base}, p)
		index, hasIndex := ts.translate(value{symbol: t.index}, p)
		if hasBase && hasIndex {
			out, ok = ts.sum(base, index, t.n)
		}
	default:
	}
	return out.plus(v.offset), ok
}
