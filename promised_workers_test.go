package bobbin_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

func TestGroupIsNotStarvedByTasksThatGoBeyondNoQueue(t *testing.T) {
	bubble(t, "a chain of futures", func(t *testing.T) {
		p, err := bobbin.NewPool(bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
		wantErr(t, err, nil)
		starts, ran := 0, false
		var link func(context.Context) error
		link = func(ctx context.Context) error {
			if starts++; !ran && starts < starvedAfter {
				submit(context.WithoutCancel(ctx), p, link)
			}
			time.Sleep(time.Second)
			return nil
		}
		launch(p, link)
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(context.Context) error { ran = true; wantBetween(t, "starts before it", starts, 1, 3); return nil })
			return nil
		}), nil)
		wantErr(t, p.Close(), nil)
	})
}

func TestExtraTurnLeavesNoQueueItsFreeWorker(t *testing.T) {
	for _, losesPlaceAt := range []int{70, 71} {
		bubble(t, losesPlaceAt, func(t *testing.T) {
			p, err := bobbin.NewPool(bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue})
			wantErr(t, err, nil)
			shares, starts := sharesOfHosts(100), 0
			work := func(ctx context.Context) error {
				defer time.Sleep(time.Second)
				if starts++; starts != losesPlaceAt {
					return nil
				}
				return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(succeed, shares[len(shares)-1])
					return nil
				})
			}
			launch(poolOf(t, 1), sleepFor(time.Second), shares...)
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for _, share := range shares {
					g.Go(work, share)
				}
				pass(1500 * time.Millisecond)
				for range shares {
					var began atomic.Bool
					mustGo(t, p, func(ctx context.Context) { began.Store(true); wantErr(t, work(ctx), nil) })
					synctest.Wait()
					wantEqual(t, "an accepted task has begun", began.Load(), true)
				}
				return nil
			}), nil)
			wantErr(t, p.Close(), nil)
		})
	}
}

func TestTasksAcceptedBeyondTheBoundGetTheWorkersThatWereStarting(t *testing.T) {
	for _, size := range []int{bobbin.NoQueue, 1} {
		bubble(t, size, func(t *testing.T) {
			var inits atomic.Int64
			p := newPool(t, bg, bobbin.Config{Workers: 3, QueueSize: size, WorkerInit: func(context.Context) (any, func() error, error) {
				time.Sleep(time.Duration(inits.Add(1)) * time.Second)
				return nil, nil, nil
			}})
			pass(time.Minute) // so that no worker is left
			var order journal
			task := func(name string) func(context.Context) error {
				return func(context.Context) error { order.add(name); time.Sleep(time.Hour); return nil }
			}
			var wg sync.WaitGroup
			wg.Go(func() { wantErr(t, p.Group(bg, repeating(2, task("group"))), nil) })
			wg.Go(func() { wantErr(t, p.Group(bg, repeating(1, task("urgent"), bobbin.Priority(1))), nil) })
			synctest.Wait()
			for range 2 + max(size, 0) {
				wantErr(t, p.TryGo(bg, detached(task("queue"))), nil)
			}
			pass(time.Minute)
			order.want(t, "urgent queue queue")
			wg.Wait()
		})
	}
}

func TestGroupGetsOneStartIn32BesideASubmitterThatAlwaysFindsAFreeWorker(t *testing.T) {
	for name, cfg := range map[string]bobbin.Config{
		"rate":  {Workers: 1, QueueSize: bobbin.NoQueue, Rate: slowRate(time.Second)},
		"slots": {Workers: 1, QueueSize: bobbin.NoQueue, Slots: slowSlots(time.Second)},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, cfg)
			var starts atomic.Int64
			var wg sync.WaitGroup
			wg.Go(func() {
				for range starvedAfter {
					mustGo(t, p, func(context.Context) { starts.Add(1); time.Sleep(time.Second / 3) })
				}
			})
			pass(3100 * time.Millisecond)
			wantErr(t, p.Group(bg, repeating(4, succeed, bobbin.Key(0))), nil)
			wantBetween(t, "starts beside 4 of the group", int(starts.Load()), 0, 3+4*32)
			wg.Wait()
		})
	}
}

func TestUrgentGroupDoesNotUseUpTheTurnThatASteadySubmitterLeaves(t *testing.T) {
	for name, plain := range map[string]int{"only urgent tasks": 0, "plain ones too": 200} {
		bubble(t, name, func(t *testing.T) {
			const urgent = 3 * 32 * 32
			p := newPool(t, bg, ratedWithNoQueue(2))
			var starts atomic.Int64
			var wg sync.WaitGroup
			wg.Go(func() {
				wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
					for range plain {
						g.Go(succeed, bobbin.Priority(0))
					}
					return repeating(urgent, func(context.Context) error { starts.Add(1); return nil }, bobbin.Priority(1))(ctx, g)
				}), nil)
			})
			wg.Go(func() {
				for starts.Load() < urgent {
					mustGo(t, p, func(context.Context) {})
				}
			})
			pass(100500 * time.Millisecond)
			wantErr(t, p.Group(bg, repeating(1, succeed)), nil)
			wantBetween(t, "urgent starts before it", int(starts.Load()), 0, urgent/2)
			wg.Wait()
		})
	}
}

func ratedWithNoQueue(workers int) bobbin.Config {
	return bobbin.Config{Workers: workers, QueueSize: bobbin.NoQueue, Rate: slowRate(time.Second)}
}

