//go:build linux

package hotspot

import "runtime"

// This file and release_locks.go have all that depends on the JDK's release. To support a new one, add it to
// .ci/install, run the tests, mend what they find here, and raise NewestRelease.

const (
	// OldestRelease is the first with virtual threads.
	OldestRelease = 21
	// NewestRelease is the newest that has been run. A newer one is tried.
	NewestRelease = 25
)

// The tables do not tell the following, so it is assumed.
const (
	exportPrefix = "gHotSpotVM"

	// hiddenMethodFlag is the flag of a ConstMethod that Java's stack traces leave out.
	hiddenMethodFlag = 1 << 12
	// preemptedChunkFlag marks the frames of a task that the JVM has unmounted at a monitor, from JDK 24.
	preemptedChunkFlag = 1 << 6

	// These name code blobs.
	compiledMethodName = "nmethod"
	nativeWrapperName  = "native nmethod"
	downcallStubName   = "nep_invoker_blob"

	// The JVM counts its safepoints as they begin, and sums up their time as they end.
	safepointsBegunCounter = "sun.rt.safepoints"
	safepointsEndedCounter = "sun.rt.safepointTime"
	// These count the platform threads that a program can see.
	startedThreadsCounter = "java.threads.started"
	liveThreadsCounter    = "java.threads.live"
	// This static field has the address of the counter from which all threads take their ids.
	threadIDsClass, nextThreadIDField = "java.lang.Thread$ThreadIdentifiers", "NEXT_TID_OFFSET"
	// safepointSymbol is SafepointSynchronize::_safepoint_counter, which changes at both ends.
	safepointSymbol = "_ZN20SafepointSynchronize18_safepoint_counterE"

	// initMonitorName is the JVM's own lock on which JDK 22, and 21 before its update 4, wait for a class.
	initMonitorName = "InstanceKlassInitMonitor_lock"
)

var (
	upcallStubNames = []string{"upcall_stub", "UpcallStub"}
	// protectionDomainFields are the names of the field of java.lang.Class.
	protectionDomainFields = []string{"protection_domain", "protectionDomain"}
)

// frameSlots are the places in a frame of the interpreter, in words from its frame pointer.
type frameSlots struct {
	senderSP, method, locals, bytecode int
	// monitors holds where the frame's monitors end. They lie below it, two words each.
	monitors int
	// callWrapper is not in such a frame, but in that of a call from the JVM into Java. It
	// points to a JavaCallWrapper, which has the thread's anchor from before the call.
	callWrapper int
}

var interpreterSlots = map[string]frameSlots{
	"amd64": {senderSP: -1, method: -3, locals: -7, bytecode: -8, monitors: -9, callWrapper: -6},
	"arm64": {senderSP: -1, method: -3, locals: -8, bytecode: -9, monitors: -10, callWrapper: -8},
}[runtime.GOARCH]

// readRelease returns the JDK's release, or zero while the JVM starts.
func readRelease(m *memory, t *tables) int {
	// Up to JDK 8 the JVM had version numbers of its own.
	if t.has("JDK_Version::_current") && t.has("JDK_Version::_major") {
		major := t.field("JDK_Version::_current") + t.field("JDK_Version::_major")
		if m.uint8(major) == 1 {
			return int(m.uint8(major + 1))
		}
	}
	return m.int32(t.field("Abstract_VM_Version::_vm_major_version"))
}

// A layout has the offsets of the fields that are read, and the addresses of the static ones.
type layout struct {
	threads   threadLayout
	classes   classLayout
	methods   methodLayout
	blobs     blobLayout
	locks     lockLayout
	variables variableLayout
}

type threadLayout struct {
	list, listLength, listThreads  uint64
	size, osThread, tid, state     uint64
	object, current                uint64
	anchor, sp, pc, fp             uint64
	stackBase, stackSize           uint64
	pendingMonitor, waitingMonitor uint64
	monitorObject                  uint64
	callWrapperAnchor              uint64
	inJava, inNative, blocked      uint64 // values of state
}

