package main

import (
	"cmp"
	"slices"
	"time"
)

// A sample is what one run of an operation cost. What was not measured is zero.
type sample struct {
	wall   time.Duration
	peakMB float64       // resident memory of the process that did the work
	stall  time.Duration // the longest that the target was held up meanwhile
}

// An operation does the work to be measured, once.
type operation func() (sample, error)

// measure runs op h.runs times, and returns the median of each field.
func (h *harness) measure(op operation) (sample, error) {
	samples := make([]sample, h.runs)
	for i := range samples {
		var err error
		samples[i], err = op()
		if err != nil {
			return sample{}, err
		}
	}
	return sample{
		wall:   median(samples, func(s sample) time.Duration { return s.wall }),
		peakMB: median(samples, func(s sample) float64 { return s.peakMB }),
		stall:  median(samples, func(s sample) time.Duration { return s.stall }),
	}, nil
}

// median returns a value that was really seen: of two in the middle, the higher.
func median[T cmp.Ordered](samples []sample, field func(sample) T) T {
	values := make([]T, len(samples))
	for i, s := range samples {
		values[i] = field(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// timed is an operation that calls f in this process.
func timed(f func() error) operation {
	return func() (sample, error) {
		start := time.Now()
		err := f()
		return sample{wall: time.Since(start)}, err
	}
}
