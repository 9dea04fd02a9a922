package main

import (
	"container/list"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"
	"unsafe"
)

func init() {
	scenarios["heap-tree"] = func(sizes []int) error { return denseHeap(sizes, growTree) }
	scenarios["heap-graph"] = func(sizes []int) error { return denseHeap(sizes, growGraph) }
	scenarios["rotating"] = rotating
}

// A node is nothing but pointers.
type node struct{ links [8]*node }

var heapRoot *node //nolint:unused // It is never read, and only keeps the nodes reachable.

// denseHeap fills MEGABYTES with reachable nodes, and leaks one task, so that a search has to mark them all.
func denseHeap(sizes []int, grow func(n int) *node) error {
	if len(sizes) != 1 {
		return errors.New("usage: load heap-tree|heap-graph MEGABYTES")
	}
	debug.SetGCPercent(-1)
	heapRoot = grow(sizes[0] * 1e6 / int(unsafe.Sizeof(node{})))
	var started sync.WaitGroup
	started.Add(1)
	go park(&started, make(chan struct{}))
	started.Wait()
	debug.FreeOSMemory() // The runtime then has nothing to do in the background.
	return nil
}

// growTree returns a binary tree of n nodes. The other links of each lead back to its parent.
func growTree(n int) *node {
	var grow func(parent *node, n int) *node
	grow = func(parent *node, n int) *node {
		if n == 0 {
			return parent
		}
		t := &node{[...]*node{nil, nil, parent, parent, parent, parent, parent, parent}}
		t.links[0], t.links[1] = grow(t, n/2), grow(t, n-1-n/2)
		return t
	}
	return grow(nil, n)
}

// growGraph returns one of n nodes, each of whose links leads to a random one. No cache helps with that.
func growGraph(n int) *node {
	nodes := make([]*node, n)
	for i := range nodes {
		nodes[i] = new(node)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, from := range nodes {
		for i := range from.links {
			from.links[i] = nodes[random.IntN(n)]
		}
	}
	return nodes[0]
}

var idleInboxes list.List

// rotating starts WORKERS idle tasks. The only references to their channels are in a list that never rests.
func rotating(sizes []int) error {
	if len(sizes) != 1 {
		return errors.New("usage: load rotating WORKERS")
	}
	var started sync.WaitGroup
	started.Add(sizes[0])
	for range sizes[0] {
		inbox := make(chan struct{})
		idleInboxes.PushBack(inbox)
		go park(&started, inbox)
	}
	started.Wait()
	go func() {
		for ; ; time.Sleep(20 * time.Microsecond) {
			for range sizes[0] / 4 {
				idleInboxes.PushBack(idleInboxes.Remove(idleInboxes.Front()))
			}
		}
	}()
	return nil
}
