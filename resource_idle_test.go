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

// saturate keeps r in use, a share at a time and with more in line, until the test ends.
func saturate(t *testing.T, r *bobbin.Resource, each time.Duration) {
	p := poolOf(t, 4)
	for range 4 {
		go func() {
			for await(submit(t.Context(), p, sleepFor(each), bobbin.Uses(r, 1))) == nil {
			}
		}()
	}
	pass(each / 3)
}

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

// blockUnseen has a task of p wait for done, in a way that no pool can see.
func blockUnseen(t *testing.T, p *bobbin.Pool, done <-chan struct{}) {
	started := make(chan struct{})
	mustGo(t, p, func(context.Context) { close(started); <-done })
	<-started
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

func TestTaskThatCannotStartDoesNotStarveALaterUnluckyOne(t *testing.T) {
	for seed := range uint64(20) {
		bubble(t, seed, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			short := func() time.Duration { return time.Duration(100+random.IntN(800)) * time.Millisecond }
			a, b, stuck, done := bobbin.NewResource("a", 1), bobbin.NewResource("b", 1), poolOf(t, 1), make(chan struct{})
			saturate(t, a, short())
			saturate(t, b, short())
			blockUnseen(t, stuck, done)
			var submitter sync.WaitGroup
			submitter.Go(func() { keepSubmitting(stuck, a, time.Second, done) })
			pass(20*time.Second + short())
			later := launch(poolOf(t, 1), succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1))
			if err := awaitWith(within(t, bg, time.Minute), later); err != nil {
				t.Error(err)
			}
			close(done)
			submitter.Wait()
		})
	}
}

func TestWorkerInitMayWaitForATaskThatNeedsTheShareOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, r, first := poolOf(t, 2), bobbin.NewResource("r", 1), true
		cold := newPool(t, bg, bobbin.Config{Workers: 1, IdleTimeout: time.Second, WorkerInit: func(context.Context) (any, func() error, error) {
			if first {
				first = false
				return nil, nil, nil
			}
			done := make(chan struct{})
			mustGo(t, other, func(context.Context) { close(done) }, bobbin.Uses(r, 1))
			<-done
			return nil, nil, nil
		}})
		pass(time.Minute)
		release := take(t, other, r)
		f := launch(cold, succeed, bobbin.Uses(r, 1))
		release()
		wantErr(t, awaitWith(within(t, bg, 3*time.Second), f), nil)
	})
}

// feed keeps four tasks of g unfinished until ran is closed.
func feed(g *bobbin.Group, each time.Duration, ran, giveUp <-chan struct{}) error {
	unfinished := make(chan struct{}, 4)
	for {
		select {
		case <-ran:
			return nil
		case <-giveUp:
			return errors.New("it starved")
		case unfinished <- struct{}{}:
			g.Go(func(context.Context) error { time.Sleep(each); <-unfinished; return nil })
		}
	}
}

// wasteShares has shares of r lie idle in vain, again and again for that long.
func wasteShares(t *testing.T, r *bobbin.Resource, span, each time.Duration) {
	p, done := poolOf(t, 1), within(t, bg, span).Done()
	blockUnseen(t, p, done)
	keepSubmitting(p, r, each, done)
	wantErr(t, p.Wait(bg), nil)
}

// One share of a is idle for a pool that has long been stuck, and the task needs another.
func TestTaskDoesNotPayForIdleTimeFromBeforeItWasUnlucky(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, p, stuck := bobbin.NewResource("a", 2), bobbin.NewResource("b", 1), poolOf(t, 1), poolOf(t, 1)
		saturate(t, a, 7010*time.Millisecond)
		saturate(t, b, 9070*time.Millisecond)
		done := within(t, bg, 8*time.Hour).Done()
		blockUnseen(t, stuck, done)
		var submitter sync.WaitGroup
		submitter.Go(func() { keepSubmitting(stuck, a, time.Minute, done) })
		var longest time.Duration
		for !isClosed(done) {
			began := time.Now()
			wantErr(t, await(launch(p, succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1))), nil)
			longest = max(longest, time.Since(began))
		}
		submitter.Wait()
		wantBetween(t, "the longest wait", longest, 0, 20*time.Minute)
	})
}

