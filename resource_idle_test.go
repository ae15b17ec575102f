package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// The readers have db, and cannot end until the writers have had disk.
func TestTasksThatUseBothEndsOfAPipelineDoNotStopIt(t *testing.T) {
	const readers, writesEach, writeTime = 100, 20, 70 * time.Millisecond
	const work = readers * writesEach * writeTime
	for unlucky, mayLose := range map[int]time.Duration{1: 10 * time.Second, 50: 3 * work} {
		bubble(t, unlucky, func(t *testing.T) {
			began, disk, db := time.Now(), bobbin.NewResource("disk", 1), bobbin.NewResource("db", 1)
			read, write := poolOf(t, 2), newPool(t, t.Context(), bobbin.Config{Workers: 2, QueueSize: 4})
			for range readers {
				launch(read, func(ctx context.Context) (err error) {
					for i := 0; i < writesEach && err == nil; i++ {
						err = write.Go(ctx, detached(sleepFor(writeTime)), bobbin.Uses(disk, 1))
					}
					return err
				}, bobbin.Uses(db, 1))
			}
			pass(time.Second)
			both := repeating(unlucky, succeed, bobbin.Uses(disk, 1), bobbin.Uses(db, 1))
			wantErr(t, poolOf(t, 1).Group(within(t, bg, 3*mayLose), both), nil)
			wantErr(t, errors.Join(read.Wait(within(t, bg, time.Hour)), write.Wait(within(t, bg, time.Hour))), nil)
			wantBetween(t, "time lost", time.Since(began)-work, 0, mayLose)
		})
	}
}

// useInTurn runs n tasks that have r. They must get half of the time, but for a few seconds.
func useInTurn(t *testing.T, r *bobbin.Resource, n int, each time.Duration) (done <-chan struct{}) {
	p, work, ended := poolOf(t, 2), time.Duration(n)*each, make(chan struct{})
	go func() {
		defer close(ended)
		if err := p.Group(within(t, bg, 2*work+10*time.Second), repeating(n, sleepFor(each)), bobbin.Uses(r, 1)); err != nil {
			t.Errorf("%v of work: %v", work, err)
		}
	}()
	synctest.Wait()
	return ended
}

// keepSubmitting gives p a task that needs r, every so often until done.
func keepSubmitting(p *bobbin.Pool, r *bobbin.Resource, every time.Duration, done <-chan struct{}) {
	for ; !isClosed(done); time.Sleep(every) {
		submit(bg, p, succeed, bobbin.Uses(r, 1))
	}
}

func TestSharesThatAreKeptForWorkersDoNotStopTheTasksThatThoseWaitFor(t *testing.T) {
	for _, pools := range []int{1, 3, 30} {
		for _, each := range []time.Duration{310 * time.Millisecond, time.Second, 1700 * time.Millisecond} {
			bubble(t, fmt.Sprint(pools, " pools, tasks of ", each), func(t *testing.T) {
				r := bobbin.NewResource("r", 1)
				done := useInTurn(t, r, 200, each)
				var submitters sync.WaitGroup
				for range pools {
					p := poolOf(t, 1)
					blockUnseen(t, p, done)
					submitters.Go(func() { keepSubmitting(p, r, 3*each, done) })
					pass(each * 2 / 3)
				}
				submitters.Wait()
			})
		}
	}
}

func TestPausesDoNotLetAShareLieIdleForLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := poolOf(t, 1), bobbin.NewResource("r", 1)
		done := useInTurn(t, r, 1000, 130*time.Millisecond)
		blockUnseen(t, p, done)
		for launch(p, succeed, bobbin.Uses(r, 1)); !isClosed(done); p.Resume() {
			for range 18 {
				pass(140 * time.Millisecond)
				launch(p, succeed, bobbin.Uses(r, 1))
			}
			p.Pause()
			pass(10 * time.Millisecond)
		}
	})
}

// askInVain has tasks ask for r, for a while each, on a pool that stays busy until done.
func askInVain(t *testing.T, r *bobbin.Resource, timeout, every time.Duration, done <-chan struct{}) {
	p := poolOf(t, 1)
	blockUnseen(t, p, done)
	for ; !isClosed(done); time.Sleep(every - timeout) {
		ctx := within(t, bg, timeout)
		for ; ctx.Err() == nil; time.Sleep(timeout / 10) {
			submit(ctx, p, succeed, bobbin.Uses(r, 1))
		}
	}
}

func TestTasksThatGiveUpSoonDoNotKeepAShareIdleInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bobbin.NewResource("r", 1)
		askInVain(t, r, 1900*time.Millisecond, 1910*time.Millisecond, useInTurn(t, r, 1000, 130*time.Millisecond))
	})
}

func TestShortTriesDoNotHideALongOneThatTheyOverlap(t *testing.T) {
	const tasks, each = 20000, 130 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		began, stuck, r, done := time.Now(), poolOf(t, 1), bobbin.NewResource("r", 2), make(chan struct{})
		blockUnseen(t, stuck, done)
		var askers sync.WaitGroup
		askers.Go(func() { keepSubmitting(stuck, r, 5*time.Second, done) })
		askers.Go(func() { askInVain(t, r, 5*time.Second, time.Minute, done) })
		wantErr(t, poolOf(t, 4).Group(bg, repeating(tasks, sleepFor(each)), bobbin.Uses(r, 1)), nil)
		wantBetween(t, "time, with one share of two idle for up to half of it", time.Since(began), tasks*each/2, tasks*each*7/10)
		close(done)
		askers.Wait()
	})
}