type classLayout struct {
	name, super, layoutHelper, mirror, loader, next uint64
	constants, fields, fieldBytes                   uint64
	object, firstOfLoader                           uint64
	symbolLength, symbolBody, injectedSymbols       uint64
	poolHolder, poolSourceFile, poolSize            uint64
	classOfMirror                                   uint64
	// These are the flags of a field that says what follows it in the stream.
	injected, initialized, generic, contended uint64
}

type methodLayout struct {
	constMethod, accessFlags             uint64
	pool, flags, name, codeSize, size    uint64
	hasLines                             uint64
	interpreter, stubBuffer, stubsLength uint64
	callStubReturn                       uint64
}

type blobLayout struct {
	heaps, arrayLength, arrayData                uint64
	heapMemory, heapSegmentMap, heapSegmentShift uint64
	spaceLow, spaceHigh                          uint64
	blockUsed, blockSize                         uint64
	name, frameSize, frameComplete               uint64
	method, compileID, originalPC                uint64
	pcSize, pcOffset, pcScope                    uint64
	// sections finds the parts of a compiled method.
	sections func(m *memory, blob uint64) sections
	// upcallAnchor returns the place of the anchor in the frame of an upcall stub.
	upcallAnchor func(m *memory, blob uint64) uint64
}

// sections are the addresses of the parts of a compiled method.
type sections struct {
	code, pcs, pcsEnd, scopes, metadata, constants uint64
	// deoptHandlers replace the return address of a frame that has been deoptimized.
	deoptHandlers [2]uint64
}

func readLayout(t *tables) layout {
	return layout{
		readThreadLayout(t), readClassLayout(t), readMethodLayout(t), readBlobLayout(t),
		readLockLayout(t), readVariableLayout(t),
	}
}

func readThreadLayout(t *tables) threadLayout {
	return threadLayout{
		list:              t.field("ThreadsSMRSupport::_java_thread_list"),
		listLength:        t.field("ThreadsList::_length"),
		listThreads:       t.field("ThreadsList::_threads"),
		size:              t.size("JavaThread"),
		osThread:          t.field("JavaThread::_osthread", "Thread::_osthread"),
		tid:               t.field("OSThread::_thread_id"),
		state:             t.field("JavaThread::_thread_state"),
		object:            t.field("JavaThread::_threadObj"),
		current:           t.field("JavaThread::_vthread"),
		anchor:            t.field("JavaThread::_anchor"),
		sp:                t.field("JavaFrameAnchor::_last_Java_sp"),
		pc:                t.field("JavaFrameAnchor::_last_Java_pc"),
		fp:                t.field("JavaFrameAnchor::_last_Java_fp"),
		stackBase:         t.field("Thread::_stack_base", "JavaThread::_stack_base"),
		stackSize:         t.field("Thread::_stack_size", "JavaThread::_stack_size"),
		pendingMonitor:    t.field("JavaThread::_current_pending_monitor"),
		waitingMonitor:    t.field("JavaThread::_current_waiting_monitor"),
		monitorObject:     t.field("ObjectMonitor::_object"),
		callWrapperAnchor: t.field("JavaCallWrapper::_anchor"),
		inJava:            t.constant("_thread_in_Java"),
		inNative:          t.constant("_thread_in_native"),
		blocked:           t.constant("_thread_blocked"),
	}
}

