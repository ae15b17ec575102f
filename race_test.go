package bobbin_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// raceRounds is how often a race is run. A bubble turns a lost wake-up into a failure.
func raceRounds() int { return scaled(500) }

// stagger lets other goroutines get ahead by an amount that varies with the round.
func stagger(round int) {
	for range round % 8 {
		runtime.Gosched()
	}
}

func TestSubmitRacingAStopEndsExactlyOnce(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for round := range raceRounds() {
			var accepted, ran, dropped atomic.Uint64
			p := open(bg, bobbin.Config{Workers: 2, QueueSize: 1 + round%7, WhenFull: allPolicies[round%5],
				OnDrop: func(context.Context, bobbin.Dropped) { dropped.Add(1) }})
			var submitters sync.WaitGroup
			for range 3 {
				submitters.Go(func() {
					for i := range 20 {
						switch err := p.Go(bg, func(context.Context) { ran.Add(1) }); {
						case err == nil:
							accepted.Add(1)
						case !errors.Is(err, bobbin.ErrFull):
							wantErr(t, err, bobbin.ErrStopped)
						}
						stagger(i % 2)
					}
				})
			}
			stagger(round)
			if round%3 == 0 {
				p.owner.Abort(errAbort)
			}
			err := p.owner.Close()
			ended := ran.Load() + dropped.Load()
			submitters.Wait()
			wantEqual(t, "tasks ended at the join", ended, accepted.Load())
			wantEqual(t, "Accepted", p.Stats().Accepted, ended)
			if round%3 != 0 {
				wantErr(t, err, nil)
			} else if allPolicies[round%5] == bobbin.Block && dropped.Load() > 0 {
				wantErr(t, err, errAbort, bobbin.ErrDropped)
			}
		}
	})
}

func TestCancelRacingAClaimRunsOrSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 3)
		for round := range raceRounds() {
			ctx, cancel := context.WithCancelCause(bg)
			runs := 0
			f := submit(ctx, p, func(context.Context) error { runs++; return nil })
			helper := submit(bg, p, func(context.Context) error { return await(f) })
			stagger(round)
			if round%3 == 0 {
				f.Cancel(errBoom)
			}
			cancel(errBoom)
			err := await(f)
			wantEqual(t, "the other waiter's result", await(helper), err)
			if runs != 1 || err != nil {
				wantErr(t, err, errBoom)
				wantEqual(t, "runs of a skipped task", runs, 0)
			}
		}
	})
}

// A tripwire is a context that calls trip at the end of one chosen call of Err or
// Done. That puts an event between two steps of whoever was given the context.
type tripwire struct {
	context.Context
	calls atomic.Int32
	at    int32
	trip  func()
}

func (c *tripwire) Err() error {
	defer c.step()
	return c.Context.Err()
}

func (c *tripwire) Done() <-chan struct{} {
	defer c.step()
	return c.Context.Done()
}

func (c *tripwire) step() {
	if c.calls.Add(1) == c.at {
		c.trip()
	}
}

func TestStopAtAnyStepOfABlockingSubmitRefusesIt(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for at, tripped := int32(1), true; tripped; at++ {
			p := open(bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
			release := occupy(t, p.Pool, 1)
			ctx := &tripwire{Context: bg, at: at, trip: p.owner.Stop}
			result := spawn(func() error { return p.Go(ctx, detached(mustNotRun(t))) })
			synctest.Wait()
			if tripped = ctx.calls.Load() >= at; !tripped {
				p.owner.Stop()
				synctest.Wait()
			}
			wantEqual(t, "submitters still blocked", p.Stats().Blocked, 0)
			release()
			wantErr(t, <-result, bobbin.ErrStopped)
		}
	})
}

func TestFutureCanceledAtAnyStepOfSubmitNeedsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		occupy(t, p, 1)
		for at, tripped := int32(1), true; tripped; at++ {
			token := cancellation.New(bg)
			f := submit(&tripwire{Context: token, at: at, trip: func() { token.Cancel(errBoom) }}, p, mustNotRun(t))
			tripped = !token.Cancel(errBoom)
			synctest.Wait()
			if !isClosed(f.Done()) {
				t.Fatalf("a future cancelled at step %d waits for a worker", at)
			}
			wantErr(t, await(f), errBoom)
			wantEqual(t, "Queued", p.Stats().Queued, 0)
		}
	})
}

func TestGroupRacingAnAbortSucceedsOnlyIfEveryTaskRan(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for round := range raceRounds() {
			p := open(bg, bobbin.Config{Workers: 2})
			var ran atomic.Int32
			leaf := func(context.Context) error { ran.Add(1); runtime.Gosched(); return nil }
			branch := func(ctx context.Context) error { return p.Group(ctx, running(leaf, leaf)) }
			go func() { stagger(round); p.owner.Abort(errAbort) }()
			err := p.Group(bg, running(branch, branch, branch))
			atReturn := ran.Load()
			<-p.owner.Done()
			wantEqual(t, "tasks run", ran.Load(), atReturn)
			if err == nil {
				wantEqual(t, "tasks run by a group that succeeded", atReturn, 6)
			} else if !errors.Is(err, bobbin.ErrStopped) {
				wantErr(t, err, errAbort)
			}
		}
	})
}

func TestGivingUpRacingAFreePlaceIsRefusedOrRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
		for range raceRounds() {
			mustGo(t, p, detached(failAfter(time.Second, nil)))
			ctx, cancel := context.WithTimeout(bg, time.Second)
			ran := false
			err := p.Go(ctx, func(context.Context) { ran = true })
			cancel()
			inTask(t, p, nop)
			wantEqual(t, "ran", ran, err == nil)
		}
	})
}

func TestSubmitRacingRetirementAndResizeIsNeverStranded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 2, IdleTimeout: time.Second})
		for round := range raceRounds() {
			resized := spawn(func() error { return p.Resize(1 + round%3) })
			inTask(t, p, nop)
			wantErr(t, <-resized, nil)
			time.Sleep(time.Second)
		}
	})
}

func TestOrderHoldsWhileTheQueueGrowsUnderAWorker(t *testing.T) {
	for range scaled(100) {
		p, next := poolOf(t, 1), 0
		for i := range 600 {
			_ = p.Go(bg, func(context.Context) {
				if next++; next != i+1 {
					t.Errorf("task %d ran in place %d", i, next-1)
				}
			})
		}
		wantErr(t, p.Close(), nil)
	}
}

func TestNewMemberRacingAScopesCloseIsRefusedOrJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for round := range raceRounds() {
			ctx, s := newScope(t, bg, "app")
			var j journal
			closed := spawn(func() error { defer j.add("closed"); return s.Close() })
			stagger(round)
			inner, _ := newScope(t, ctx, "inner")
			p, err := bobbin.NewPool(inner, bobbin.Config{})
			if err == nil {
				err = p.Go(bg, j.task("task"))
			}
			wantErr(t, <-closed, nil)
			if err == nil {
				j.want(t, "task closed")
			} else {
				wantErr(t, err, bobbin.ErrStopped)
			}
			wantEqual(t, "joined", p == nil || isClosed(p.Done()), true)
		}
	})
}
