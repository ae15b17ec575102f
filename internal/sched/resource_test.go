package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// A stockRig calls one stock as the schedulers of several lines would, in any order.
type stockRig struct {
	*stock
	rand  *rand.Rand
	lines []*shareLine
	taken []*Share
	idle  []*Share // kept for jobs that wait for a later share
}

func newStockRig(seed uint64, lines int) *stockRig {
	r := &stockRig{rand: rand.New(rand.NewPCG(seed, 0))}
	r.stock = NewResource("r", 1+r.rand.Int64N(8)).bind("")
	for range lines {
		r.lines = append(r.lines, &shareLine{stock: r.stock})
	}
	return r
}

func (r *stockRig) oneIn(n int) bool { return r.rand.IntN(n) == 0 }

func (r *stockRig) step() {
	var news []*shareLine
	switch l := r.lines[r.rand.IntN(len(r.lines))]; r.rand.IntN(7) {
	case 0:
		r.changeJobs(l, &news)
	case 1:
		r.review(l, l.need, r.passerAmong(l.need), !r.oneIn(4), r.oneIn(8), &news)
	case 2:
		r.decline(l, !r.oneIn(4), &news)
	case 3:
		if sh := (&Share{N: l.need}); sh.N > 0 && r.take(sh, l, false, &news) {
			r.taken = append(r.taken, sh)
			r.changeJobs(l, &news)
		}
	case 4:
		if sh := (&Share{N: 1 + r.rand.Int64N(r.Size)}); r.take(sh, nil, r.oneIn(2), &news) {
			r.taken = append(r.taken, sh)
		}
	default:
		r.giveBack(&news)
	}
}

// changeJobs gives l another first job, or none.
func (r *stockRig) changeJobs(l *shareLine, news *[]*shareLine) {
	need := r.rand.Int64N(r.Size + 1)
	r.review(l, need, r.passerAmong(need), !r.oneIn(4), false, news)
}

// passerAmong draws the least share of the jobs that pass, in a line whose first job needs need.
func (r *stockRig) passerAmong(need int64) int64 {
	if need == 0 || r.oneIn(2) {
		return 0
	}
	return 1 + r.rand.Int64N(r.Size)
}

func (r *stockRig) giveBack(news *[]*shareLine) {
	switch {
	case len(r.idle) > 0 && r.oneIn(2):
		r.give(r.idle[0], false, false, news)
		r.idle = r.idle[1:]
	case len(r.taken) > 0:
		sh := r.taken[0]
		if r.give(sh, true, r.oneIn(8), news); sh.kept {
			r.idle = append(r.idle, sh)
		}
		r.taken = r.taken[1:]
	}
}

func total(shares []*Share) (n int64) {
	for _, sh := range shares {
		n += sh.N
	}
	return n
}

func afterEachStep(t *testing.T, check func(r *stockRig) error) {
	t.Helper()
	for _, lines := range []int{3, 30} {
		for seed := range uint64(100) {
			r := newStockRig(seed, lines)
			for step := range 300 {
				r.step()
				if err := check(r); err != nil {
					t.Fatalf("%d lines, seed %d, step %d: %v", lines, seed, step, err)
				}
			}
		}
	}
}

func TestStockCountsWhatIsUsedReservedAndKept(t *testing.T) {
	afterEachStep(t, func(r *stockRig) error {
		used, reserved, kept := total(r.taken), int64(0), total(r.idle)
		for _, l := range r.lines {
			if l.kept {
				kept += l.reservation
			} else {
				reserved += l.reservation
			}
		}
		if r.used != used || r.reserved != reserved || r.kept != kept || used > r.Size {
			return fmt.Errorf("of %d, used, reserved and kept are %d, %d and %d, want %d, %d and %d",
				r.Size, r.used, r.reserved, r.kept, used, reserved, kept)
		}
		return nil
	})
}

// A line that is not told leaves its waiter parked. One that is told in vain costs
// each freed share a review, and may take what is reserved for another.
func TestStockWakesJustTheLinesWithAJobThatCouldPass(t *testing.T) {
	afterEachStep(t, func(r *stockRig) error {
		var news []*shareLine
		r.wake(&news)
		for i, l := range r.lines {
			free := r.Size - r.used
			if l.reservation == 0 || l.kept {
				free -= r.reserved
			}
			if told, want := slices.Contains(news, l), 0 < l.least && l.least <= free; told != want {
				return fmt.Errorf("line %d, which needs %d to pass and could have %d: told = %t", i, l.least, free, told)
			}
		}
		return nil
	})
}
