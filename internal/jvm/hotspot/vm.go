//go:build linux

package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/proc"
)

var (
	// ErrStarting means that the JVM has not yet set up what is to be read.
	ErrStarting = errors.New("the JVM is still starting; try again")
	// ErrTooOld means that the JVM has no virtual threads.
	ErrTooOld = fmt.Errorf("which has no virtual threads; vtdiag needs JDK %d or later", OldestRelease)
	// ErrNotHotSpot means that libjvm.so is another JVM's, such as OpenJ9's.
	ErrNotHotSpot = errors.New("its JVM is not HotSpot, the only one that vtdiag can read")
)

// A LayoutError means that the JVM lacks something that vtdiag reads, as a new release may.
type LayoutError struct {
	Version string
	Cause   error
}

func (e *LayoutError) Error() string {
	return fmt.Sprintf("cannot read Java %s: %v", e.Version, e.Cause)
}
func (e *LayoutError) Unwrap() error { return e.Cause }

// A VM is what stays the same throughout the life of a JVM. It is safe for concurrent use.
type VM struct {
	// Release is 21 for the Version "21.0.10".
	Release int
	Version string
	// Command is the main class or jar, and the program's arguments.
	Command string

	process *proc.Process
	layout
	heap heapLayout
	// flags has the address of each -XX option's value.
	flags map[string]uint64
	// safepoints has the addresses of counters that change with each safepoint, if there are any.
	safepoints []uint64
	// startedThreads and liveThreads are the addresses of the counts of platform threads, or zero.
	startedThreads, liveThreads uint64

	interpreter    addressRange
	callStubReturn uint64
	bootLoader     uint64

	traces traceSet
}

type addressRange struct{ start, end uint64 }

func (r addressRange) contains(addr uint64) bool { return r.start <= addr && addr < r.end }

// Open reads the tables of the JVM in library.
func Open(p *proc.Process, library proc.Library) (*VM, error) {
	exports, err := library.Exports()
	if err != nil {
		// Mostly the loader has not mapped all of it yet. If this lasts, the user needs the cause.
		return nil, fmt.Errorf("%w (%w)", ErrStarting, err)
	}
	if exports.Lookup(exportPrefix+"Structs") == 0 {
		return nil, ErrNotHotSpot
	}
	m := &memory{native: p.NewCache()}
	t := readTables(m, exports)
	// The second thread that runs Java starts once the heap, the interpreter and the
	// first classes are there. Before that, even the tables may be incomplete.
	const threadCount = "Threads::_number_of_threads"
	if !t.has(threadCount) || m.int32(t.field(threadCount)) < 2 {
		return nil, cmp.Or(m.fatal, ErrStarting)
	}

	vm := &VM{process: p, Release: readRelease(m, t)}
	vm.Version = m.cString(m.word(t.field("Abstract_VM_Version::_s_vm_release")))
	if end := strings.IndexAny(vm.Version, "+-"); end >= 0 {
		vm.Version = vm.Version[:end]
	}
	if vm.Release < OldestRelease && t.missing == "" {
		return nil, fmt.Errorf("it runs Java %d, %w", vm.Release, ErrTooOld)
	}
	vm.read(m, t, library)
	switch {
	case m.fatal != nil:
		return nil, m.fatal
	case t.missing != "":
		return nil, &LayoutError{vm.Version, fmt.Errorf("its tables lack %s", t.missing)}
	case m.fault != nil:
		return nil, &LayoutError{vm.Version, m.fault}
	}
	return vm, nil
}

func (vm *VM) read(m *memory, t *tables, library proc.Library) {
	vm.layout, vm.flags = readLayout(t), readFlags(m, t)
	vm.heap = readHeapLayout(m, t, vm.flags)
	vm.Command = m.cString(m.word(t.field("Arguments::_java_command")))

	stubs := m.word(vm.methods.interpreter)
	vm.interpreter.start = m.word(stubs + vm.methods.stubBuffer)
	vm.interpreter.end = vm.interpreter.start + m.uint32(stubs+vm.methods.stubsLength)
	vm.callStubReturn = m.word(vm.methods.callStubReturn)
	vm.bootLoader = m.word(m.word(vm.classes.object) + vm.classes.loader)

	started, live := findCounters(m, t, startedThreadsCounter), findCounters(m, t, liveThreadsCounter)
	if started != nil && live != nil {
		vm.startedThreads, vm.liveThreads = started[0], live[0]
	}
	vm.safepoints = findCounters(m, t, safepointsBegunCounter, safepointsEndedCounter)
	if vm.safepoints != nil || !vm.heap.movesConcurrently() {
		return
	}
	// These collectors do not count all of their pauses themselves.
	counter := library.Local(safepointSymbol)
	if counter == 0 {
		m.Failf("with ZGC or Shenandoah, and a stripped libjvm.so, it must run without -XX:-UsePerfData")
	}
	vm.safepoints = []uint64{counter}
}

func readFlags(m *memory, t *tables) map[string]uint64 {
	name, value := t.field("JVMFlag::_name"), t.field("JVMFlag::_addr")
	entries := m.entries(m.word(t.field("JVMFlag::flags")), t.size("JVMFlag"), name)
	flags := make(map[string]uint64, len(entries))
	for _, entry := range entries {
		flags[m.cString(entry.word(name))] = entry.word(value)
	}
	return flags
}

// findCounters returns the addresses of performance counters, or nil unless the JVM keeps all of them.
func findCounters(m *memory, t *tables, names ...string) (found []uint64) {
	prologue := m.word(t.field("PerfMemory::_prologue"))
	if prologue == 0 {
		return nil
	}
	size, name := t.field("PerfDataEntry::entry_length"), t.field("PerfDataEntry::name_offset")
	value := t.field("PerfDataEntry::data_offset")
	entry := prologue + m.uint32(prologue+t.field("PerfDataPrologue::entry_offset"))
	for range min(m.int32(prologue+t.field("PerfDataPrologue::num_entries")), maxEntries) {
		if slices.Contains(names, m.cString(entry+m.uint32(entry+name))) {
			found = append(found, entry+m.uint32(entry+value))
		}
		if len(found) == len(names) {
			return found
		}
		entry += m.uint32(entry + size)
	}
	return nil
}

// Flag reports whether a boolean -XX option is on.
func (vm *VM) Flag(name string) bool {
	m := memory{native: vm.process.NewCache()}
	return m.uint8(vm.flags[name]) != 0
}
