package exporters

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/vtdiag/vtdiag/events"
)

// The classic buckets end at the powers of two from 61 µs to 8.5 minutes. Native
// buckets end there too, so both kinds are exact.
const firstPower, lastPower = -14, 9

// A histogram is a native one that also has classic buckets. client_golang
// builds a constant histogram only as one or the other.
type histogram struct {
	prometheus.Metric
	classic []*dto.Bucket
}

func newHistogram(desc *prometheus.Desc, h *events.Histogram, labels []string) (prometheus.Metric, error) {
	var out histogram
	native, count := map[int]int64{}, uint64(0)
	for i, n := range h.Counts {
		index := i + events.FirstBucket
		count += n
		if n > 0 {
			native[index] = int64(n)
		}
		power := index >> events.HistogramSchema
		endsAtPower := power<<events.HistogramSchema == index
		if endsAtPower && firstPower <= power && power <= lastPower {
			bucket := &dto.Bucket{UpperBound: new(math.Ldexp(1, power)), CumulativeCount: new(count)}
			out.classic = append(out.classic, bucket)
		}
	}
	var err error
	out.Metric, err = prometheus.NewConstNativeHistogram(
		desc, count, h.Sum, native, nil, 0, events.HistogramSchema, 0, time.Time{}, labels...)
	return out, err
}

func (h histogram) Write(out *dto.Metric) error {
	err := h.Metric.Write(out)
	if err == nil {
		out.Histogram.Bucket, out.Histogram.CreatedTimestamp = h.classic, nil
	}
	return err
}
