package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// take asks p for one of r, and keeps that until release is called.
func take(t *testing.T, p *bobbin.Pool, r *bobbin.Resource) (release func()) {
	f := submit(t.Context(), p, untilCanceled, bobbin.Uses(r, 1))
	synctest.Wait()
	return func() {
		f.Cancel(nil)
		synctest.Wait()
	}
}

func TestPoolThatIsAlwaysBusyGetsItsTurnAtAResource(t *testing.T) {
	for _, parked := range []int{0, 1} {
		bubble(t, fmt.Sprint(parked, " parked"), func(t *testing.T) {
			busy, eager, r := poolOf(t, 1+parked), poolOf(t, 2), bobbin.NewResource("r", 1)
			for range parked {
				launch(busy, func(ctx context.Context) error { return bobbin.RunGroup(ctx, running(sleepFor(time.Hour))) })
			}
			for range 100 {
				mustGo(t, eager, detached(sleepFor(time.Second)), bobbin.Uses(r, 1))
			}
			pass(time.Second / 2)
			f := submit(bg, busy, succeed, bobbin.Uses(r, 1))
			for range 100 {
				mustGo(t, busy, detached(sleepFor(time.Second)))
			}
			pass(10 * time.Second)
			wantEqual(t, "it has had its turn", isClosed(f.Done()), true)
		})
	}
}

func TestShareThatIsKeptForABusyPoolIsGivenUpWhenThatPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy, eager, r := poolOf(t, 1), poolOf(t, 2), bobbin.NewResource("r", 1)
		launch(busy, sleepFor(time.Hour))
		for range 10 {
			launch(eager, sleepFor(time.Second), bobbin.Uses(r, 1))
		}
		pass(time.Second / 2)
		for range 4 {
			launch(busy, succeed, bobbin.Uses(r, 1))
			pass(time.Second)
		}
		wantEqual(t, "tasks running while the share is kept", eager.Stats().Busy, 0)
		busy.Pause()
		synctest.Wait()
		wantEqual(t, "tasks running once it has paused", eager.Stats().Busy, 1)
		pass(time.Minute)
		wantEqual(t, "tasks held up during the pause", eager.Stats().Held, 0)
	})
}

func TestShareIsNotKeptForAPoolWhoseWorkersAreAllParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, r := poolOf(t, 1), poolOf(t, 1), bobbin.NewResource("r", 1)
		for range 10 {
			mustGo(t, second, detached(sleepFor(time.Second)), bobbin.Uses(r, 1))
		}
		waiter := submit(bg, first, func(ctx context.Context) error { return second.Wait(within(t, ctx, time.Hour)) })
		for range 10 {
			pass(time.Second * 3 / 4)
			mustGo(t, first, nop, bobbin.Uses(r, 1))
		}
		wantErr(t, await(waiter), nil)
	})
}

// outrun has p take a and b in turn, so that they are never free together, until a is kept
// from it for the task that ask submits. Then p has b, and waits for a.
func outrun(t *testing.T, p *bobbin.Pool, a, b *bobbin.Resource, ask func()) (releaseA, releaseB func()) {
	releaseA = take(t, p, a)
	ask()
	for range 11 {
		releaseB = take(t, p, b)
		releaseA()
		if releaseA = take(t, p, a); p.Stats().Held == 1 {
			return releaseA, releaseB
		}
		releaseB()
	}
	t.Fatal("no share was ever kept")
	return nil, nil
}

func TestShareIsNotKeptForATaskThatLacksAPlaceUnderItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, a, b := poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
		wantErr(t, bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
			releaseA, releaseB := outrun(t, other, a, b, func() { g.Go(succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1)) })
			defer releaseA()
			g.Go(sleepFor(time.Hour))
			synctest.Wait()
			releaseB()
			wantEqual(t, "tasks that a full group holds up", other.Stats().Held, 0)
			return nil
		}, bobbin.Limit(1)), nil)
	})
}

func TestSharesAreKeptForAnUnluckyTaskUnlessItsPoolIsPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := poolOf(t, 1), poolOf(t, 4)
		a, b := bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
		var both *bobbin.Future[int]
		releaseA, releaseB := outrun(t, second, a, b, func() { both = submit(bg, first, succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1)) })
		defer releaseB()
		first.Pause()
		synctest.Wait()
		wantEqual(t, "tasks that a paused pool holds up", second.Stats().Held, 0)
		releaseA()
		first.Resume()
		wantEqual(t, "it ran without b", isClosed(both.Done()), false)
	})
}

