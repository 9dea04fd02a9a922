package gobinary

// A Func is an entry of the function table.
type Func struct {
	Name       string
	Entry, End uint64
	// ArgumentsSize is the part of the caller's frame that is reserved for the function's arguments and results.
	// It is negative if the function is assembly that does not say.
	ArgumentsSize int64
}

// FuncAt returns the function whose code holds pc.
func (b *Binary) FuncAt(pc uint64) (Func, bool) {
	const argumentsField = 8 // of runtime._func
	b.mu.Lock()
	defer b.mu.Unlock()
	m, ok := b.moduleOf(pc)
	if !ok {
		return Func{}, false
	}
	f, ok := m.functionAt(pc)
	if !ok {
		return Func{}, false
	}
	return Func{
		Name: elideTypeArguments(m.name(f.nameOffset)), Entry: f.entry, End: f.end,
		ArgumentsSize: int64(int32(m.mem.uint32(f.addr + argumentsField))),
	}, true
}
