package task

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vtdiag/vtdiag/events"
)

// A registry holds an entry for each of a bounded set of names. Reading takes no
// lock: a new name is rare, and copies the map.
type registry[T any] struct {
	create func(name string) *T
	mu     sync.Mutex
	byName atomic.Pointer[map[string]*T]
}

func (r *registry[T]) load() map[string]*T {
	if m := r.byName.Load(); m != nil {
		return *m
	}
	return nil
}

func (r *registry[T]) find(name string) (entry *T, key string) {
	known := r.load()
	if entry = known[name]; entry == nil && len(known) >= events.MaxNames {
		return known[events.Other], events.Other
	}
	return entry, name
}

func (r *registry[T]) get(name string) *T {
	if entry, _ := r.find(name); entry != nil {
		return entry
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, key := r.find(name)
	if entry == nil {
		key = strings.Clone(key) // it may be part of something large
		entry = r.create(key)
		grown := map[string]*T{key: entry}
		maps.Copy(grown, r.load())
		r.byName.Store(&grown)
	}
	return entry
}

func (r *registry[T]) all() []*T {
	known := r.load()
	var entries []*T
	for _, name := range slices.Sorted(maps.Keys(known)) {
		entries = append(entries, known[name])
	}
	return entries
}
