package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

// heapSlack is how far the heap may move for reasons of the runtime's own.
const heapSlack = 128 << 10

func wantHeapWithin(t *testing.T, before, limit int64) {
	t.Helper()
	if grew := testenv.LiveHeap() - before; grew > limit {
		t.Errorf("the heap grew by %d bytes, want at most %d", grew, limit)
	}
}

func TestGoAllocatesOnlyWhenTheContextChanges(t *testing.T) {
	const batch = 1000
	contexts := []context.Context{context.WithValue(t.Context(), ctxKey{}, 1), context.WithValue(t.Context(), ctxKey{}, 2)}
	for _, named := range []bool{false, true} {
		for changes := range 2 {
			p := poolOf(t, 1)
			var pending sync.WaitGroup
			task := func(context.Context) { pending.Done() }
			allocs := testing.AllocsPerRun(5, func() {
				pending.Add(batch)
				for i := range batch {
					if ctx := contexts[i%2*changes]; named {
						_ = p.Go(ctx, task, bobbin.Name("task"))
					} else {
						_ = p.Go(ctx, task)
					}
				}
				pending.Wait()
			})
			// A worker that parks forgets its context, so each batch costs a few.
			if allocs > float64(changes*batch+batch/20) {
				t.Errorf("named %v, %d changes of context a task: %v allocations for %d tasks", named, changes, allocs, batch)
			}
		}
	}
}

func TestUnusedPoolIsSmall(t *testing.T) {
	const pools = 100
	before := testenv.LiveHeap()
	for i := range pools {
		newPool(t, bg, bobbin.Config{QueueSize: []int{0, 1 << 30, bobbin.Unlimited}[i%3]})
	}
	wantHeapWithin(t, before, pools*4<<10)
}

func TestQueuedTasksAreSmallAndTheQueueShrinksAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, MinWorkers: 1, QueueSize: bobbin.Unlimited})
		release := occupy(t, p, 1)
		before := testenv.LiveHeap()
		queued := 0
		for _, size := range []int{4096, 4097, 8193, 12_000, max(scaled(140_000), 16_385)} {
			for ; queued < size; queued++ {
				_ = p.Go(bg, nop)
			}
			wantHeapWithin(t, before, 96*int64(size))
		}
		release()
		pass(time.Minute)
		wantHeapWithin(t, before, heapSlack)
	})
}

func TestIdlePoolKeepsNothingOfFinishedTasks(t *testing.T) {
	for name, run := range map[string]func(context.Context, *bobbin.Pool, func(context.Context) error) error{
		"Go": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
			return p.Go(ctx, detached(task))
		},
		"Submit": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
			return await(submit(ctx, p, task))
		},
		"Group": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
			return p.Group(ctx, running(task))
		},
		"nested": func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error) error {
			return p.Go(ctx, func(ctx context.Context) { _ = p.Group(ctx, running(task)) })
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := poolOf(t, 2)
			var held []weak.Pointer[[64]byte]
			for _, parent := range []context.Context{bg, t.Context(), cancellation.New(t.Context())} {
				value, captured := new([64]byte), new([64]byte)
				held = append(held, weak.Make(value), weak.Make(captured))
				wantErr(t, run(context.WithValue(parent, ctxKey{}, value), p, func(ctx context.Context) error {
					captured[0]++
					ctx.Done()
					return nil
				}), nil)
			}
			synctest.Wait()
			runtime.GC()
			for i, pointer := range held {
				if pointer.Value() != nil {
					t.Errorf("object %d is still reachable", i)
				}
			}
		})
	}
}

func TestResubmittingTaskUsesConstantMemory(t *testing.T) {
	p := poolOf(t, 2)
	before, left := testenv.LiveHeap(), scaled(200_000)
	var again bobbin.Task
	again = func(ctx context.Context) {
		if left--; left == 0 {
			wantHeapWithin(t, before, heapSlack)
		} else if err := p.Go(ctx, again); err != nil {
			t.Error(err)
		}
	}
	mustGo(t, p, again)
	wantErr(t, p.Close(), nil)
}

