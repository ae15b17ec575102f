package migrating

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// A reconciler notes when it is called. Each call takes the given time, and the first few fail.
type reconciler struct {
	takes    time.Duration
	failures int
	began    time.Time

	mu     sync.Mutex
	starts []time.Duration // guarded by mu
}

func newReconciler(takes time.Duration, failures int) *reconciler {
	return &reconciler{takes: takes, failures: failures, began: time.Now()}
}

func (r *reconciler) reconcile(context.Context) (struct{}, error) {
	r.mu.Lock()
	r.starts = append(r.starts, time.Since(r.began))
	fails := len(r.starts) <= r.failures
	r.mu.Unlock()
	time.Sleep(r.takes)
	if fails {
		return struct{}{}, errFirst
	}
	return struct{}{}, nil
}

// seconds returns when the calls started, once all that were coming have.
func (r *reconciler) seconds() (at []float64) {
	time.Sleep(24 * time.Hour)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, start := range r.starts {
		at = append(at, start.Seconds())
	}
	return at
}

type queue = workqueue.TypedRateLimitingInterface[string]

func exponential(first time.Duration) workqueue.TypedRateLimiter[string] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[string](first, 4*first)
}

// controller starts that many workers, which run the guide's loop.
func controller(t *testing.T, r *reconciler, workers int, limiter workqueue.TypedRateLimiter[string]) queue {
	q := workqueue.NewTypedRateLimitingQueue(limiter)
	t.Cleanup(q.ShutDown)
	for range workers {
		go func() {
			for name, over := q.Get(); !over; name, over = q.Get() {
				if _, err := r.reconcile(background); err != nil {
					q.AddRateLimited(name)
				} else {
					q.Forget(name)
				}
				q.Done(name)
			}
		}()
	}
	return q
}

var merging = bobbin.Config{Workers: 4, QueueSize: bobbin.Unlimited, KeyQueueSize: 1, WhenFull: bobbin.DropNewest}

func retryAfter(wait time.Duration) bobbin.Option {
	return bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) { return wait, true })
}

func TestChangesToAKeyThatIsRunning(t *testing.T) {
	change := func(add func()) {
		add()
		synctest.Wait()
		for range 3 {
			add()
		}
	}
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(time.Second, 0)
		q := controller(t, r, 4, exponential(time.Second))
		change(func() { q.Add("a") })
		equal(t, "starts", r.seconds(), []float64{0, 1})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(time.Second, 0), newPool(t, bobbin.Config{Workers: 4})
		change(func() { bobbin.Submit(background, p, r.reconcile, bobbin.Key("a")) })
		equal(t, "starts", r.seconds(), []float64{0, 1, 2, 3})
	})
	bubble(t, "bobbin, merging", func(t *testing.T) {
		r, p := newReconciler(time.Second, 0), newPool(t, merging)
		change(func() { bobbin.Submit(background, p, r.reconcile, bobbin.Key("a")) })
		equal(t, "starts", r.seconds(), []float64{0, 1})
	})
}

func TestMergingInABoundedQueueDropsOtherKeys(t *testing.T) {
	bubble(t, "bobbin", func(t *testing.T) {
		cfg := merging
		cfg.QueueSize = 1
		r, p := newReconciler(0, 0), newPool(t, cfg)
		p.Pause()
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"))
		_, err := bobbin.Submit(background, p, r.reconcile, bobbin.Key("b")).Wait(background)
		is(t, err, bobbin.ErrDropped)
	})
}

func TestChangeDuringABackoff(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(0, 1)
		q := controller(t, r, 4, exponential(time.Minute))
		q.Add("a")
		time.Sleep(time.Second)
		q.Add("a")
		equal(t, "starts", r.seconds(), []float64{0, 1, 60})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(0, 1), newPool(t, merging)
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"), retryAfter(time.Minute))
		time.Sleep(time.Second)
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"), retryAfter(time.Minute))
		equal(t, "starts", slices.Compact(r.seconds()), []float64{0, 60})
	})
}

func TestBackoffAndItsCount(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(0, 4)
		q := controller(t, r, 1, exponential(time.Second))
		q.Add("a")
		equal(t, "starts", r.seconds(), []float64{0, 1, 3, 7, 11})
		q.AddRateLimited("b")
		equal(t, "requeues with and without Forget", []int{q.NumRequeues("a"), q.NumRequeues("b")}, []int{0, 1})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		p := newPool(t, bobbin.Config{})
		var attempts []int
		var waits []time.Duration
		for range 2 {
			_, err := bobbin.Submit(background, p, newReconciler(0, 2).reconcile, bobbin.Key("a"),
				bobbin.Retry(func(ctx context.Context, attempt int, err error) (time.Duration, bool) {
					wait, again := bobbin.Backoff(bobbin.Unlimited, time.Hour, 4*time.Hour)(ctx, attempt, err)
					attempts, waits = append(attempts, attempt), append(waits, wait)
					return wait, again
				})).Wait(background)
			is(t, err, nil)
		}
		equal(t, "attempts", attempts, []int{1, 2, 1, 2})
		equal(t, "jitter", waits[0] != waits[2] || waits[1] != waits[3], true)
	})
}

