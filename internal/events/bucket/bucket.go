// Package bucket sorts durations into the buckets of an events.Histogram.
package bucket

import (
	"math"
	"time"
)

// These give the shape of a histogram. Its buckets grow by a factor of 2^(1/4), from 2^-20 to 2^17 seconds.
const (
	Schema = 2
	First  = -20 << Schema
	Count  = 17<<Schema - First + 1
)

// Index returns the index of the first bucket that holds d, counted from zero.
func Index(d time.Duration) int {
	// A float64 is 2^exponent times a mantissa from 1 up to 2. The bounds are
	// the mantissas of the powers of 2^(1/4), without their leading 1.
	const mantissaBits, bias = 52, 1023
	bits := math.Float64bits(float64(max(d, 1)) / float64(time.Second))
	index := (int(bits>>mantissaBits) - bias) << Schema
	for _, bound := range [...]uint64{0, 0x306fe0a31b715, 0x6a09e667f3bcc, 0xae89f995ad3ad} {
		if bits&(1<<mantissaBits-1) > bound {
			index++
		}
	}
	return min(max(index-First, 0), Count-1)
}
