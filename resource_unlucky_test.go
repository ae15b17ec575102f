package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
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

// The pools' tries overlap, and each could be paid for with time that another has yet to record as idle.
func TestStuckPoolsWhoseTasksTimeOutDoNotStarveATaskThatNeedsALongTry(t *testing.T) {
	const stuckPools = 10
	synctest.Test(t, func(t *testing.T) {
		a, b := bobbin.NewResource("a", 1+stuckPools), bobbin.NewResource("b", 1)
		saturate(t, b, 9070*time.Millisecond)
		for range 3 {
			saturate(t, a, 7010*time.Millisecond)
		}
		done := within(t, bg, 3*time.Hour).Done()
		var askers sync.WaitGroup
		for range stuckPools {
			askers.Go(func() { askInVain(t, a, time.Minute, 63*time.Second, done) })
			pass(1370 * time.Millisecond)
		}
		ran := 0
		for p := poolOf(t, 1); !isClosed(done); ran++ {
			wantErr(t, await(launch(p, succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1))), nil)
		}
		askers.Wait()
		wantBetween(t, "tasks that ran, one after another", ran, 15, math.MaxInt)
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

// failTwice follows outrun. The unlucky task's first try fails, and so does its second. Then p has b.
func failTwice(t *testing.T, p *bobbin.Pool, b *bobbin.Resource, releaseA, releaseB func()) (release func()) {
	pass(time.Minute)
	releaseB()
	release = take(t, p, b)
	releaseA()
	pass(time.Minute)
	return release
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
				releaseB = failTwice(t, other, b, releaseA, releaseB)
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

func TestRetryOfAnUnluckyTaskWaitsBehindALargeRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, a, b, c := poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1), bobbin.NewResource("c", 2)
		var unlucky *bobbin.Future[int]
		releaseA, releaseB := outrun(t, other, a, b, func() {
			unlucky = launch(poolOf(t, 1), failTimes(1), retryAfter(time.Second, 2), bobbin.Uses(a, 1), bobbin.Uses(b, 1), bobbin.Uses(c, 1))
		})
		failTwice(t, other, b, releaseA, releaseB)()
		releaseC := take(t, other, c)
		large := launch(other, succeed, bobbin.Uses(c, 2))
		pass(time.Hour)
		wantEqual(t, "it has gone ahead", isClosed(unlucky.Done()), false)
		releaseC()
		wantErr(t, errors.Join(await(large), await(unlucky)), nil)
	})
}

func TestLargeRequestOfAnUnluckyTaskOnAPausedPoolHoldsUpOthersOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, a, b := poolOf(t, 1), poolOf(t, 4), bobbin.NewResource("a", 2), bobbin.NewResource("b", 1)
		releaseA, releaseB := outrun(t, other, a, b, func() { launch(p, succeed, bobbin.Uses(a, 2), bobbin.Uses(b, 1)) })
		releaseB = failTwice(t, other, b, releaseA, releaseB)
		releaseA = take(t, other, a)
		releaseB()
		p.Pause()
		releaseA()
		defer take(t, other, a)()
		launch(p, succeed, bobbin.Uses(a, 1))
		defer take(t, other, a)()
		wantEqual(t, "tasks held up", other.Stats().Held, 0)
		p.Resume()
	})
}

func TestBriefPauseDoesNotCostAnUnluckyTaskItsTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, a, b := poolOf(t, 1), poolOf(t, 4), bobbin.NewResource("a", 1), bobbin.NewResource("b", 1)
		var unlucky *bobbin.Future[int]
		releaseA, releaseB := outrun(t, other, a, b, func() { unlucky = launch(p, succeed, bobbin.Uses(a, 1), bobbin.Uses(b, 1)) })
		p.Pause()
		p.Resume()
		releaseB()
		releaseB = take(t, other, b)
		releaseA()
		defer take(t, other, a)()
		releaseB()
		wantEqual(t, "it has run", isClosed(unlucky.Done()), true)
	})
}

// The tasks wait for nothing, so a moment when none runs means that each lacks what is kept for another.
func TestUnluckyTasksDoNotWaitForSharesThatAreKeptForEachOther(t *testing.T) {
	const tasks, attempts = 40, 3
	for seed := range uint64(300) {
		bubble(t, seed, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			resources := []*bobbin.Resource{bobbin.NewResource("a", 2), bobbin.NewResource("b", 2), bobbin.NewResource("c", 2)}
			var mu sync.Mutex
			var idle time.Duration
			busyUntil := time.Now()
			p := poolOf(t, 8)
			for range tasks {
				length := time.Duration(1000+random.IntN(40_000)) * time.Millisecond
				opts := []bobbin.TaskOption{retryAfter(0, 1+random.IntN(attempts))}
				for _, i := range random.Perm(len(resources))[:1+random.IntN(len(resources))] {
					opts = append(opts, bobbin.Uses(resources[i], 1+random.Int64N(2)))
				}
				launch(p, func(context.Context) error {
					mu.Lock()
					idle += max(0, time.Since(busyUntil))
					if end := time.Now().Add(length); end.After(busyUntil) {
						busyUntil = end
					}
					mu.Unlock()
					time.Sleep(length)
					return errBoom
				}, opts...)
			}
			wantErr(t, p.Wait(within(t, bg, 24*time.Hour)), nil)
			wantEqual(t, "time with no task running", idle, 0)
		})
	}
}

func TestPoolGetsAShareSoonAfterItsLongTaskHasEnded(t *testing.T) {
	for busyFor := time.Minute; busyFor < 10*time.Minute; busyFor += busyFor / 4 {
		for _, hasInit := range []bool{false, true} {
			bubble(t, fmt.Sprint(busyFor, ", WorkerInit ", hasInit), func(t *testing.T) {
				cfg := bobbin.Config{Workers: 1}
				if hasInit {
					cfg.WorkerInit = onWorkerExit(nil)
				}
				p, r := newPool(t, bg, cfg), bobbin.NewResource("r", 1)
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
