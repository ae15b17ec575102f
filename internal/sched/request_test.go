package sched

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// A promptRig calls one stock as the schedulers of several prompt lines would. A line
// is reviewed only when it changes, is told to or is listed, so a lost wake-up shows.
type promptRig struct {
	*stock
	lines []*promptLine
	news  []*shareLine // on its way
	taken []*Share
}

type promptLine struct {
	shareLine
	first    int64      // the need of a job at its front that does not pass, or 0
	requests []*request // oldest first
	listed   bool
}

func newPromptRig(size int64, lines int) *promptRig {
	r := &promptRig{stock: NewResource("r", size).bind("")}
	for range lines {
		r.lines = append(r.lines, &promptLine{shareLine: shareLine{stock: r.stock, want: want{prompt: true}}})
	}
	return r
}

func (r *promptRig) reviewLine(l *promptLine) chance {
	var least int64
	for _, q := range l.requests {
		if least == 0 || q.need < least {
			least = q.need
		}
	}
	c := r.review(&l.shareLine, l.first, least, true, false, &r.news)
	l.listed = c.first || c.passing > 0
	return c
}

func (r *promptRig) add(l *promptLine, need int64) {
	l.requests = append(l.requests, r.addRequest(&l.shareLine, need))
	r.reviewLine(l)
}

func (r *promptRig) withdraw(l *promptLine, i int) {
	r.removeRequest(l.requests[i])
	l.requests = slices.Delete(l.requests, i, i+1)
	r.reviewLine(l)
}

// hear reviews the line that the ith item of news is for.
func (r *promptRig) hear(i int) {
	told := r.news[i]
	r.news = slices.Delete(r.news, i, i+1)
	r.reviewLine(r.lines[r.indexOf(told)])
}

func (r *promptRig) indexOf(told *shareLine) int {
	return slices.IndexFunc(r.lines, func(l *promptLine) bool { return &l.shareLine == told })
}

// claim starts a job of l, which is listed, if one can still take its share.
func (r *promptRig) claim(l *promptLine) {
	switch c := r.reviewLine(l); {
	case c.first:
		if r.start(l.first, &l.shareLine, false) {
			l.first = 0
		}
		r.reviewLine(l)
	case c.passing > 0:
		i := slices.IndexFunc(l.requests, func(q *request) bool { return q.need <= c.passing })
		r.start(l.requests[i].need, nil, true)
		r.withdraw(l, i)
	}
}

func (r *promptRig) start(need int64, l *shareLine, pass bool) bool {
	sh := &Share{N: need}
	ok := r.take(sh, l, pass, &r.news)
	if ok {
		r.taken = append(r.taken, sh)
	}
	return ok
}

func (r *promptRig) endOldest() {
	r.give(r.taken[0], true, false, &r.news)
	r.taken = r.taken[1:]
}

// settle lets the schedulers act, and reports whether they ran out of things to do.
func (r *promptRig) settle() bool {
	for range 10_000 {
		if len(r.news) > 0 {
			r.hear(0)
		} else if i := slices.IndexFunc(r.lines, func(l *promptLine) bool { return l.listed }); i >= 0 {
			r.claim(r.lines[i])
		} else {
			return true
		}
	}
	return false
}

func (r *promptRig) step(rng *rand.Rand) {
	l, need := r.lines[rng.IntN(len(r.lines))], 1+rng.Int64N(r.Size)
	switch action := rng.IntN(12); {
	case action < 2:
		r.add(l, need)
	case action == 2 && len(l.requests) > 0:
		r.withdraw(l, rng.IntN(len(l.requests)))
	case action == 3:
		l.first = need - 1
		r.reviewLine(l)
	case action == 4:
		r.start(need, nil, true)
	case action < 7 && len(r.taken) > 0:
		r.endOldest()
	case action < 10 && len(r.news) > 0:
		r.hear(rng.IntN(len(r.news)))
	case l.listed:
		r.claim(l)
	}
}