func readClassLayout(t *tables) classLayout {
	fieldFlag := func(name string) uint64 { return 1 << t.constant("FieldInfo::FieldFlags::_ff_"+name) }
	return classLayout{
		name:            t.field("Klass::_name"),
		super:           t.field("Klass::_super"),
		layoutHelper:    t.field("Klass::_layout_helper"),
		mirror:          t.field("Klass::_java_mirror"),
		loader:          t.field("Klass::_class_loader_data"),
		next:            t.field("Klass::_next_link"),
		constants:       t.field("InstanceKlass::_constants"),
		fields:          t.field("InstanceKlass::_fieldinfo_stream"),
		fieldBytes:      t.field("Array<u1>::_data"),
		object:          t.field("vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]"),
		firstOfLoader:   t.field("ClassLoaderData::_klasses"),
		symbolLength:    t.field("Symbol::_length"),
		symbolBody:      t.field("Symbol::_body"),
		injectedSymbols: t.field("Symbol::_vm_symbols[0]"),
		poolHolder:      t.field("ConstantPool::_pool_holder"),
		poolSourceFile:  t.field("ConstantPool::_source_file_name_index"),
		poolSize:        t.size("ConstantPool"),
		classOfMirror:   t.field("java_lang_Class::_klass_offset"),
		injected:        fieldFlag("injected"),
		initialized:     fieldFlag("initialized"),
		generic:         fieldFlag("generic"),
		contended:       fieldFlag("contended"),
	}
}

func readMethodLayout(t *tables) methodLayout {
	return methodLayout{
		constMethod:    t.field("Method::_constMethod"),
		accessFlags:    t.field("Method::_access_flags"),
		pool:           t.field("ConstMethod::_constants"),
		flags:          t.field("ConstMethod::_flags._flags"),
		name:           t.field("ConstMethod::_name_index"),
		codeSize:       t.field("ConstMethod::_code_size"),
		size:           t.size("ConstMethod"),
		hasLines:       t.constant("ConstMethodFlags::_misc_has_linenumber_table"),
		interpreter:    t.field("AbstractInterpreter::_code"),
		stubBuffer:     t.field("StubQueue::_stub_buffer"),
		stubsLength:    t.field("StubQueue::_buffer_limit"),
		callStubReturn: t.field("StubRoutines::_call_stub_return_address"),
	}
}

func readBlobLayout(t *tables) blobLayout {
	return blobLayout{
		heaps:            t.field("CodeCache::_heaps"),
		arrayLength:      t.field("GrowableArrayBase::_len"),
		arrayData:        t.field("GrowableArray<int>::_data"),
		heapMemory:       t.field("CodeHeap::_memory"),
		heapSegmentMap:   t.field("CodeHeap::_segmap"),
		heapSegmentShift: t.field("CodeHeap::_log2_segment_size"),
		spaceLow:         t.field("VirtualSpace::_low"),
		spaceHigh:        t.field("VirtualSpace::_high"),
		blockUsed:        t.field("HeapBlock::Header::_used"),
		blockSize:        t.size("HeapBlock"),
		name:             t.field("CodeBlob::_name"),
		frameSize:        t.field("CodeBlob::_frame_size"),
		frameComplete:    t.field("CodeBlob::_frame_complete_offset"),
		method:           t.field("CompiledMethod::_method", "nmethod::_method"),
		compileID:        t.field("nmethod::_compile_id"),
		originalPC:       t.field("nmethod::_orig_pc_offset"),
		pcSize:           t.size("PcDesc"),
		pcOffset:         t.field("PcDesc::_pc_offset"),
		pcScope:          t.field("PcDesc::_scope_decode_offset"),
		sections:         sectionsReader(t),
		upcallAnchor:     upcallAnchorReader(t),
	}
}

// A locator finds a part of a compiled method from the address of its blob.
type locator func(m *memory, blob uint64) uint64

