// Package workload gives the adapters' tests a pool whose figures are known.
package workload

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// Run drives the pool "app-io", of 2 workers and a queue of 3, in a synctest
// bubble. It calls busy when
//
//   - 2 tasks are running, 3 are queued and 1 submitter is blocked;
//   - 4 tasks have been refused;
//   - an earlier task has failed and another has panicked, both in no time.
//
// When it returns the pool is closed, and 6 more tasks have completed. Each ran
// for 1 s, and they waited for 0, 0, 1, 1, 2 and 2 s.
// A second pool, "app-elastic", has no limits and is given no task.
func Run(t *testing.T, trace *bobbin.Trace, busy func()) {
	synctest.Test(t, func(t *testing.T) {
		want := func(err, want error) {
			if !errors.Is(err, want) {
				t.Errorf("got error %v, want %v", err, want)
			}
		}
		ctx, scope := bobbin.NewScope(bobbin.WithTrace(t.Context(), trace), "app")
		_, err := bobbin.NewPool(ctx, bobbin.Config{Name: "elastic", Workers: bobbin.Unlimited})
		want(err, nil)
		p, err := bobbin.NewPool(ctx, bobbin.Config{
			Name: "io", Workers: 2, QueueSize: 3,
			OnPanic: func(context.Context, *bobbin.PanicError) {},
		})
		want(err, nil)

		errFailed := errors.New("failed")
		_, err = bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, errFailed }).Wait(ctx)
		want(err, errFailed)
		want(p.Go(ctx, func(context.Context) { panic("on purpose") }), nil)
		synctest.Wait()

		sleep := func(context.Context) { time.Sleep(time.Second) }
		for range 6 {
			go func() { want(p.Go(ctx, sleep), nil) }()
			synctest.Wait()
		}
		for range 4 {
			want(p.TryGo(ctx, sleep), bobbin.ErrFull)
		}
		busy()
		time.Sleep(5 * time.Second)
		want(scope.Close(), nil)
	})
}

// Waits drives the pool "waits", of 2 workers, in a synctest bubble. It calls busy
// when the pool is paused, one worker runs a task, the other is parked in a wait for
// it, and a third task is held.
//
// When it returns the pool is closed, and the third task has failed twice. It was
// held for 2 s and queued for 1 s before its first attempt, and held for 3 s after it.
func Waits(t *testing.T, trace *bobbin.Trace, busy func()) {
	synctest.Test(t, func(t *testing.T) {
		ctx := bobbin.WithTrace(t.Context(), trace)
		p, err := bobbin.NewPool(ctx, bobbin.Config{Name: "waits", Workers: 2})
		if err != nil {
			t.Fatal(err)
		}
		slow := bobbin.Submit(ctx, p, func(context.Context) (int, error) {
			time.Sleep(3 * time.Second)
			return 0, nil
		})
		synctest.Wait()
		bobbin.Submit(ctx, p, slow.Wait)
		synctest.Wait()
		bobbin.Submit(ctx, p, func(context.Context) (int, error) { return 0, errors.New("failed") },
			bobbin.Delay(2*time.Second),
			bobbin.Retry(func(_ context.Context, attempt int, _ error) (time.Duration, bool) {
				return 3 * time.Second, attempt < 2
			}))
		p.Pause()
		busy()
		p.Resume()
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
}
