package bobbin_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// fullPool returns a pool with one busy worker and the tasks 0 and 1 in a queue of two.
func fullPool(t *testing.T, cfg bobbin.Config) (p *bobbin.Pool, j *journal, release func()) {
	t.Helper()
	cfg.Workers, cfg.QueueSize = 1, 2
	p, j = newPool(t, bg, cfg), new(journal)
	release = occupy(t, p, 1)
	mustGo(t, p, j.task(0), bobbin.Name("zero"))
	mustGo(t, p, j.task(1))
	return p, j, release
}

func TestQueueSizeIsExact(t *testing.T) {
	for size, want := range map[int]int{bobbin.NoQueue: 0, 1: 1, 3: 3, 64: 64, 1000: 1000, 0: 4096, 5000: 5000} {
		bubble(t, size, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: size, WhenFull: bobbin.Reject})
			for _, futureAt := range []int{-1, want / 2} {
				release := occupy(t, p, 2)
				for i := range want {
					if i == futureAt {
						submit(bg, p, succeed)
					} else if err := p.Go(bg, nop); err != nil {
						t.Fatalf("task %d: %v", i, err)
					}
				}
				wantErr(t, p.Go(bg, detached(mustNotRun(t))), bobbin.ErrFull)
				refused := submit(bg, p, mustNotRun(t))
				wantEqual(t, "a refused future is done", isClosed(refused.Done()), true)
				wantErr(t, await(refused), bobbin.ErrFull)
				wantEqual(t, "Queued", p.Stats().Queued, want)
				release()
				synctest.Wait()
			}
		})
	}
}

func TestTryGoReturnsErrFullUnderEveryPolicy(t *testing.T) {
	for _, policy := range allPolicies {
		bubble(t, policy, func(t *testing.T) {
			p, j, release := fullPool(t, bobbin.Config{WhenFull: policy})
			wantErr(t, p.TryGo(bg, j.task("tried")), bobbin.ErrFull)
			release()
			wantErr(t, p.Close(), nil)
			j.want(t, "0 1")
		})
	}
}

func TestBlockedSubmittersAreServedInOrderAndMayGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, release := fullPool(t, bobbin.Config{})
		impatient, cancel := context.WithCancelCause(bg)
		for i := 2; i < 10; i++ {
			ctx, want := bg, error(nil)
			if i == 4 || i == 5 {
				ctx, want = impatient, errBoom
			}
			go func() {
				if i%2 == 0 {
					wantErr(t, p.Go(ctx, j.task(i)), want)
				} else {
					wantErr(t, await(submit(ctx, p, j.step(i))), want)
				}
			}()
			synctest.Wait()
		}
		wantEqual(t, "Blocked", p.Stats().Blocked, 8)
		cancel(errBoom)
		synctest.Wait()
		wantEqual(t, "Blocked once two gave up", p.Stats().Blocked, 6)
		release()
		mustGo(t, p, j.task("latecomer"))
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 2 3 6 7 8 9 latecomer")
	})
}

func TestSubmitInsideATaskGoesBeyondTheQueue(t *testing.T) {
	for _, size := range []int{bobbin.NoQueue, 1} {
		bubble(t, size, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size})
			var j journal
			inTask(t, p, func(ctx context.Context) {
				wantErr(t, p.Go(ctx, j.task(1)), nil)
				wantErr(t, p.Go(bg, j.task(2)), nil)
				submit(bg, p, j.step(3))
				wantErr(t, p.TryGo(ctx, nop), bobbin.ErrFull)

				// A goroutine that the task starts is outside, whatever its context.
				timed, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				wantErr(t, <-spawn(func() error { return p.Go(timed, nop) }), context.DeadlineExceeded)
				j.add("parent")
			})
			wantErr(t, p.Close(), nil)
			j.want(t, "parent 1 2 3")
		})
	}
}

func TestTaskOfAnotherPoolWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _, release := fullPool(t, bobbin.Config{})
		f := submit(bg, poolOf(t, 1), func(ctx context.Context) error { return p.Go(ctx, nop) })
		synctest.Wait()
		wantEqual(t, "Blocked", p.Stats().Blocked, 1)
		release()
		wantErr(t, await(f), nil)
	})
}

