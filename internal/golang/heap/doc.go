// Package heap finds which objects of another Go process can be reached from given roots.
//
// It marks as the runtime's collector does, but on bitmaps of its own, and keeps no copy of the heap:
//
//  1. The runtime's list of spans gives the place and size of every object (spans.go). Each has a few bits here.
//  2. To mark an object is to set its bit, and to queue its span if it may hold pointers (marker.go).
//  3. The queue is served like a lift: up through the addresses, and then down. So a span is read once for all its
//     marked objects, and a structure that was allocated in order is read in order, in large pieces (pages.go).
//
// Every word of an object counts as a pointer, unless the object has none at all. That can make
// garbage seem reachable, and never the reverse.
//
// The marks are exact only if the process stands still. One that runs can move a pointer from where the marker
// is yet to look to where it has looked. referrers.go has a second test, which does not depend on paths.
//
// The process's memory is untrusted. The tables have a budget, and every walk ends with its context.
package heap
