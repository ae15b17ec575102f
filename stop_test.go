package bobbin_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

func TestStopRefusesOutsideWorkAndDrainsUnderEveryPolicy(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, policy := range allPolicies {
			p := open(bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy})
			release := occupy(t, p.Pool, 1)
			var j journal
			mustGo(t, p.Pool, j.task("queued"))
			p.owner.Stop()
			p.owner.Stop()
			wantRefused(t, bg, p.Pool)
			release()
			<-p.owner.Done() // Stop alone gets there.
			j.want(t, "queued")
			wantRefused(t, bg, p.Pool)
			wantErr(t, p.owner.Close(), nil)
		}
	})
}

func TestStopFromATaskWakesBlockedSubmitters(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p, start := open(bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue}), time.Now()
		mustGo(t, p.Pool, func(context.Context) { time.Sleep(time.Second); p.owner.Stop(); time.Sleep(time.Hour) })
		future := spawn(func() error { return await(submit(bg, p.Pool, mustNotRun(t))) })
		wantErr(t, p.Go(bg, detached(mustNotRun(t))), bobbin.ErrStopped)
		wantErr(t, <-future, bobbin.ErrStopped)
		wantEqual(t, "woken after", time.Since(start), time.Second)
	})
}

func TestAcceptedWorkFinishesWhole(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 1})
		var j journal
		mustGo(t, p.Pool, func(ctx context.Context) {
			<-bobbin.Stopping(ctx)
			wantErr(t, ctx.Err(), nil)
			wantErr(t, p.Group(bg, running(j.step("group"))), nil)
			wantErr(t, await(submit(bg, p.Pool, j.step("future"))), nil)
			wantErr(t, p.Go(bg, j.task("go")), nil)
			wantErr(t, <-spawn(func() error { return p.Go(ctx, nop) }), bobbin.ErrStopped)
		})
		group := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				time.Sleep(time.Hour)
				g.Go(j.step("open"))
				return nil
			})
		})
		synctest.Wait()
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "group future go open")
		wantErr(t, <-group, nil)
	})
}

func TestStoppingShowsAnAbortThatIsBehindOtherCallbacks(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		token, seen := cancellation.New(bg), make(chan bool)
		p := open(token, bobbin.Config{})
		mustGo(t, p.Pool, func(ctx context.Context) {
			<-ctx.Done()
			seen <- isClosed(bobbin.Stopping(ctx))
		})
		synctest.Wait()
		_, err := cancellation.Register(token, func(error) { wantEqual(t, "Stopping", <-seen, true) })
		wantErr(t, err, nil)
		token.Cancel(errAbort)
		wantErr(t, p.owner.Close(), errAbort)
	})
}

func TestStoppingReachesEveryKindOfTask(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, stop := range []func(stopper){stopper.Stop, func(s stopper) { s.Abort(nil) }} {
			p := open(bg, bobbin.Config{Workers: 4})
			watch := func(ctx context.Context) error { <-bobbin.Stopping(cancellation.New(ctx)); return nil }
			mustGo(t, p.Pool, detached(watch))
			submit(bg, p.Pool, watch)
			submit(bg, p.Pool, func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(watch)) })
			group := spawn(func() error { return p.Group(bg, running(watch)) })
			synctest.Wait()
			wantEqual(t, "Busy", p.Stats().Busy, 4)
			stop(p.owner)
			<-p.owner.Done()
			wantErr(t, <-group, nil)
		}
		wantEqual(t, "stopping with no owner", isClosed(bobbin.Stopping(bg)), false)
	})
}

func TestDrainDoesNotCancelWhatAGoTaskLeftRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := newScope(t, bg, "app")
		first, second := newPool(t, ctx, bobbin.Config{}), newPool(t, ctx, bobbin.Config{})
		slow := func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() }
		var handedOn, inNewPool *bobbin.Future[int]
		inTask(t, first, func(ctx context.Context) {
			handedOn = submit(ctx, second, slow)
			inNewPool = submit(bg, newPool(t, ctx, bobbin.Config{}), slow)
		})
		wantErr(t, first.Close(), nil)
		wantErr(t, await(handedOn), nil)
		wantErr(t, await(inNewPool), nil)
		wantErr(t, s.Close(), nil)
	})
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
