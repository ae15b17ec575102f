package profile_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
	"github.com/bobbin/bobbin/profile"
)

func holdsOf(p *profile.Profile) string {
	times := map[string]time.Duration{}
	for _, h := range p.Holds {
		times[h.Reason] += h.Time
	}
	return fmt.Sprint(times)
}

func startSleeping(t *testing.T, ctx context.Context, pool *bobbin.Pool, d time.Duration, opts ...bobbin.TaskOption) {
	t.Helper()
	ok(t, pool.Go(ctx, func(context.Context) { time.Sleep(d) }, opts...))
	synctest.Wait()
}

type slowRate time.Duration

func (r slowRate) Wait(context.Context) error {
	time.Sleep(time.Duration(r))
	return nil
}

func TestResourceIsNotBlamedForAPauseOrARate(t *testing.T) {
	paused := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool, uses := newPool(t, ctx, fixed("p", 4)), bobbin.Uses(bobbin.NewResource("db", 1), 1)
		startSleeping(t, ctx, pool, time.Second, uses)
		startSleeping(t, ctx, pool, time.Second, uses)
		pool.Pause()
		time.Sleep(time.Minute)
		ok(t, pool.Close())
	})
	equal(t, "holds in a pause", holdsOf(paused), "map[pause:59s resource db:1s]")

	rated := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Workers: 4, Rate: slowRate(time.Minute)})
		uses := bobbin.Uses(bobbin.NewResource("db", 1), 1)
		startSleeping(t, ctx, pool, 2*time.Second, uses)
		time.Sleep(time.Minute + time.Second)
		startSleeping(t, ctx, pool, time.Second, uses)
		ok(t, pool.Close())
	})
	equal(t, "holds under a rate", holdsOf(rated), "map[rate:2m0s resource db:1s]")
}

func TestKeyIsBlamedOnlyWhileItsTaskCouldNotStartSooner(t *testing.T) {
	keyed := func(ctx context.Context, pool *bobbin.Pool) {
		for i := range 40 {
			start(ctx, pool, "job", sleeper(10*ms), bobbin.Key(i%20))
		}
	}
	for _, workers := range []int{2, 20} {
		equal(t, "holds", holdsOf(onWorkers(t, workers, keyed)), "map[key:200ms]")
	}
	contains(t, findings(t, onWorkers(t, 2, keyed)), "Add workers")

	paused := onWorkers(t, 20, func(ctx context.Context, pool *bobbin.Pool) {
		pool.Pause()
		keyed(ctx, pool)
		time.Sleep(time.Second)
	})
	equal(t, "holds in a pause", holdsOf(paused), "map[key:200ms pause:40s]")
}

func TestDelayOfATaskThatWasGivenUpIsNoStepOnThePath(t *testing.T) {
	p := onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
		reminder := start(ctx, pool, "reminder", sleeper(ms), bobbin.Delay(time.Hour))
		var jobs []future
		for range 20 {
			jobs = append(jobs, start(ctx, pool, "job", sleeper(10*ms)))
		}
		ok(t, await(ctx, start(ctx, pool, "last", sleeper(ms), bobbin.After(jobs...))))
		reminder.Cancel(nil)
	})
	equal(t, "length of the path", p.Path.Length, 11*ms)
}

func TestHoldIsPutDownToTheResourceThatLastedLongest(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("p", 4))
		gpu, db := bobbin.Uses(bobbin.NewResource("gpu", 1), 1), bobbin.Uses(bobbin.NewResource("db", 1), 1)
		startSleeping(t, ctx, pool, time.Minute, gpu)
		startSleeping(t, ctx, pool, time.Second, gpu, db)
		startSleeping(t, ctx, pool, time.Minute+time.Second, db)
		ok(t, pool.Close())
	})
	equal(t, "holds", holdsOf(p), "map[resource gpu:1m1s]")
}

func TestLimitOfALoopWithNoPoolHoldsItsItems(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		item := func(ctx context.Context, _ int) error { return sleeper(time.Second)(ctx) }
		ok(t, parallel.For(ctx, nil, 3, item, bobbin.Limit(1), bobbin.TaskTimeout(time.Hour)))
	})
	equal(t, "holds", holdsOf(p), "map[limit:3s]")
}

func TestRunningTaskKeepsItsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("p", 1))
		startSleeping(t, ctx, pool, time.Hour, bobbin.Delay(time.Minute))
		for range 2 {
			time.Sleep(2 * time.Minute)
			p := profiler.Snapshot()
			equal(t, "holds so far", holdsOf(p), "map[delay:1m0s]")
			equal(t, "the span's", p.Spans[0].Held, time.Minute)
			checkRoundTrip(t, p)
		}
		ok(t, pool.Close())
		equal(t, "holds", holdsOf(profiler.Stop()), "map[delay:1m0s]")
	})
}

func TestAttemptIsChargedWithNothingFromBeforeIt(t *testing.T) {
	failOnce := func(ctx context.Context, pool *bobbin.Pool, opt bobbin.TaskOption) {
		err := errors.New("not yet")
		bobbin.Submit(ctx, pool, func(context.Context) (_ int, first error) {
			time.Sleep(time.Second)
			first, err = err, nil
			return 0, first
		}, opt, bobbin.Retry(bobbin.Backoff(2, 0, 0)))
	}
	paused := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool, uses := newPool(t, ctx, fixed("p", 1)), bobbin.Uses(bobbin.NewResource("db", 1), 1)
		startSleeping(t, ctx, pool, time.Second, uses)
		pool.Pause()
		failOnce(ctx, pool, uses)
		startSleeping(t, ctx, pool, time.Second, uses)
		time.Sleep(time.Minute + time.Second)
		ok(t, pool.Close())
	})
	equal(t, "holds of a line that was paused", holdsOf(paused), "map[pause:2m0s resource db:4s]")

	rated := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns, Rate: slowRate(time.Minute)})
		startSleeping(t, ctx, pool, time.Hour)
		failOnce(ctx, pool, nil)
		ok(t, pool.Close())
	})
	equal(t, "holds of three starts, one on its submitter", holdsOf(rated), "map[rate:3m0s]")
}

func TestSpanNamesWhatHeldItLongest(t *testing.T) {
	for delay, want := range map[time.Duration]string{20 * ms: "key", 80 * ms: "delay"} {
		p := onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
			start(ctx, pool, "first", sleeper(100*ms), bobbin.Key(1))
			start(ctx, pool, "second", sleeper(ms), bobbin.Key(1), bobbin.Delay(delay))
		})
		equal(t, "held by", named(t, p.Spans, "second").HeldBy, want)
	}
}

// backOffForAnHour submits a task that fails after a millisecond, and would be tried again after an hour.
func backOffForAnHour(ctx context.Context, pool *bobbin.Pool) {
	bobbin.Submit(ctx, pool, func(context.Context) (int, error) { time.Sleep(ms); return 0, errors.New("not yet") },
		bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) { return time.Hour, true }))
}

func TestTasksCutShortInABackoffCountTowardThePeakAndNotAsALongQueue(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("p", 20))
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for range 20 {
			backOffForAnHour(ctx, pool)
			synctest.Wait()
		}
		ok(t, pool.Close())
	})
	checkPeak(t, p, 20)
	equal(t, "a finding of a long queue", strings.Contains(findings(t, p), "queued far longer"), false)
}

func TestTasksSkippedInADelayHideNoLongQueue(t *testing.T) {
	contains(t, findings(t, record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("p", 1))
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		for range 500 {
			bobbin.Submit(soon, pool, func(context.Context) (int, error) { return 0, nil }, bobbin.Delay(time.Hour))
		}
		submit(t, ctx, pool, "task", repeat(100, ms)...)
		ok(t, pool.Close())
	})), "queued far longer than they ran: 49.5ms")
}

func TestAttemptsOfTasksThatAreBackingOffCountAsHavingRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("p", 1))
		backOffForAnHour(ctx, pool)
		time.Sleep(time.Second)
		equal(t, "a finding that no task ran", strings.Contains(findings(t, profiler.Stop()), "No task ran"), false)
		pool.Abort(nil)
		<-pool.Done()
	})
}
