//go:build linux

package hotspot

// maxThreads is above what Linux allows a process by default.
const maxThreads = 1 << 18

// A ThreadAddr is the address of the JVM's struct for a platform thread. After the thread
// has ended, another may get it.
type ThreadAddr uint64

// A ThreadState says whose code a thread is in.
type ThreadState int

// The states of a thread.
const (
	// Working is in Java code, or in the JVM's own.
	Working ThreadState = iota
	// InNative is in a native method or a foreign function.
	InNative
	// Blocked waits within the JVM: for a lock or the clock, or for a pause to end.
	Blocked
)

// A Thread is a platform thread.
type Thread struct {
	Addr ThreadAddr
	// TID is its id in the JVM's own pid namespace.
	TID   int
	State ThreadState
	// Self holds its java.lang.Thread. Current holds the mounted virtual thread, or else the same.
	Self, Current Handle
	// Entering is the monitor that it waits to enter, and Awaiting the one that it waits on.
	Entering, Awaiting Monitor
	// Anchor has the registers of its innermost Java frame. It is zero while it runs Java code.
	Anchor Registers
	// HasFrames says that it has Java frames, which a thread of the compiler, for one, has not.
	HasFrames bool

	stack addressRange
}

// Registers locate a frame.
type Registers struct{ PC, SP, FP uint64 }

// Threads appends the addresses of all threads that can run Java code.
func (r *Reader) Threads(addrs []ThreadAddr) []ThreadAddr {
	l := &r.threads
	list := r.word(l.list)
	count := r.uint32(list + l.listLength)
	if count == 0 || count > maxThreads {
		r.Failf("the list of threads has the length %d", count)
	}
	array := r.bytes(r.word(list+l.listThreads), int(count)*wordSize)
	for i := range uint64(len(array) / wordSize) {
		addrs = append(addrs, ThreadAddr(array.word(i*wordSize)))
	}
	// The JVM replaces the list when a thread starts or ends, and frees the old one.
	if r.readOnce(l.list, wordSize).word(0) != list {
		r.Failf("the list of threads was replaced")
	}
	return addrs
}

// PrefetchThreads copies what [Reader.Thread] reads of each thread, in few system calls.
func (r *Reader) PrefetchThreads(addrs []ThreadAddr) {
	l := &r.threads
	for _, addr := range addrs {
		for _, field := range []uint64{l.osThread, l.object, l.state} {
			r.native.Want(uint64(addr)+field, wordSize)
		}
	}
	r.check(r.native.Fetch())
	for _, addr := range addrs {
		data, _ := r.native.Peek(uint64(addr)+l.osThread, wordSize)
		r.native.Want(block(data).word(0)+l.tid, 4)
	}
	r.check(r.native.Fetch())
}

// PrefetchHandles copies what [Reader.Resolve] reads of each handle, in few system calls.
func (r *Reader) PrefetchHandles(handles []Handle) {
	for _, h := range handles {
		r.native.Want(uint64(h), wordSize)
	}
	r.check(r.native.Fetch())
}

// Thread reads the thread at addr.
func (r *Reader) Thread(addr ThreadAddr) Thread {
	l, at := &r.threads, uint64(addr)
	base := r.word(at + l.stackBase)
	t := Thread{
		Addr: addr, TID: r.int32(r.word(at+l.osThread) + l.tid),
		Self: Handle(r.word(at + l.object)), Current: Handle(r.word(at + l.current)),
		Entering: Monitor(r.word(at + l.pendingMonitor)), Awaiting: Monitor(r.word(at + l.waitingMonitor)),
		Anchor: r.anchorIn(r.word, at+l.anchor),
		stack:  addressRange{base - r.word(at+l.stackSize), base},
	}
	state := r.uint32(at + l.state)
	t.HasFrames = t.Anchor.SP != 0 || state == l.inJava
	switch state {
	case l.inNative:
		t.State = InNative
	case l.blocked:
		t.State = Blocked
	}
	return t
}

// ThreadNow reads a thread outside any attempt, so it works during a pause too.
func (r *Reader) ThreadNow(addr ThreadAddr) (t Thread, ok bool) {
	r.native.Reset()
	t = r.Thread(addr)
	return t, r.TakeFault() == nil
}

// anchorIn reads the anchor at addr, which is how the JVM notes where a thread has left Java code.
func (r *Reader) anchorIn(word func(addr uint64) uint64, addr uint64) Registers {
	l := &r.threads
	sp := word(addr + l.sp)
	if sp == 0 {
		return Registers{}
	}
	return Registers{SP: sp, PC: word(addr + l.pc), FP: word(addr + l.fp)}
}
