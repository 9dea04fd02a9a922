package events_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/events"
)

func TestBucketIsTheFirstThatHoldsTheDuration(t *testing.T) {
	bound := func(i int) float64 { return math.Exp2(float64(i+events.FirstBucket) / 4) }
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.OneOf(rapid.Make[time.Duration](), rapid.SampledFrom([]time.Duration{time.Second, time.Second + 1})).Draw(t, "d")
		i := events.Bucket(d)
		if (i < events.Buckets-1 && d.Seconds() > bound(i)) || (i > 0 && d.Seconds() <= bound(i-1)) {
			t.Fatalf("%v is in bucket %d, up to %g s", d, i, bound(i))
		}
	})
}