func TestUnluckyTaskStartsHoweverLongTheOthersTake(t *testing.T) {
	cases := []struct{ workers, shares, wastedBefore, mayWait int }{ // times are in task lengths
		{2, 1, 0, 10}, {2, 2, 0, 32}, {8, 2, 0, 12}, {2, 1, 300, 20}, {8, 2, 300, 20},
	}
	for _, each := range []time.Duration{time.Millisecond, time.Second, 10 * time.Minute} {
		for _, c := range cases {
			if each == time.Second {
				c.mayWait *= 2 // a first try that fails is as long as two tasks
			}
			bubble(t, fmt.Sprintf("%+v, tasks of %v", c, each), func(t *testing.T) {
				a, b := bobbin.NewResource("a", 2), bobbin.NewResource("b", 1)
				saturate(t, a, each*701/1000)
				saturate(t, b, each*907/1000)
				wasteShares(t, a, time.Duration(c.wastedBefore)*each, each)
				uses := []bobbin.TaskOption{bobbin.Uses(a, 2), bobbin.Uses(b, 1)}[:c.shares]
				wantErr(t, poolOf(t, c.workers).Group(bg, func(_ context.Context, g *bobbin.Group) error {
					ran := make(chan struct{})
					g.Go(func(context.Context) error { close(ran); return nil }, uses...)
					return feed(g, each, ran, within(t, bg, time.Duration(c.mayWait)*each).Done())
				}), nil)
			})
		}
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
		defer releaseA()
		pass(2 * time.Second)
		wantEqual(t, "tasks held up after two seconds", other.Stats().Held, 0)
		releaseB()
		defer take(t, other, b)()
		wantEqual(t, "tasks held up by another keep", other.Stats().Held, 0)
	})
}

func TestUnluckyTaskWaitsBehindALargeRequest(t *testing.T) {
	for tries := range 2 {
		bubble(t, fmt.Sprint(tries+1, " tries"), func(t *testing.T) {
			other, a, b, c := poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1), bobbin.NewResource("c", 2)
			var unlucky *bobbin.Future[int]
			releaseA, releaseB := outrun(t, other, a, b, func() {
				unlucky = launch(poolOf(t, 1), succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1), bobbin.Uses(c, 1))
			})
			if pass(3 * time.Second); tries > 0 {
				pass(time.Minute)
				releaseB()
				releaseB = take(t, other, b)
				releaseA()
				pass(time.Minute)
			}
			releaseC := take(t, other, c)
			large := launch(other, succeed, bobbin.Uses(c, 2))
			releaseA()
			releaseB()
			pass(time.Hour)
			wantEqual(t, "it has gone ahead", isClosed(unlucky.Done()), false)
			releaseC()
			wantErr(t, errors.Join(await(large), await(unlucky)), nil)
		})
	}
}

