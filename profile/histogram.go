package profile

import (
	"math"
	"math/bits"
	"time"
)

const (
	stepBits = 4
	steps    = 1 << stepBits // buckets per doubling, which sets the error of a percentile
)

// A histogram counts durations in buckets of growing width. The zero value is
// empty, and it allocates only the ranges that it sees.
type histogram struct {
	octaves [64 - stepBits]*[steps]bucket
	max     time.Duration
}

// A bucket answers with the mean of its values, which is exact if they are alike.
type bucket struct {
	count int64
	sum   float64 // a busy queue's waits would overflow a Duration in weeks
}

func (b bucket) mean() float64 { return math.Round(b.sum / float64(b.count)) }

func (h *histogram) add(d time.Duration) {
	v := uint64(max(d, 0))
	octave := max(bits.Len64(v)-stepBits, 0)
	b := &h.octave(octave)[v>>max(octave-1, 0)%steps]
	b.count++
	b.sum += float64(d)
	h.max = max(h.max, d)
}

func (h *histogram) octave(i int) *[steps]bucket {
	if h.octaves[i] == nil {
		h.octaves[i] = new([steps]bucket)
	}
	return h.octaves[i]
}

// buckets yields the buckets in use, in order, each with its position.
func (h *histogram) buckets(yield func(int, bucket) bool) {
	for i, octave := range &h.octaves {
		if octave == nil {
			continue
		}
		for j, b := range octave {
			if b.count > 0 && !yield(i*steps+j, b) {
				return
			}
		}
	}
}

func (h *histogram) merge(other *histogram) {
	for i, b := range other.buckets {
		into := &h.octave(i / steps)[i%steps]
		into.count += b.count
		into.sum += b.sum
	}
	h.max = max(h.max, other.max)
}

// distribution returns nil if h is empty.
func (h *histogram) distribution() *Distribution {
	var all bucket
	for _, b := range h.buckets {
		all.count += b.count
		all.sum += b.sum
	}
	if all.count == 0 {
		return nil
	}
	percentile := func(percent int64) time.Duration {
		rank := (all.count*percent + 99) / 100
		for _, b := range h.buckets {
			if rank -= b.count; rank <= 0 {
				return min(time.Duration(b.mean()), h.max)
			}
		}
		return h.max
	}
	return &Distribution{time.Duration(all.mean()), percentile(50), percentile(90), percentile(99), h.max}
}
