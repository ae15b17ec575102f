package stress

// Drawing the scheduling options, and checking what each promises.

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

// optionOdds says how rare each option is. All are 0 unless the program schedules.
type optionOdds struct{ priority, key, delay, after, uses, timeout, retry, onDone int }

func chooseOptionOdds(d *dice) optionOdds {
	draw := func() int { return pick(d, 0, 0, 1, 2, 4, 20) }
	return optionOdds{draw(), draw(), draw(), draw(), draw(), draw(), draw(), draw()}
}

// A schedule is a task's options, and what has come of them.
type schedule struct {
	// Set before the submit.
	opts    []bobbin.TaskOption
	turn    *turn
	shares  []share
	delay   time.Duration
	due     time.Time
	after   []*future
	timeout time.Duration
	retries bool
	onDone  bool

	submitted atomic.Bool  // its submit has returned
	heard     atomic.Int32 // calls of OnDone

	// Plain, so that the race detector checks that each attempt ends before the
	// next starts, and the last before OnDone.
	attempts int
	between  bool // its policy has asked for an attempt that has not started
	heardErr error
}

// mayBeHeld reports whether the task can be passed by later ones for more than its priority.
func (s *schedule) mayBeHeld() bool {
	return s.turn != nil || s.shares != nil || s.delay != 0 || s.after != nil || s.retries
}

// drawOptions gives t options that work where it is going, and cannot deadlock.
// It is in line l, which may be nil, unless they let it leave that. It may have
// any key from firstKey on.
func (a *actor) drawOptions(t *task, l *line, firstKey int) {
	d, odds, p := &a.dice, a.odds.options, t.pool
	if p == nil || t.group != nil || p.holds() {
		a.drawHolds(t, firstKey)
	}
	if p != nil && d.oneIn(odds.priority) {
		t.opts, l = append(t.opts, bobbin.Priority(d.size(40)-3)), nil
	}
	if d.oneIn(odds.timeout) {
		t.timeout = pick(d, tick, tick, 2*tick, time.Hour)
		t.opts = append(t.opts, bobbin.TaskTimeout(t.timeout))
	}
	if !t.loose && d.oneIn(odds.retry) {
		t.retries, t.opts = true, append(t.opts, bobbin.Retry(t.policy))
	}
	if t.retries || d.oneIn(odds.onDone) { // only OnDone can tell which attempt was the last
		t.onDone, t.opts = true, append(t.opts, bobbin.OnDone(t.done))
		t.expectOnDone(1)
	}
	if t.mayBeHeld() {
		t.counts().holding.Store(true)
	} else if l != nil {
		l.add(t)
	}
}

func (a *actor) drawHolds(t *task, firstKey int) {
	d, odds := &a.dice, a.odds.options
	if d.oneIn(odds.delay) && (a.delays.Add(1) < 200 || d.oneIn(100)) { // on a short queue each costs a tick
		t.delay = pick(d, tick, tick, 2*tick, 3*tick)
		t.due, t.opts = time.Now().Add(t.delay), append(t.opts, bobbin.Delay(t.delay))
	}
	if d.oneIn(odds.after) {
		for _, f := range a.recent {
			if f != nil && t.mayWaitFor(f.pool) && f.submitter.firstLock >= t.firstLock && (f.submitter.confined || !t.confined) && !d.oneIn(3) {
				t.after, t.opts = append(t.after, f), append(t.opts, bobbin.After(f.handle))
			}
		}
	}
	if firstKey < keyCount && d.oneIn(odds.key) {
		t.useKey(firstKey + d.size(keyCount-firstKey) - 1)
	}
	if t.shares == nil && d.oneIn(odds.uses) {
		t.shares = a.drawShares(&t.standing)
		for _, s := range t.shares {
			t.opts = append(t.opts, s.option())
		}
	}
}

// drawDefaults gives g options for all its tasks.
func (a *actor) drawDefaults(g *group) (opts []bobbin.GroupOption) {
	d, odds := &a.dice, a.odds.options
	if p := g.pool; p != nil {
		if odds.key > 0 && (p.cfg.PerKey <= 1 || a.held < p.id) && (g.limit == unlimited || d.oneIn(2)) {
			if g.firstKey = a.firstLock; g.limit != unlimited {
				g.standing.lockedTo(keyCount - 1) // a task that has a key may be waiting for their Limit places
			}
		}
		if d.oneIn(2 * odds.priority) {
			opts = append(opts, bobbin.Priority(d.size(40)-3))
		}
	}
	if d.oneIn(4 * odds.timeout) {
		g.timeout = pick(d, tick, time.Hour)
		opts = append(opts, bobbin.TaskTimeout(g.timeout))
	}
	if g.retries = d.oneIn(4 * odds.retry); g.retries {
		opts = append(opts, bobbin.Retry(func(ctx context.Context, attempt int, err error) (time.Duration, bool) {
			if t, own := err.(*task); own {
				return t.policy(ctx, attempt, err)
			}
			return 0, false
		}))
	}
	if d.oneIn(4 * odds.uses) {
		g.shares = a.drawShares(&g.standing)
		for _, s := range g.shares {
			opts = append(opts, s.option())
		}
	}
	return opts
}