func TestWhatALimiterPaces(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(0, 3)
		q := controller(t, r, 1, &workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(1, 1)})
		for _, name := range []string{"a", "b", "c"} {
			q.Add(name)
		}
		equal(t, "starts", r.seconds(), []float64{0, 0, 0, 0, 1, 2})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(0, 3), newPool(t, bobbin.Config{Workers: 1, Rate: rate.NewLimiter(1, 1)})
		for _, name := range []string{"a", "b", "c"} {
			bobbin.Submit(background, p, r.reconcile, bobbin.Key(name), retryAfter(0))
		}
		equal(t, "starts", r.seconds(), []float64{0, 1, 2, 3, 4, 5})
	})
}

func TestSeveralDelaysForOneKey(t *testing.T) {
	delays := []time.Duration{2 * time.Second, time.Second, 3 * time.Second}
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(0, 0)
		q := controller(t, r, 1, exponential(time.Second))
		for _, d := range delays {
			q.AddAfter("a", d)
		}
		equal(t, "starts", r.seconds(), []float64{1})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(0, 0), newPool(t, bobbin.Config{})
		for _, d := range delays {
			bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"), bobbin.Delay(d))
		}
		equal(t, "starts", r.seconds(), []float64{1, 2, 3})
	})
}

// One key is running and has changed again, one is ready, and one is delayed.
func TestLengthOfTheQueue(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(time.Second, 0)
		q := controller(t, r, 1, exponential(time.Second))
		q.Add("a")
		synctest.Wait()
		q.Add("a")
		q.Add("b")
		q.AddAfter("c", time.Minute)
		synctest.Wait()
		equal(t, "Len", q.Len(), 1)
		equal(t, "calls", len(r.seconds()), 4)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(time.Second, 0), newPool(t, bobbin.Config{Workers: 1})
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"))
		synctest.Wait()
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"))
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("b"))
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("c"), bobbin.Delay(time.Minute))
		equal(t, "Queued and Held", []int{p.Stats().Queued, p.Stats().Held}, []int{3, 2})
		equal(t, "calls", len(r.seconds()), 4)
	})
}

// The first key fails, the second is queued, and the third is delayed.
func TestStoppingWithDelaysAndRetries(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		r := newReconciler(time.Second, 1)
		q := controller(t, r, 1, exponential(time.Minute))
		q.Add("a")
		q.Add("b")
		q.AddAfter("c", time.Hour)
		q.ShutDown()
		q.Add("d")
		equal(t, "starts", r.seconds(), []float64{0, 1})
	})
	start := func(ctx context.Context, t *testing.T) (*reconciler, *bobbin.Pool) {
		r, p := newReconciler(time.Second, 1), newPool(t, bobbin.Config{Workers: 1})
		bobbin.Submit(ctx, p, r.reconcile, bobbin.Key("a"), retryAfter(time.Minute))
		bobbin.Submit(ctx, p, r.reconcile, bobbin.Key("b"))
		bobbin.Submit(ctx, p, r.reconcile, bobbin.Key("c"), bobbin.Delay(time.Hour))
		p.Stop()
		return r, p
	}
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := start(background, t)
		_, err := bobbin.Submit(background, p, r.reconcile, bobbin.Key("d")).Wait(background)
		is(t, err, bobbin.ErrStopped)
		equal(t, "starts", r.seconds(), []float64{0, 1, 61, 3600})
	})
	bubble(t, "bobbin, with a context that ends", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(background, 10*time.Second)
		defer cancel()
		r, p := start(ctx, t)
		is(t, p.Close(), nil)
		equal(t, "time to close", time.Since(r.began), 10*time.Second)
		equal(t, "starts", r.seconds(), []float64{0, 1})
	})
}

func TestDrainWithKeysStillQueued(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		q := controller(t, nil, 0, exponential(time.Second))
		q.Add("a")
		q.ShutDownWithDrain()
		equal(t, "Len", q.Len(), 1)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		r, p := newReconciler(0, 0), newPool(t, bobbin.Config{})
		p.Pause()
		bobbin.Submit(background, p, r.reconcile, bobbin.Key("a"))
		is(t, p.Close(), nil)
		equal(t, "Completed", p.Stats().Completed, 1)
	})
}

func TestLoopThatIsCutShort(t *testing.T) {
	bubble(t, "workqueue", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		ran := 0
		workqueue.ParallelizeUntil(ctx, 1, 10, func(int) { ran++; cancel() })
		equal(t, "pieces", ran, 1)
	})
	bubble(t, "bobbin", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		ran := 0
		err := parallel.For(ctx, nil, 10, func(context.Context, int) error { ran++; cancel(); return nil }, bobbin.Limit(1))
		equal(t, "pieces", ran, 1)
		equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	})
}