func TestFinishedWorkDoesNotPileUpUnderALongLivedParent(t *testing.T) {
	ctx, _ := newScope(t, t.Context(), "app")
	p := newPool(t, ctx, bobbin.Config{Workers: 1})
	before := testenv.LiveHeap()
	for i := range scaled(10_000) {
		skipped := submit(ctx, p, succeed)
		skipped.Cancel(nil)
		wantErr(t, errors.Join(
			await(submit(ctx, p, succeed)),
			p.Group(ctx, running(succeed)),
			bobbin.RunScope(ctx, fmt.Sprint(i), func(ctx context.Context, _ *bobbin.Scope) error {
				_, err := bobbin.NewPool(ctx, bobbin.Config{})
				return err
			}),
		), nil)
	}
	wantHeapWithin(t, before, heapSlack)
}

func TestIdleTracedWorkerKeepsNothingOfAnEndedScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bobbin.WithTrace(bg, &bobbin.Trace{}), bobbin.Config{Workers: 1, MinWorkers: 1})
		type key struct{}
		value := new([1 << 10]byte)
		held := weak.Make(value)
		ctx, s := bobbin.NewScope(context.WithValue(context.Background(), key{}, value), "request")
		wantErr(t, p.Go(ctx, nop), nil)
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		synctest.Wait()
		runtime.GC()
		if held.Value() != nil {
			t.Error("the request's value is still reachable")
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
}

// A profiler keeps the WorkerInfo of a worker whose end no hook reports to it.
func TestWorkerInfoKeepsNothingOfAnEndedWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var state weak.Pointer[[64]byte]
		p := newPool(t, bg, bobbin.Config{Workers: 1, Logger: new(journal).logger(), WorkerInit: func(context.Context) (any, func() error, error) {
			buffer := new([64]byte)
			state = weak.Make(buffer)
			return buffer, func() error { clear(buffer[:]); return nil }, nil
		}})
		var info *bobbin.WorkerInfo
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { info = task.Worker }})
		wantErr(t, p.Group(traced, running(succeed)), nil)

		value := new([64]byte)
		held := weak.Make(value)
		wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, value), func(context.Context) { runtime.Goexit() }), nil)
		synctest.Wait()
		runtime.GC()
		wantEqual(t, "the state of "+info.Name, state.Value(), nil)
		wantEqual(t, "a value of its last task", held.Value(), nil)
		runtime.KeepAlive(info)
	})
}

func TestBusyWorkerForgetsAFinishedTasksContext(t *testing.T) {
	p := poolOf(t, 1)
	release := occupy(t, p, 1)
	var freed atomic.Bool
	value := new([1024]byte)
	runtime.AddCleanup(value, func(b *atomic.Bool) { b.Store(true) }, &freed)
	wantErr(t, p.Go(context.WithValue(bg, ctxKey{}, value), nop), nil)
	f := submit(bg, p, func(context.Context) error {
		for range 10 {
			runtime.GC()
			time.Sleep(time.Millisecond)
		}
		wantEqual(t, "freed", freed.Load(), true)
		return nil
	})
	release()
	wantErr(t, await(f), nil)
}

func TestOpenGroupKeepsNothingOfFinishedTasks(t *testing.T) {
	for _, c := range []struct{ tasks, names int }{{1, 1}, {3, 1}, {3, 3}, {40, 1}, {40, 40}} {
		bubble(t, c, func(t *testing.T) {
			wantErr(t, bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
				var held []weak.Pointer[byte]
				gate := make(chan struct{})
				g.Go(func(context.Context) error { <-gate; return nil })
				synctest.Wait()
				for range c.names {
					name := fmt.Sprintf("task %064d", len(held))
					for range c.tasks / c.names {
						captured := new([64]byte)
						held = append(held, weak.Make(unsafe.StringData(name)), weak.Make(&captured[0]))
						g.Go(func(context.Context) error { captured[0]++; return nil }, bobbin.Name(name))
					}
				}
				close(gate)
				synctest.Wait()
				runtime.GC()
				for i, pointer := range held {
					if pointer.Value() != nil {
						t.Errorf("object %d is still reachable", i)
					}
				}
				return nil
			}, bobbin.Limit(1)), nil)
		})
	}
}

func TestEndedGroupKeepsNoRoomForItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended *bobbin.Group
		before := testenv.LiveHeap()
		wantErr(t, bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
			ended = g
			g.Go(func(ctx context.Context) error { return repeating(100_000, succeed)(ctx, g) })
			return nil
		}, bobbin.Limit(1)), nil)
		wantHeapWithin(t, before, heapSlack)
		runtime.KeepAlive(ended)
	})
}

func TestBurstOfAttachedWorkLeavesNothingBehind(t *testing.T) {
	n := max(scaled(50_000), 10_000)
	for name, burst := range map[string]func(ctx context.Context, p *bobbin.Pool){
		"futures": func(ctx context.Context, p *bobbin.Pool) {
			for range n {
				submit(ctx, p, succeed)
			}
		},
		"backlog": func(ctx context.Context, p *bobbin.Pool) {
			go func() {
				_ = p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(func(ctx context.Context) error { return repeating(n, succeed)(ctx, g) })
					return nil
				})
			}()
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, MinWorkers: 1, QueueSize: bobbin.Unlimited})
			release := occupy(t, p, 1)
			before := testenv.LiveHeap()
			burst(t.Context(), p)
			release()
			pass(time.Minute)
			wantBetween(t, "Completed", int(p.Stats().Completed), n+1, n+2)
			wantHeapWithin(t, before, heapSlack)
		})
	}
}

func TestSkippedFuturesDoNotPileUpBehindABusyWorker(t *testing.T) {
	p := poolOf(t, 1)
	occupy(t, p, 1)
	mustGo(t, p, nop)
	before := testenv.LiveHeap()
	for range max(scaled(200_000), 50_000) {
		submit(t.Context(), p, mustNotRun(t)).Cancel(nil)
	}
	wantHeapWithin(t, before, 8*heapSlack) // as much as a full queue of them
}

func TestSettledFutureKeepsNothingOfItsTask(t *testing.T) {
	for _, skipped := range []bool{false, true} {
		bubble(t, skipped, func(t *testing.T) {
			p := poolOf(t, 1)
			release := occupy(t, p, 1)
			value, captured := new([64]byte), new([64]byte)
			held := map[string]weak.Pointer[[64]byte]{"value": weak.Make(value), "variable": weak.Make(captured)}
			f := submit(context.WithValue(t.Context(), ctxKey{}, value), p, func(context.Context) error { captured[0]++; return nil })
			if skipped {
				f.Cancel(nil)
			}
			release()
			<-f.Done()
			synctest.Wait()
			runtime.GC()
			for name, pointer := range held {
				wantEqual(t, "the task's "+name+" is reachable", pointer.Value() != nil, false)
			}
			runtime.KeepAlive(f)
		})
	}
}

func TestLongTaskKeepsNothingOfAScopeInWhichItHelped(t *testing.T) {
	p := poolOf(t, 1)
	inTask(t, p, func(ctx context.Context) {
		value := new([1 << 10]byte)
		held := weak.Make(value)
		wantErr(t, bobbin.RunScope(context.WithValue(ctx, ctxKey{}, value), "request", func(ctx context.Context, _ *bobbin.Scope) error {
			return p.Group(ctx, running(succeed))
		}), nil)
		if runtime.GC(); held.Value() != nil {
			t.Error("the request's value is still reachable")
		}
	})
}