// noteSubmitted is called when t's submit has returned.
func (t *task) noteSubmitted() {
	t.submitted.Store(true)
	if t.delay > 0 {
		t.expectTimer(t.delay)
	} else if t.turn != nil && t.after == nil {
		t.turn.joinedBy.Store(t.turn.clock.Add(1))
	}
}

// expectTimer lets the clock run for d.
func (w *program) expectTimer(d time.Duration) { raise(&w.timersEnd, time.Now().Add(d).UnixNano()) }

// beginAttempt checks that t's options let it start.
func (t *task) beginAttempt() {
	if t.attempts++; t.attempts > 1 {
		if !t.between {
			t.failf("a task ran again although no policy asked for that")
		}
		c := t.counts()
		c.retried.Add(1)
		c.between.Add(-1)
		c.completed.Add(-1)
		t.between, t.returned, t.result = false, false, nil
	} else if t.turn != nil {
		t.takeKey()
	}
	t.useShares(1)
	if t.heard.Load() != 0 {
		t.failf("a task started after its OnDone")
	}
	if !t.due.IsZero() && time.Now().Before(t.due) {
		t.failf("a task started %v early", time.Until(t.due))
	}
	for _, f := range t.after {
		if !closed(f.handle.Done()) || f.hasFailed() {
			t.failf("a task started although a dependency had not succeeded")
		}
	}
	if t.timeout > 0 {
		if deadline, ok := t.ctx.Deadline(); !ok || time.Until(deadline) > t.timeout {
			t.failf("a task with a timeout of %v has the deadline %v", t.timeout, deadline)
		}
	}
}

func (t *task) endAttempt() {
	t.useShares(-1)
	if t.turn != nil && !t.onDone {
		t.turn.holders.Add(-1)
	}
}

func (t *task) policy(_ context.Context, attempt int, err error) (time.Duration, bool) {
	if attempt != t.attempts || !t.returned || err == nil || err != t.result || t.between {
		t.failf("a policy heard of attempt %d and %v, after attempt %d returned %v", attempt, err, t.attempts, t.result)
	}
	if attempt > 3 || t.dice.oneIn(4) {
		return 0, false
	}
	wait := time.Duration(0)
	if t.dice.oneIn(2) && t.delays.Add(1) < 200 {
		wait = tick
		t.expectTimer(wait)
	}
	t.due, t.between = time.Now().Add(wait), true
	t.counts().between.Add(1)
	if t.pool != nil {
		t.pool.overfilled.Store(true)
	}
	return wait, true
}

func (t *task) expectOnDone(n int32) {
	if t.unheard.Add(n); t.group != nil {
		t.group.unheard.Add(n)
	}
}

// done is t's OnDone.
func (t *task) done(err error) {
	if t.heard.Add(1) > 1 {
		t.failf("OnDone ran twice: with %v, and then %v", t.heardErr, err)
		return
	}
	t.heardErr = err
	if t.attempts > 0 {
		t.doneAfterRunning(err)
	} else if err == nil {
		t.failf("OnDone got nil for a task that never ran")
	} else if t.loose && t.pool.cfg.OnDrop == nil {
		t.pool.lost.Add(1) // the log must leave it out
	}
	if t.throw().oneIn(t.odds.hook) {
		t.bystander().meddle()
	}
	if t.pool != nil && t.submitted.Load() {
		t.pool.checkNotJoined("OnDone")
	}
	t.expectOnDone(-1)
}

func (t *task) doneAfterRunning(err error) {
	want := t.result
	if t.loose {
		want = nil
	}
	_, panicked := errors.AsType[*bobbin.PanicError](err)
	if t.returned && !errors.Is(err, want) || !t.returned && !panicked && !errors.Is(err, bobbin.ErrGoexit) {
		t.failf("OnDone got %v; the task returned: %v, with %v", err, t.returned, want)
	}
	var own error = t
	if t.between {
		t.counts().between.Add(-1)
		own = nil // it comes joined to the cause, so its group may take it for an echo
	}
	if t.retries && t.group != nil {
		t.group.note(own, t.returned, t.result)
	}
	if t.turn != nil {
		t.turn.holders.Add(-1)
	}
}

// lostADependency reports whether one of t's dependencies has failed.
func (t *task) lostADependency() bool {
	return slices.ContainsFunc(t.after, (*future).hasFailed)
}
