package bucket

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestBucketIsTheFirstThatHoldsTheDuration(t *testing.T) {
	bound := func(i int) float64 { return math.Exp2(float64(i+First) / 4) }
	rapid.Check(t, func(t *rapid.T) {
		atABound := rapid.SampledFrom([]time.Duration{time.Second, time.Second + 1})
		d := rapid.OneOf(rapid.Make[time.Duration](), atABound).Draw(t, "d")
		i := Index(d)
		if (i < Count-1 && d.Seconds() > bound(i)) || (i > 0 && d.Seconds() <= bound(i-1)) {
			t.Fatalf("%v is in bucket %d, up to %g s", d, i, bound(i))
		}
	})
}