func TestCallerRunsOnTheSubmitterAndDelaysShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, release := fullPool(t, bobbin.Config{WhenFull: bobbin.CallerRuns})
		mustGo(t, p, j.task("go"))
		wantEqual(t, "the future is done", isClosed(submit(bg, p, j.step("future")).Done()), true)
		j.want(t, "go future")

		mustGo(t, p, func(context.Context) {
			wantErr(t, p.Group(bg, running(j.step("helped"))), nil)
			release()
			p.Stop()
			pass(time.Hour)
			wantEqual(t, "joined while the caller runs", isClosed(p.Done()), false)
			wantErr(t, p.Go(bg, j.task("inside")), nil)
		})
		wantErr(t, p.Close(), nil)
		j.want(t, "go future helped 0 1 inside")
	})
}

func TestDropPoliciesHandOneTaskToOnDrop(t *testing.T) {
	for policy, want := range map[bobbin.FullPolicy]string{bobbin.DropNewest: "two 2 0 1", bobbin.DropOldest: "zero 0 1 2"} {
		bubble(t, policy, func(t *testing.T) {
			var dropped []bobbin.Dropped
			p, j, release := fullPool(t, bobbin.Config{WhenFull: policy, OnDrop: func(ctx context.Context, d bobbin.Dropped) {
				wantEqual(t, "has the dropped task's value", ctx.Value(ctxKey{}) != nil, policy == bobbin.DropNewest)
				dropped = append(dropped, d)
			}})
			wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, 1), j.task(2), bobbin.Name("two")), nil)
			for _, d := range dropped {
				wantErr(t, d.Cause, bobbin.ErrFull)
				j.add(d.Name)
				d.Task(bg)
			}
			release()
			wantErr(t, p.Close(), nil)
			j.want(t, want)
			wantEqual(t, "Dropped", p.Stats().Dropped, 1)
		})
	}
}

func TestDropOldestMayTakeATaskThatNeedsAShareWhileAWorkerIsStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dropped journal
		p := newPool(t, bg, bobbin.Config{
			Workers: 2, QueueSize: 1, WhenFull: bobbin.DropOldest,
			OnDrop:     func(_ context.Context, d bobbin.Dropped) { dropped.add(d.Name) },
			WorkerInit: func(context.Context) (any, func() error, error) { time.Sleep(time.Second); return nil, nil, nil },
		})
		release, share := occupy(t, p, 1), bobbin.Uses(bobbin.NewResource("disk", 2), 1)
		mustGo(t, p, nop, share, bobbin.Name("low"), bobbin.Priority(-1))
		mustGo(t, p, nop, share, bobbin.Name("high"), bobbin.Priority(1))
		release()
		wantErr(t, p.Close(), nil)
		dropped.want(t, "low")
	})
}

func TestDroppedFutureFails(t *testing.T) {
	for victim, policy := range []bobbin.FullPolicy{bobbin.DropOldest, bobbin.DropNewest} {
		bubble(t, policy, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: policy})
			release := occupy(t, p, 1)
			futures := []*bobbin.Future[int]{submit(bg, p, succeed), submit(bg, p, succeed)}
			wantErr(t, await(futures[victim]), bobbin.ErrDropped)
			release()
			wantErr(t, await(futures[1-victim]), nil)
		})
	}
}

func TestDropsAreLoggedAsACount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		p, _, release := fullPool(t, bobbin.Config{Name: "events", WhenFull: bobbin.DropNewest, Logger: log.logger()})
		for range 777 {
			mustGo(t, p, nop)
		}
		release()
		wantErr(t, p.Close(), nil)
		text := log.String()
		wantText(t, text, "events", "drop")
		// The first drop may have a line of its own.
		if strings.Count(text, "\n") > 3 || !strings.Contains(text, "=777") && !strings.Contains(text, "=776") {
			t.Errorf("777 drops were logged as %q", text)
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

func TestPoolEndsEvenIfTheLogOfItsLastDropsExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.DropNewest, Logger: newExitingLog()})
		release := occupy(t, p, 1)
		mustGo(t, p, nop)
		release()
		wantErr(t, p.Close(), nil)
	})
}