func afterEachPromptStep(t *testing.T, check func(r *promptRig, rng *rand.Rand) error) {
	t.Helper()
	for _, lines := range []int{3, 30} {
		for seed := range uint64(100) {
			rng := rand.New(rand.NewPCG(seed, 0))
			r := newPromptRig(1+rng.Int64N(8), lines)
			for step := range 300 {
				r.step(rng)
				if err := check(r, rng); err != nil {
					t.Fatalf("%d lines, seed %d, step %d: %v", lines, seed, step, err)
				}
			}
		}
	}
}

func TestRequestWaitsOrIsCalledInALineThatWillBeReviewed(t *testing.T) {
	afterEachPromptStep(t, func(r *promptRig, _ *rand.Rand) error {
		var called int64
		for i, l := range r.lines {
			for _, q := range l.requests {
				if waiting := q.inWaiting.Listed(); waiting == (l.called == q) {
					return fmt.Errorf("a request of line %d: waiting = called = %t", i, waiting)
				}
			}
			if l.called == nil {
				continue
			}
			if !slices.Contains(l.requests, l.called) {
				return fmt.Errorf("line %d is called for a request that has gone", i)
			}
			if !l.listed && !slices.Contains(r.news, &l.shareLine) {
				return fmt.Errorf("line %d is called, but is neither listed nor told", i)
			}
			called += l.called.need
		}
		if r.prompt.called != called {
			return fmt.Errorf("called requests count as %d, want %d", r.prompt.called, called)
		}
		return nil
	})
}

func TestNoRequestIsLeftWaitingForWhatIsFree(t *testing.T) {
	afterEachPromptStep(t, func(r *promptRig, rng *rand.Rand) error {
		if rng.IntN(10) > 0 {
			return nil
		}
		if !r.settle() {
			return errors.New("the lines wake each other without end")
		}
		for i, l := range r.lines {
			for _, q := range l.requests {
				if q.need <= r.free() {
					return fmt.Errorf("line %d waits for %d, though %d is free", i, q.need, r.free())
				}
			}
		}
		return nil
	})
}

func (r *promptRig) wantTold(t *testing.T, want ...int) {
	t.Helper()
	var told []int
	for _, l := range r.news {
		told = append(told, r.indexOf(l))
	}
	if !slices.Equal(told, want) {
		t.Fatalf("lines %v are told, want %v", told, want)
	}
}

func TestFreedShareCallsOnlyTheOldestRequestsThatItCouldServe(t *testing.T) {
	r := newPromptRig(4, 5)
	r.start(3, nil, false)
	r.start(1, nil, false)
	for i, need := range []int64{4, 2, 2, 1, 1} {
		r.add(r.lines[i], need)
	}
	r.endOldest()
	r.wantTold(t, 1, 3)
}

func TestReservedShareCallsNoRequest(t *testing.T) {
	r := newPromptRig(2, 3)
	r.start(2, nil, false)
	r.lines[0].first = 1
	r.reviewLine(r.lines[0])
	r.add(r.lines[1], 2)
	r.add(r.lines[2], 1)
	r.endOldest()
	r.wantTold(t, 0, 2)
}

// The job that it is kept for may be waiting for the task that awaits this one.
func TestKeptShareCallsARequest(t *testing.T) {
	r := newPromptRig(1, 1)
	r.start(1, nil, false)
	r.add(r.lines[0], 1)
	r.give(r.taken[0], true, true, &r.news)
	r.wantTold(t, 0)
}

func TestRequestThatIsCalledInVainKeepsItsPlace(t *testing.T) {
	r := newPromptRig(1, 3)
	r.start(1, nil, false)
	r.add(r.lines[0], 1)
	r.add(r.lines[1], 1)
	r.endOldest()
	r.wantTold(t, 0)

	r.start(1, nil, true) // a newcomer is quicker
	r.hear(0)
	r.add(r.lines[2], 1)
	r.endOldest()
	r.wantTold(t, 0)
}