func sectionsReader(t *tables) func(*memory, uint64) sections {
	start := func(_ *memory, blob uint64) uint64 { return blob }
	pointer := func(name string) locator {
		field := t.field(name)
		return func(m *memory, blob uint64) uint64 { return m.word(blob + field) }
	}
	past := func(base locator, names ...string) locator {
		field := t.field(names...)
		return func(m *memory, blob uint64) uint64 { return base(m, blob) + uint64(m.int32(blob+field)) }
	}

	var code, pcs, pcsEnd, scopes, metadata, constants, deopt, deoptHandle locator
	if t.has("CodeBlob::_code_begin") { // Up to JDK 22, all parts lie within the blob.
		code, scopes = pointer("CodeBlob::_code_begin"), pointer("CompiledMethod::_scopes_data_begin")
		pcs, pcsEnd = past(start, "nmethod::_scopes_pcs_offset"), past(start, "nmethod::_dependencies_offset")
		constants = past(start, "nmethod::_oops_offset")
		deopt = pointer("CompiledMethod::_deopt_handler_begin")
		deoptHandle = pointer("CompiledMethod::_deopt_mh_handler_begin")
	} else {
		code, constants = past(start, "CodeBlob::_code_offset"), past(start, "CodeBlob::_data_offset")
		pcs = past(pointer("nmethod::_immutable_data"), "nmethod::_scopes_pcs_offset")
		scopes = past(pointer("nmethod::_immutable_data"), "nmethod::_scopes_data_offset")
		deopt = past(start, "nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset")
		pcsEnd, deoptHandle = scopes, deopt
	}
	if t.has("nmethod::_deopt_mh_handler_offset") { // JDK 23 to 25 have this.
		deoptHandle = past(start, "nmethod::_deopt_mh_handler_offset")
	}
	switch {
	case t.has("CodeBlob::_code_begin"):
		metadata = past(start, "nmethod::_metadata_offset")
	case t.has("CodeBlob::_mutable_data"): // This is new in JDK 25.
		metadata = past(pointer("CodeBlob::_mutable_data"), "CodeBlob::_relocation_size")
	default: // This is JDK 23 or 24.
		data, offset := past(start, "CodeBlob::_data_offset"), t.field("nmethod::_metadata_offset")
		metadata = func(m *memory, blob uint64) uint64 { return data(m, blob) + m.uint16(blob+offset) }
	}
	return func(m *memory, blob uint64) sections {
		return sections{
			code: code(m, blob), pcs: pcs(m, blob), pcsEnd: pcsEnd(m, blob), scopes: scopes(m, blob),
			metadata: metadata(m, blob), constants: constants(m, blob),
			deoptHandlers: [2]uint64{deopt(m, blob), deoptHandle(m, blob)},
		}
	}
}

func upcallAnchorReader(t *tables) locator {
	if t.has("UpcallStub::_frame_data_offset") {
		field := t.field("UpcallStub::_frame_data_offset")
		return func(m *memory, blob uint64) uint64 { return m.uint32(blob + field) }
	}
	// Before JDK 24 the tables lack that field, which is the last of the blob's header.
	headerSize := t.field("CodeBlob::_header_size")
	return func(m *memory, blob uint64) uint64 { return m.uint32(blob + m.uint16(blob+headerSize) - wordSize) }
}

// readHeapLayout reads how the JVM encodes references and the headers of objects.
func readHeapLayout(m *memory, t *tables, flags map[string]uint64) heapLayout {
	isOn := func(flag string) bool { return flags[flag] != 0 && m.uint8(flags[flag]) != 0 }
	heap := m.word(t.field("Universe::_collectedHeap"))
	h := heapLayout{
		collections: heap + t.field("CollectedHeap::_total_collections"),
		inPause:     heap + t.field("CollectedHeap::_is_gc_active", "CollectedHeap::_is_stw_gc_active"),
		refSize:     wordSize,
		refBase:     m.word(t.field("CompressedOops::_narrow_oop._base", "CompressedOops::_base")),
		refShift:    m.uint32(t.field("CompressedOops::_narrow_oop._shift", "CompressedOops::_shift")),
		classBase:   m.word(t.field("CompressedKlassPointers::_narrow_klass._base", "CompressedKlassPointers::_base")),
		classShift:  m.uint32(t.field("CompressedKlassPointers::_narrow_klass._shift", "CompressedKlassPointers::_shift")),
		shenandoah:  isOn("UseShenandoahGC"),
	}
	if isOn("UseCompressedOops") {
		h.refSize = 4
	}
	switch {
	case isOn("UseCompactObjectHeaders"):
		h.header, h.markClassShift = compactHeader, t.constant("markWord::klass_shift")
	case isOn("UseCompressedClassPointers"), flags["UseCompressedClassPointers"] == 0:
		h.header = narrowHeader
	default:
		h.header = wideHeader
	}
	switch {
	case !isOn("UseZGC"):
	case t.has("XHeap::_forwarding_table") && !isOn("ZGenerational"): // Single-generation ZGC ends with JDK 23.
		h.z = readZLayout(m, t, heap, "X")
		h.z.good = m.word(h.z.globals + t.field("XGlobalsForVMStructs::_XAddressGoodMask"))
		table := h.z.heap + t.field("XHeap::_forwarding_table")
		h.z.forwarding[young] = m.word(table + t.field("XGranuleMapForForwarding::_map"))
	default:
		h.z = readZLayout(m, t, heap, "Z")
		h.z.good = m.word(h.z.globals + t.field("ZGlobalsForVMStructs::_ZPointerLoadGoodMask"))
		findGenerations(m, t, h.z)
	}
	return h
}

