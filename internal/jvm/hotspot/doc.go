// Package hotspot reads the memory of a running HotSpot JVM: its threads, their
// stacks, and the objects in its heap. It never writes to the JVM, and asks it nothing.
//
// # Where things are
//
// libjvm.so exports tables that give the offset of each field of the JVM's own structs
// (tables.go). What is taken from them, what they lack, and all that differs between
// releases is in release.go. The fields of Java classes are looked up by name (class.go).
//
// # How a read is made consistent
//
// The JVM runs on while it is read. Four things can change under the reader, and each has
// its own check:
//
//  1. The collector moves objects. All reading is done within [Reader.Attempt], which
//     fails unless the JVM's epoch, a few counters of its pauses, is the same before and
//     after (epoch.go). No address of an object outlives its attempt. ZGC and Shenandoah
//     also move objects between pauses, so references follow their forwarding (heap.go, zgc.go).
//  2. Classes are unloaded or redefined, and compiled code is freed, so that an address
//     comes to mean something else. That takes a pause, so what is known of classes and
//     code is dropped with each epoch. Compiled code is also checked by its compile id (code.go).
//  3. A virtual thread wakes while its frozen frames are read. The caller reads everything
//     twice, with [Reader.Reread], and keeps only what [Reader.Changed] finds equal. A
//     stack must also have the shape of a whole one (trace.go).
//  4. A thread runs while its stack is read. Only the kernel can tell, so that check is
//     for the caller, which compares the thread's clock before and after.
//
// # Faults
//
// The JVM's memory is untrusted, and a torn read looks like corruption. What cannot be
// read, or makes no sense, is a fault: the reader remembers the first, and gives zeros from
// then on. So code can follow a path of pointers without a check at each step. Every loop
// is bounded, and nothing that was learned during a fault is kept.
package hotspot