func TestDependencyOnAnotherPoolPassesALargeRequest(t *testing.T) {
	type waitFor func(ctx context.Context, p *bobbin.Pool, after bobbin.TaskOption) error
	adding := func(after bobbin.TaskOption) groupBody {
		return func(_ context.Context, g *bobbin.Group) error { g.Go(succeed, after); return nil }
	}
	for name, wait := range map[string]waitFor{
		"future": func(ctx context.Context, p *bobbin.Pool, after bobbin.TaskOption) error {
			return await(submit(ctx, p, succeed, bobbin.After(submit(ctx, p, succeed, after))))
		},
		"group": func(ctx context.Context, p *bobbin.Pool, after bobbin.TaskOption) error {
			return p.Group(ctx, adding(after))
		},
		"RunGroup": func(ctx context.Context, _ *bobbin.Pool, after bobbin.TaskOption) error {
			return bobbin.RunGroup(ctx, adding(after))
		},
	} {
		bubble(t, name, func(t *testing.T) {
			first, second, third, r := poolOf(t, 1), poolOf(t, 2), poolOf(t, 1), bobbin.NewResource("r", 2)
			holder := submit(bg, first, func(ctx context.Context) error {
				mustGo(t, second, nop, bobbin.Uses(r, 2))
				mustGo(t, second, nop, bobbin.Uses(r, 1), bobbin.Key("ahead"))
				small := submit(bg, second, succeed, bobbin.Uses(r, 1), bobbin.Key("ahead"))
				return wait(ctx, first, bobbin.After(submit(bg, third, succeed, bobbin.After(small))))
			}, bobbin.Uses(r, 1))
			wantErr(t, await(holder), nil)
		})
	}
}

type noLimit struct{}

func (noLimit) Wait(context.Context) error { return nil }

// Each pool looks at its line again whenever it decides whether to ask its rate.
func TestPoolsThatCannotUseAShareDoNotPassItBackAndForth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, r := poolOf(t, 2), bobbin.NewResource("r", 1)
		release := take(t, other, r)
		slow := submit(bg, other, sleepFor(time.Second))
		var users []*bobbin.Future[int]
		for range 2 {
			p := newPool(t, bg, bobbin.Config{Workers: 1, Rate: noLimit{}})
			submit(bg, p, func(context.Context) error { return await(slow) })
			synctest.Wait()
			users = append(users, submit(bg, p, succeed, bobbin.Uses(r, 1)))
		}
		release()
		for _, f := range users {
			wantErr(t, await(f), nil)
		}
	})
}

// slowRate lets a task start that long after it is asked.
type slowRate time.Duration

func (d slowRate) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Duration(d)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestShareIsNotKeptForAPoolThatWaitsForItsRate(t *testing.T) {
	for _, size := range []int64{1, 4} {
		for _, pools := range []int{1, 2} {
			bubble(t, fmt.Sprint("size ", size, ", pools with a rate ", pools), func(t *testing.T) {
				uses, wantElapsed := bobbin.Uses(bobbin.NewResource("r", size), 1), stopwatch(t)
				free := poolOf(t, 8)
				done := spawn(func() error { return free.Group(bg, repeating(200*int(size), sleepFor(time.Second)), uses) })
				pass(time.Second / 2)
				var rated []*bobbin.Pool
				for range pools {
					p := newPool(t, bg, bobbin.Config{Workers: 2, Rate: slowRate(time.Minute)})
					for range 5 {
						launch(p, succeed, uses)
					}
					rated = append(rated, p)
				}
				wantErr(t, <-done, nil)
				wantElapsed(200 * time.Second)
				for _, p := range rated {
					wantEqual(t, "tasks completed at one a minute", p.Stats().Completed, 3)
				}
				for _, p := range rated {
					wantErr(t, p.Close(), nil)
				}
			})
		}
	}
}

