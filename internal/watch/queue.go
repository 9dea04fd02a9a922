package watch

import (
	"container/heap"
	"time"
)

// A queue orders entries by when they are to be examined.
type queue []*entry

func (q *queue) add(e *entry, at time.Time) {
	e.next = at
	heap.Push(q, e)
}

func (q *queue) remove(e *entry) {
	if e.index >= 0 {
		heap.Remove(q, e.index)
	}
}

// due removes and returns an entry whose time has come, or nil.
func (q *queue) due(now time.Time) *entry {
	if len(*q) == 0 || (*q)[0].next.After(now) {
		return nil
	}
	return heap.Pop(q).(*entry)
}

// These methods are for container/heap.

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].next.Before((*q)[j].next) }

func (q *queue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (q *queue) Push(x any) {
	e := x.(*entry)
	e.index, *q = len(*q), append(*q, e)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], e.index = nil, -1
	*q = (*q)[:last]
	return e
}