func TestPoolGetsAShareSoonAfterItsLongTaskHasEnded(t *testing.T) {
	for busyFor := time.Minute; busyFor < 10*time.Minute; busyFor += busyFor / 4 {
		bubble(t, busyFor, func(t *testing.T) {
			p, r := poolOf(t, 1), bobbin.NewResource("r", 1)
			saturate(t, r, time.Second)
			long := launch(p, sleepFor(busyFor))
			first := launch(p, succeed, bobbin.Uses(r, 1))
			for !isClosed(long.Done()) {
				launch(p, succeed, bobbin.Uses(r, 1))
				pass(2 * time.Second)
			}
			wantErr(t, awaitWith(within(t, bg, 5*time.Second), first), nil)
		})
	}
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

// While nothing is kept, a task can have its turn at one resource and find the other
// reserved for a task that is in the same plight.
func TestTasksDoNotSwapLinesWithoutEndAfterAShareWasKeptInVain(t *testing.T) {
	for seed := range uint64(500) {
		bubble(t, seed, func(t *testing.T) {
			p, a, b := poolOf(t, 4), bobbin.NewResource("a", 2), bobbin.NewResource("b", 2)
			var unlucky *bobbin.Future[int]
			restOfA, restOfB := take(t, poolOf(t, 1), a), take(t, poolOf(t, 1), b)
			releaseA, releaseB := outrun(t, p, a, b, func() { unlucky = launch(poolOf(t, 1), succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1)) })
			pass(2 * time.Second)
			unlucky.Cancel(nil)
			for _, release := range []func(){releaseA, releaseB, restOfA, restOfB} {
				release()
			}
			random, pools := rand.New(rand.NewPCG(seed, 1)), []*bobbin.Pool{p, poolOf(t, 4)}
			for range 12 {
				uses := []bobbin.TaskOption{bobbin.Uses(a, 1+random.Int64N(2)), bobbin.Uses(b, 1+random.Int64N(2))}
				if random.IntN(8) == 0 {
					uses = uses[random.IntN(2):][:1]
				}
				launch(pools[random.IntN(2)], sleepFor(time.Duration(1+random.IntN(3))*time.Millisecond), uses...)
			}
			ctx := within(t, bg, time.Second)
			wantErr(t, errors.Join(pools[0].Wait(ctx), pools[1].Wait(ctx)), nil)
		})
	}
}

// Tasks of fixed lengths fall into rounds, in which one could always find a resource resting.
func TestSharesKeptInVainForSomeTasksDoNotStarveAnother(t *testing.T) {
	type client struct {
		a, b, c int64
		seconds int
	}
	clients := []client{{1, 2, 1, 10}, {1, 1, 1, 40}, {0, 0, 1, 20}, {1, 0, 1, 10}, {1, 1, 1, 10}, {0, 2, 0, 10}}
	synctest.Test(t, func(t *testing.T) {
		p, end := poolOf(t, 16), time.Now().Add(2*time.Hour)
		a, b, c := bobbin.NewResource("a", 1), bobbin.NewResource("b", 2), bobbin.NewResource("c", 1)
		var ends []<-chan error
		for i, cl := range clients {
			task := sleepFor(time.Duration(cl.seconds)*time.Second + time.Duration(i+1)*37*time.Microsecond)
			ends = append(ends, spawn(func() (err error) {
				for ; err == nil && time.Now().Before(end); time.Sleep(time.Microsecond) {
					f := submit(bg, p, task, bobbin.Uses(a, cl.a), bobbin.Uses(b, cl.b), bobbin.Uses(c, cl.c))
					err = awaitWith(within(t, bg, 30*time.Minute), f)
				}
				return err
			}))
			pass(time.Millisecond)
		}
		for _, end := range ends {
			wantErr(t, <-end, nil)
		}
	})
}

// beatRate lets a task start a millisecond before each multiple of that time.
type beatRate time.Duration

func (d beatRate) Wait(ctx context.Context) error {
	beat := time.Now().Add(time.Millisecond).Truncate(time.Duration(d)).Add(time.Duration(d))
	return slowRate(time.Until(beat) - time.Millisecond).Wait(ctx)
}

// The pool waits for its rate at all times but for a moment around some whole seconds.
func TestTimeThatAPoolWaitsForItsRateDoesNotCostItAKeptShare(t *testing.T) {
	const beat, missed, outranked = 10 * time.Second, 2, 32
	synctest.Test(t, func(t *testing.T) {
		uses := bobbin.Uses(bobbin.NewResource("r", 1), 1)
		free, rated := poolOf(t, 2), newPool(t, bg, bobbin.Config{Workers: 1, Rate: beatRate(beat)})
		done := spawn(func() error { return free.Group(bg, repeating(1000, sleepFor(3*time.Second)), uses) })
		others := spawn(func() error { return rated.Group(bg, repeating(200, sleepFor(2*time.Millisecond)), bobbin.Priority(1)) })
		pass(time.Second / 2)
		wantErr(t, awaitWith(within(t, bg, (missed+outranked)*beat), launch(rated, succeed, uses)), nil)
		wantErr(t, errors.Join(<-done, <-others), nil)
	})
}
