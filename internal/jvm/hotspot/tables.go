//go:build linux

package hotspot

import (
	"cmp"
	"slices"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// maxEntries bounds each of the tables, which have about a thousand.
const maxEntries = 20_000

// tables are what libjvm.so says of its own structs, for debuggers.
type tables struct {
	// fields has, by "Struct::field", an offset, or the address if the field is static.
	fields    map[string]uint64
	sizes     map[string]uint64
	constants map[string]uint64
	// missing is the first name that was asked for in vain.
	missing string
}

// A tableReader reads the tables. Exported variables give the layout of their entries.
type tableReader struct {
	*memory
	exports *proc.Exports
}

func readTables(m *memory, exports *proc.Exports) *tables {
	r := tableReader{m, exports}
	const usualEntries = 800
	table := func() map[string]uint64 { return make(map[string]uint64, usualEntries) }
	t := &tables{fields: table(), sizes: table(), constants: table()}

	structName, fieldName := r.variable("StructEntryTypeNameOffset"), r.variable("StructEntryFieldNameOffset")
	isStatic := r.variable("StructEntryIsStaticOffset")
	offset, address := r.variable("StructEntryOffsetOffset"), r.variable("StructEntryAddressOffset")
	for _, entry := range m.entries(r.variable("Structs"), r.variable("StructEntryArrayStride"), structName, fieldName) {
		value := entry.word(offset)
		if entry.uint32(isStatic) != 0 {
			value = entry.word(address)
		}
		t.fields[m.cString(entry.word(structName))+"::"+m.cString(entry.word(fieldName))] = value
	}

	name, size := r.variable("TypeEntryTypeNameOffset"), r.variable("TypeEntrySizeOffset")
	for _, entry := range m.entries(r.variable("Types"), r.variable("TypeEntryArrayStride"), name) {
		t.sizes[m.cString(entry.word(name))] = entry.word(size)
	}

	name, value := r.variable("IntConstantEntryNameOffset"), r.variable("IntConstantEntryValueOffset")
	for _, entry := range m.entries(r.variable("IntConstants"), r.variable("IntConstantEntryArrayStride"), name) {
		t.constants[m.cString(entry.word(name))] = uint64(int32(entry.uint32(value)))
	}

	name, value = r.variable("LongConstantEntryNameOffset"), r.variable("LongConstantEntryValueOffset")
	for _, entry := range m.entries(r.variable("LongConstants"), r.variable("LongConstantEntryArrayStride"), name) {
		t.constants[m.cString(entry.word(name))] = entry.word(value)
	}
	return t
}

func (r tableReader) variable(name string) uint64 {
	addr := r.exports.Lookup(exportPrefix + name)
	if addr == 0 {
		r.Failf("libjvm.so does not export %s", exportPrefix+name)
	}
	return r.word(addr)
}

// entries returns the entries of an array that ends with one that has no name. texts are
// the offsets of the pointers to strings in an entry, the name first; those are fetched too.
// The entries are valid until the next call.
func (m *memory) entries(array, stride uint64, texts ...uint64) (entries []block) {
	const maxStride, usualText, entriesAhead = 256, 64, 256
	m.native.Reset()
	for m.OK() {
		if len(entries) == maxEntries || stride > maxStride {
			m.Failf("the table at %#x has no end", array)
		}
		addr := array + uint64(len(entries))*stride
		if len(entries)%entriesAhead == 0 {
			m.native.Want(addr, int(stride)*entriesAhead)
			m.check(m.native.Fetch())
		}
		entry := m.bytes(addr, int(stride))
		if entry.word(texts[0]) == 0 {
			break
		}
		entries = append(entries, entry)
	}
	for _, entry := range entries {
		for _, offset := range texts {
			m.native.Want(entry.word(offset), usualText)
		}
	}
	m.check(m.native.Fetch())
	return entries
}

// has reports whether the tables describe a field.
func (t *tables) has(field string) bool {
	_, ok := t.fields[field]
	return ok
}

// field returns the offset or address of a field, which had the earlier names in older releases.
func (t *tables) field(names ...string) uint64 { return t.lookup(t.fields, names) }
func (t *tables) size(name string) uint64      { return t.lookup(t.sizes, []string{name}) }
func (t *tables) constant(name string) uint64  { return t.lookup(t.constants, []string{name}) }

func (t *tables) lookup(table map[string]uint64, names []string) uint64 {
	for _, name := range slices.Backward(names) {
		if value, ok := table[name]; ok {
			return value
		}
	}
	t.missing = cmp.Or(t.missing, names[len(names)-1])
	return 0
}