// The rate is asked all the time, but for a waiter, which will not run the task that has the share kept.
func TestShareIsGivenUpThoughItsPoolWaitsForItsRateOnBehalfOfAWaiter(t *testing.T) {
	for _, wait := range []time.Duration{time.Microsecond, 210 * time.Millisecond, 990 * time.Millisecond, 3100 * time.Millisecond} {
		bubble(t, wait, func(t *testing.T) {
			p, r := newPool(t, bg, bobbin.Config{Workers: 2, Rate: slowRate(wait)}), bobbin.NewResource("r", 1)
			done := useInTurn(t, r, 300, 130*time.Millisecond)
			blockUnseen(t, p, done)
			waiter := launch(p, func(ctx context.Context) (err error) {
				for err == nil && !isClosed(done) {
					err = awaitWith(ctx, submit(ctx, p, sleepFor(30*time.Millisecond)))
				}
				return err
			})
			launch(p, succeed, bobbin.Uses(r, 1))
			wantErr(t, await(waiter), nil)
		})
	}
}

// The tasks that have the places wait for room behind tasks that need the share.
func TestNoShareLiesIdleForATaskThatLacksAPlace(t *testing.T) {
	const tasks = 1000
	synctest.Test(t, func(t *testing.T) {
		began, db := time.Now(), bobbin.Uses(bobbin.NewResource("db", 1), 1)
		write := newPool(t, t.Context(), bobbin.Config{Workers: 2, QueueSize: 4})
		wantErr(t, poolOf(t, 8).Group(within(t, bg, time.Hour), func(_ context.Context, g *bobbin.Group) error {
			for range tasks / 5 {
				g.Go(sleepFor(time.Millisecond), db)
				for range 4 {
					g.Go(func(ctx context.Context) error { return write.Go(ctx, detached(sleepFor(time.Millisecond)), db) })
				}
			}
			return nil
		}, bobbin.Limit(4)), nil)
		wantBetween(t, "time", time.Since(began), 0, tasks*time.Millisecond)
	})
}

func TestOthersHaveTheSharesForAWhileAfterTheyWereKeptInVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, a, b := poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
		releaseA, releaseB := outrun(t, other, a, b, func() { launch(poolOf(t, 1), succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1)) })
		pass(2 * time.Second)
		wantEqual(t, "tasks held up after two seconds", other.Stats().Held, 0)
		releaseB()
		defer take(t, other, b)()
		releaseA()
		defer take(t, other, a)()
		wantEqual(t, "tasks held up by another keep", other.Stats().Held, 0)
	})
}

func TestKeptShareIsGivenUpBeforeTheOnDoneOfATaskThatWillNotRun(t *testing.T) {
	for name, end := range map[string]func(*bobbin.Pool, *bobbin.Future[int]){
		"cancelled": func(_ *bobbin.Pool, f *bobbin.Future[int]) { f.Cancel(nil) },
		"aborted":   func(p *bobbin.Pool, _ *bobbin.Future[int]) { p.Abort(nil) },
		"displaced": func(p *bobbin.Pool, _ *bobbin.Future[int]) { submit(bg, p, succeed, bobbin.Delay(time.Minute)) },
	} {
		bubble(t, name, func(t *testing.T) {
			other, a, b := poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.DropOldest})
			var unlucky *bobbin.Future[int]
			releaseA, releaseB := outrun(t, other, a, b, func() {
				unlucky = launch(p, mustNotRun(t), bobbin.Uses(a, 1), bobbin.Uses(b, 1), bobbin.OnDone(func(error) { time.Sleep(time.Hour) }))
			})
			go end(p, unlucky)
			synctest.Wait()
			wantEqual(t, "tasks held up while OnDone runs", other.Stats().Held, 0)
			releaseA()
			releaseB()
			pass(2 * time.Hour)
		})
	}
}

// Some task of p is in line for r from first to last.
func TestPoolThatWasUnluckyLongAgoKeepsAShareIdleNoLongerThanAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := newPool(t, t.Context(), bobbin.Config{Workers: 1, QueueSize: 1000}), bobbin.NewResource("r", 1)
		first := useInTurn(t, r, 30, 1100*time.Millisecond)
		blockUnseen(t, p, first)
		for range 900 {
			mustGo(t, p, detached(sleepFor(time.Second)), bobbin.Uses(r, 1))
			pass(10 * time.Millisecond)
		}
		pass(10 * time.Minute)
		second := useInTurn(t, r, 30, 1100*time.Millisecond)
		mustGo(t, p, func(context.Context) { <-second }, bobbin.Priority(1))
		keepSubmitting(p, r, 3*time.Second, second)
	})
}

func TestLongTasksWasteNoMoreOfTheirResourcesThanShortOnes(t *testing.T) {
	lengths := func(each time.Duration) (n time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			memory, hosts := bobbin.NewResource("memory", 8), bobbin.NewResource("hosts", 2)
			random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
			wantErr(t, poolOf(t, 8).Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for range 500 {
					g.Go(sleepFor(each/2+time.Duration(random.Float64()*float64(each))),
						bobbin.Uses(memory, 1+random.Int64N(3)), bobbin.Uses(hosts.For(fmt.Sprint(random.IntN(3))), 1))
				}
				return nil
			}), nil)
			n = time.Since(began) / each
		})
		return n
	}
	wantBetween(t, "task lengths", lengths(5*time.Minute), 0, lengths(time.Millisecond)*6/5)
}
