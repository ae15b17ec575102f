package profile

import (
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin"
)

// maxOffset bounds a point on the timeline, so that two can be added.
const maxOffset = bobbin.Forever / 2

// check returns the first fault in p that would trip or mislead a report. Read
// and the writers call it, since a Profile may come from anywhere.
func (p *Profile) check() error {
	c := checker{record: "the profile", index: None}
	c.offsets(p.Wall)
	c.counts(int64(p.GOMAXPROCS), p.OmittedSpans, p.OmittedBands, p.OmittedPauses)
	c.process(&p.Process)
	each(&c, "phase", p.Phases, func(r *Phase) {
		c.ref("parent", r.Parent, None, c.index)
		c.stretch(r.Start, r.End)
		c.lengths(r.Wall, r.Busy, r.LongestBusy)
		c.counts(r.Scopes, r.Tasks)
		c.process(r.Process)
		if u := r.Utilization; u != nil && !(*u >= 0 && *u <= 1) {
			c.fail("utilization %v is not between 0 and 1", *u)
		}
	})
	each(&c, "pool", p.Pools, func(r *Pool) {
		c.ref("phase", r.Phase, None, len(p.Phases))
		c.stretch(r.Start, r.End)
		c.lengths(r.Wall)
		c.counts(int64(r.Limit), int64(r.PeakWorkers))
		c.totals(&r.Totals)
	})
	each(&c, "worker", p.Workers, func(r *Worker) {
		c.ref("pool", r.Pool, 0, len(p.Pools))
		c.stretch(r.Start, r.End)
		c.lengths(r.Busy, r.Idle)
		c.counts(r.Tasks, int64(r.Thread))
		c.cpu(r.CPU)
	})
	each(&c, "task name", p.Names, func(r *TaskName) {
		c.ref("pool", r.Pool, None, len(p.Pools))
		c.totals(&r.Totals)
	})
	each(&c, "share", p.Shares, func(r *Share) {
		c.place(p, place{r.Phase, r.Pool, r.Worker})
		c.lengths(r.Busy)
		c.counts(r.Tasks)
	})
	each(&c, "queue", p.Queues, func(r *Queue) {
		c.ref("pool", r.Pool, 0, len(p.Pools))
		c.counts(int64(r.Peak))
		c.lengths(r.Time)
	})
	each(&c, "hold", p.Holds, func(r *Hold) {
		c.ref("pool", r.Pool, None, len(p.Pools))
		c.counts(r.Tasks)
		c.lengths(r.Time, r.Longest)
	})
	each(&c, "span", p.Spans, func(r *Span) { c.span(p, r) })
	each(&c, "slowest task", p.Slowest, func(r *Span) { c.span(p, r) })
	each(&c, "band", p.Bands, func(r *Band) {
		c.ref("phase", r.Phase, 0, len(p.Phases))
		c.stretch(r.Start, r.End)
	})
	each(&c, "pause", p.Pauses, func(r *Pause) { c.stretch(r.Start, r.End) })
	if p.Path != nil {
		c.path(p, p.Path)
	}
	return c.err
}

func (c *checker) path(p *Profile, path *Path) {
	c.record, c.index = "the critical path", None
	c.stretch(path.Start, p.Wall)
	c.lengths(path.Length, path.Work)
	c.counts(path.Tasks, path.OmittedSteps)
	if !(path.Gain >= 1 && path.Gain <= math.MaxFloat64) {
		c.fail("gain %v is out of range", path.Gain)
	}
	each(c, "part of the critical path", path.Parts, func(r *Part) {
		c.lengths(r.Length)
		c.counts(r.Tasks)
	})
	each(c, "step", path.Steps, func(r *Step) {
		c.stretch(r.Start, r.End)
		c.offsets(r.Length)
		if r.Task != nil {
			c.span(p, r.Task)
		}
	})
}

// A checker keeps the first fault, with the record in which it lies.
type checker struct {
	record string
	index  int
	err    error
}

func each[T any](c *checker, record string, list []T, check func(*T)) {
	for i := 0; i < len(list) && c.err == nil; i++ {
		c.record, c.index = record, i
		check(&list[i])
	}
}

func (c *checker) fail(format string, args ...any) {
	if c.err != nil {
		return
	}
	where := c.record
	if c.index != None {
		where = fmt.Sprint(c.record, " ", c.index)
	}
	c.err = fmt.Errorf("profile: damaged: in %s, %s", where, fmt.Sprintf(format, args...))
}

func (c *checker) ref(what string, i, lo, hi int) {
	if i < lo || i >= hi {
		c.fail("%s %d is out of range", what, i)
	}
}

func (c *checker) place(p *Profile, at place) {
	c.ref("phase", at.phase, 0, len(p.Phases))
	c.ref("pool", at.pool, None, len(p.Pools))
	c.ref("worker", at.worker, None, len(p.Workers))
	if c.err == nil && at.worker != None && p.Workers[at.worker].Pool != at.pool {
		c.fail("worker %d is not of pool %d", at.worker, at.pool)
	}
}

func (c *checker) span(p *Profile, s *Span) {
	c.place(p, place{s.Phase, s.Pool, s.Worker})
	c.offsets(s.Start, s.Wait, s.Run, s.Busy, s.Held)
	if s.Outcome > bobbin.OutcomeRetried {
		c.fail("outcome %d is unknown", s.Outcome)
	}
}

func (c *checker) counts(counts ...int64) {
	for _, n := range counts {
		if n < 0 {
			c.fail("count %d is negative", n)
		}
	}
}

func (c *checker) lengths(lengths ...time.Duration) {
	for _, d := range lengths {
		if d < 0 {
			c.fail("time %v is negative", d)
		}
	}
}

func (c *checker) offsets(offsets ...time.Duration) {
	for _, d := range offsets {
		if d < 0 || d > maxOffset {
			c.fail("time %v is out of range", d)
		}
	}
}

func (c *checker) stretch(start, end time.Duration) {
	c.offsets(start, end)
	if end < start {
		c.fail("end %v is before start %v", end, start)
	}
}

func (c *checker) cpu(t *CPUTime) {
	if t != nil {
		c.lengths(t.User, t.Total)
	}
}

func (c *checker) process(p *Process) {
	if p != nil {
		c.cpu(p.CPU)
		c.lengths(p.GCPause)
		c.counts(p.GCs)
	}
}

func (c *checker) totals(t *Totals) {
	c.counts(t.Tasks, t.ByCallers, t.Running, t.Failed, t.Panicked, t.Skipped, t.Dropped, t.Retried)
	c.lengths(t.Busy)
	for _, d := range []*Distribution{t.Wait, t.Run} {
		if d != nil {
			c.lengths(d.Mean, d.P50, d.P90, d.P99, d.Max)
		}
	}
}