func TestTaskGetsBothAPermitAndAShareThoughOthersAlwaysWantEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uses := bobbin.Uses(bobbin.NewResource("r", 1), 1)
		free, rated := poolOf(t, 2), newPool(t, bg, bobbin.Config{Workers: 2, Rate: slowRate(10 * time.Second)})
		done := spawn(func() error { return free.Group(bg, repeating(1000, sleepFor(700*time.Millisecond)), uses) })
		others := spawn(func() error { return rated.Group(bg, repeating(100, succeed)) })
		pass(time.Second / 2)
		wantErr(t, awaitWith(within(t, bg, time.Minute), launch(rated, succeed, uses)), nil)
		wantErr(t, errors.Join(<-done, <-others), nil)
	})
}

func TestRateIsNoLongerAwaitedForATaskThatMissedItsShareAndWasCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uses, gate := bobbin.Uses(bobbin.NewResource("r", 1), 1), newRateGate(0)
		free, rated := poolOf(t, 2), newPool(t, bg, bobbin.Config{Rate: gate})
		done := spawn(func() error { return free.Group(bg, repeating(10, sleepFor(time.Second)), uses) })
		pass(time.Second / 2)
		f := launch(rated, mustNotRun(t), uses)
		gate.want(t, 0, 0)
		pass(5 * time.Second)
		wantEqual(t, "calls of Wait in progress", gate.waiting.Load(), 1)
		f.Cancel(nil)
		synctest.Wait()
		wantEqual(t, "calls of Wait in progress", gate.waiting.Load(), 0)
		wantErr(t, <-done, nil)
	})
}

func TestTaskGetsAShareThatIsFreeOnlyForMomentsBetweenPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uses := bobbin.Uses(bobbin.NewResource("r", 1), 1)
		free, rated := poolOf(t, 2), newPool(t, bg, bobbin.Config{Workers: 2, Rate: slowRate(2 * time.Second), IdleTimeout: bobbin.Forever})
		done := spawn(func() (err error) {
			for i := 0; i < 200 && err == nil; i++ {
				err = await(submit(bg, free, sleepFor(700*time.Millisecond), uses))
				time.Sleep(time.Microsecond)
			}
			return err
		})
		others := spawn(func() error { return rated.Group(bg, repeating(100, succeed)) })
		pass(time.Second / 2)
		wantErr(t, awaitWith(within(t, bg, time.Minute), launch(rated, succeed, uses, bobbin.Priority(1))), nil)
		wantErr(t, errors.Join(<-done, <-others), nil)
	})
}

func TestLargeRequestOfAPausedPoolHoldsUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused, other, r := poolOf(t, 1), poolOf(t, 8), bobbin.NewResource("r", 8)
		random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
		var work time.Duration
		for range 800 {
			length := time.Duration(500+random.IntN(1000)) * time.Millisecond
			work += length
			launch(other, sleepFor(length), bobbin.Uses(r, 1))
		}
		synctest.Wait()
		paused.Pause()
		large := launch(paused, succeed, bobbin.Uses(r, 7))
		wantErr(t, other.Wait(bg), nil)
		wantBetween(t, "time", time.Since(began), work/8, work/8+3*time.Second)
		saturate(t, r, time.Second)
		paused.Resume()
		wantErr(t, awaitWith(within(t, bg, 2*time.Second), large), nil)
	})
}

// Its turn has come and gone by the time that it is awaited.
func TestLargeRequestOfAPausedPoolHoldsUpOthersOnceATaskAwaitsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, r, large := poolOf(t, 1), poolOf(t, 2), bobbin.NewResource("r", 2), make(chan *bobbin.Future[int])
		waiter := launch(p, func(ctx context.Context) error { return awaitWith(within(t, ctx, time.Minute), <-large) })
		release := take(t, other, r)
		p.Pause()
		f := launch(p, succeed, bobbin.Uses(r, 2))
		release()
		release = take(t, other, r)
		large <- f
		synctest.Wait()
		launch(other, succeed, bobbin.Uses(r, 1))
		wantEqual(t, "tasks held up", other.Stats().Held, 1)
		release()
		wantErr(t, await(waiter), nil)
	})
}

func TestTaskIsHeldAgainIfItsShareWasTakenDuringAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, r := poolOf(t, 1), poolOf(t, 2), bobbin.NewResource("r", 1)
		launch(p, sleepFor(time.Hour))
		release := take(t, other, r)
		p.Pause()
		launch(p, succeed, bobbin.Uses(r, 1))
		defer take(t, other, r)()
		release()
		p.Resume()
		wantEqual(t, "tasks held", p.Stats().Held, 1)
	})
}