// markBesideASubmitter runs the marked task in a group, while one goroutine submits task again and again.
func (r *rivalry) markBesideASubmitter(task bobbin.Task, opts ...bobbin.TaskOption) {
	var wg sync.WaitGroup
	wg.Go(func() {
		for r.goesOn() {
			mustGo(r.T, r.pool, func(ctx context.Context) { r.starts.Add(1); task(ctx) })
		}
	})
	pass(3700 * time.Millisecond)
	wantErr(r.T, r.pool.Group(bg, repeating(1, r.marked, opts...)), nil)
	wg.Wait()
}

func TestSteadySubmitterLeavesATurnWhateverElseStarts(t *testing.T) {
	rivalsIn(t, "chunks, which need no permit", ratedWithNoQueue(4), func(r *rivalry) {
		var wg sync.WaitGroup
		wg.Go(func() {
			wantErr(r.T, parallel.Chunks(bg, r.pool, 1000, func(context.Context, int, int) error {
				if r.goesOn() {
					time.Sleep(5300 * time.Millisecond)
				}
				return nil
			}, bobbin.Limit(1)), nil)
		})
		pass(2500 * time.Millisecond)
		r.markBesideASubmitter(func(context.Context) {})
		wg.Wait()
	})
	rivalsIn(t, "tasks that now and then have its share", ratedWithNoQueue(2), func(r *rivalry) {
		r.markBesideASubmitter(func(ctx context.Context) {
			if r.starts.Load()%10 == 1 {
				wantErr(r.T, r.awaitShare(ctx, 2500*time.Millisecond), nil)
			}
		}, r.share)
	})
}

func TestExtraTurnsDoNotUseUpTheTurnThatASteadySubmitterLeaves(t *testing.T) {
	bubble(t, "twelve lines that keep losing their place", func(t *testing.T) {
		const length = 1500
		p, other := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: bobbin.NoQueue, Rate: slowRate(10 * time.Millisecond)}), poolOf(t, 32)
		var starts, marked atomic.Int64
		goesOn := func() bool { return starts.Load() < length && marked.Load() == 0 }
		var wg sync.WaitGroup
		for i, share := range sharesOfHosts(12) {
			wg.Go(func() {
				for goesOn() {
					_, err := submit(bg, other, func(ctx context.Context) error {
						time.Sleep(77 * time.Millisecond)
						return other.Group(ctx, repeating(1, sleepFor(time.Duration(24+i)*1009*time.Microsecond), share))
					}).Wait(bg)
					wantErr(t, err, nil)
				}
			})
			wg.Go(func() {
				wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
					for ; goesOn(); time.Sleep(71 * time.Millisecond) {
						g.Go(succeed, share)
					}
					return nil
				}), nil)
			})
		}
		wg.Go(func() {
			for goesOn() {
				mustGo(t, p, func(context.Context) { starts.Add(1) })
			}
		})
		pass(5 * time.Second)
		before := starts.Load()
		wantErr(t, p.Group(bg, repeating(1, func(context.Context) error { marked.Store(starts.Load()); return nil })), nil)
		wantBetween(t, "starts before the plain group", int(marked.Load()-before), 0, 13*32)
		wg.Wait()
	})
}

func TestSubmitterThatIsLetInWithNoRoomPutsNoTaskAheadOfGroups(t *testing.T) {
	rivalsIn(t, "one worker", bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue}, func(r *rivalry) {
		mustGo(r.T, r.pool, func(context.Context) {
			for range 100 {
				r.keepBusy(sleepFor(time.Second))
			}
		})
		pass(time.Second / 2)
		mustGo(r.T, r.pool, func(context.Context) {})
		pass(time.Second / 2)
		before := r.starts.Load()
		wantErr(r.T, r.pool.Group(bg, repeating(1, func(ctx context.Context) error {
			wantBetween(r.T, "starts before it", int(r.starts.Load()-before), 0, 3)
			return r.marked(ctx)
		})), nil)
	})
}

func TestGroupsThatGetTheirTurnsTakeNoPromisedWorker(t *testing.T) {
	bubble(t, "rate", func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, Rate: slowRate(time.Second)})
		for range 40 {
			var order journal
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(context.Context) error { order.add("group"); return nil })
				synctest.Wait()
				return p.TryGo(bg, func(context.Context) { order.add("queue") })
			}), nil)
			pass(time.Minute)
			order.want(t, "queue group")
		}
	})
}

func TestUrgentTaskFromInsideUsesUpNoPromise(t *testing.T) {
	bubble(t, "two workers starting", func(t *testing.T) {
		var inits atomic.Int64
		p := newPool(t, bg, bobbin.Config{Workers: 3, QueueSize: bobbin.NoQueue, WorkerInit: func(context.Context) (any, func() error, error) {
			time.Sleep(time.Duration(inits.Add(1)-1) * 2 * time.Second)
			return nil, nil, nil
		}})
		var order journal
		task := func(name string) func(context.Context) error {
			return func(context.Context) error { order.add(name); time.Sleep(time.Hour); return nil }
		}
		launch(p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return p.Go(context.WithoutCancel(ctx), detached(task("urgent")), bobbin.Priority(1))
		})
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(task("group"))
			synctest.Wait()
			for range 2 {
				wantErr(t, p.TryGo(bg, detached(task("queue"))), nil)
			}
			pass(time.Minute)
			order.want(t, "urgent queue queue")
			return nil
		}), nil)
	})
}