// readZLayout reads what both kinds of ZGC have. The names of their structs differ in the prefix.
func readZLayout(m *memory, t *tables, heap uint64, prefix string) *zLayout {
	globals := m.word(t.field(prefix + "GlobalsForVMStructs::_instance_p"))
	return &zLayout{
		globals:     globals,
		heap:        heap + t.field(prefix+"CollectedHeap::_heap"),
		offsetMask:  m.word(m.word(globals + t.field(prefix+"GlobalsForVMStructs::_"+prefix+"AddressOffsetMask"))),
		pageStart:   t.field(prefix+"Forwarding::_virtual") + t.field(prefix+"VirtualMemory::_start"),
		objectShift: t.field(prefix + "Forwarding::_object_alignment_shift"),
		entryCount:  t.field(prefix + "Forwarding::_entries"),
		entries:     t.size(prefix + "Forwarding"),
	}
}

// findGenerations finds the forwarding tables of generational ZGC. The tables lack
// ZGeneration, which lies within ZHeap and begins with these five words: its id, pointers
// to the heap's page allocator and page table, and the size and address of its table.
func findGenerations(m *memory, t *tables, z *zLayout) {
	const maxSize = 1 << 20
	allocator, pages := z.heap+t.field("ZHeap::_page_allocator"), z.heap+t.field("ZHeap::_page_table")
	heap := m.bytes(z.heap, int(min(t.size("ZHeap"), maxSize)))
	for at := uint64(0); at < uint64(len(heap)); at += wordSize {
		id, granules := heap.uint8(at), heap.word(at+3*wordSize)
		if id <= old && heap.word(at+wordSize) == allocator && heap.word(at+2*wordSize) == pages &&
			granules-1 <= z.offsetMask>>granuleShift {
			z.forwarding[id] = heap.word(at + 4*wordSize)
		}
	}
	z.generational = true
	if z.forwarding[young] == 0 || z.forwarding[old] == 0 {
		m.Failf("ZHeap has no ZGeneration of the known shape")
	}
}

// A chunkLayout has the fields of jdk.internal.vm.StackChunk.
type chunkLayout struct {
	parent, size, sp, flags Field
	// bottom returns the index of the word past the last frame.
	bottom func(chunk Object) int
}

func (r *Reader) readChunkLayout(class *Class) chunkLayout {
	l := chunkLayout{
		parent: r.Field(class, "parent"), size: r.Field(class, "size"),
		sp: r.Field(class, "sp"), flags: r.Field(class, "flags"),
	}
	if bottom, ok := r.findField(class, "bottom"); ok {
		l.bottom = func(chunk Object) int { return chunk.Int(bottom) }
	} else { // JDK 22 and the first updates of 21 lack that field.
		arguments := r.Field(class, "argsize")
		l.bottom = func(chunk Object) int { return chunk.Int(l.size) - chunk.Int(arguments) }
	}
	return l
}
