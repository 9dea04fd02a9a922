// Package sites keeps account of pins: by their site, and while they go on.
package sites

import (
	"cmp"
	"iter"

	"github.com/vtdiag/vtdiag/events"
)

// A Key says which pins count as one site's. It has no files, which only some of a JVM's events name.
type Key struct {
	Reason   events.Reason
	Function string
	Line     int
	// Holder is the function that holds the monitor of a monitor pin.
	Holder     string
	HolderLine int
}

// KeyOf returns the key of pins with a reason, a site and a holder.
func KeyOf(reason events.Reason, site, holder events.Frame) Key {
	return Key{reason, site.Function, site.Line, holder.Function, holder.Line}
}

// WithoutLines returns the key that all sites in k's function share. Unlike k, it stays
// the same when the code is edited, as the site of a finding or a metric should.
func (k Key) WithoutLines() Key {
	return Key{Reason: k.Reason, Function: k.Function, Holder: k.Holder}
}

// DefaultMax is how many sites a [Table] tells apart by default.
const DefaultMax = 10_000

// A Table has a value for each site, in the order in which they came. Once it is
// full, further sites share one value for each reason, under the name [events.Other].
// The zero value is empty.
type Table[T any] struct {
	// Max is how many sites it tells apart. Zero means [DefaultMax].
	Max int

	keys   []Key
	values []*T
	index  map[Key]int
}

// At returns the value of a site. If there is none it calls create, with the key under
// which the value is kept, whose Function is [events.Other] if the table is full.
func (t *Table[T]) At(key Key, create func(Key) T) *T {
	i, known := t.index[key]
	if !known && t.IsFull() {
		key = Key{Reason: key.Reason, Function: events.Other}
		i, known = t.index[key]
	}
	if known {
		return t.values[i]
	}
	if t.index == nil {
		t.index = map[Key]int{}
	}
	value := new(create(key))
	t.index[key] = len(t.keys)
	t.keys, t.values = append(t.keys, key), append(t.values, value)
	return value
}

// Len returns the number of values.
func (t *Table[T]) Len() int { return len(t.keys) }

// IsFull reports whether a new site would count as [events.Other].
func (t *Table[T]) IsFull() bool { return t.Len() >= cmp.Or(t.Max, DefaultMax) }

// All yields the sites with their values.
func (t *Table[T]) All() iter.Seq2[Key, *T] {
	return func(yield func(Key, *T) bool) {
		for i, key := range t.keys {
			if !yield(key, t.values[i]) {
				return
			}
		}
	}
}

// Values returns a copy of each value.
func (t *Table[T]) Values() (values []T) {
	for _, value := range t.values {
		values = append(values, *value)
	}
	return values
}
