package bobbin_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// longWork each keep a pool busy with n tasks, and return when those have ended.
var longWork = map[string]func(p *bobbin.Pool, n int, task func(context.Context) error) error{
	"queue": func(p *bobbin.Pool, n int, task func(context.Context) error) error {
		for range n {
			if err := p.Go(bg, detached(task)); err != nil {
				return err
			}
		}
		return p.Close()
	},
	"group": func(p *bobbin.Pool, n int, task func(context.Context) error) error {
		return p.Group(bg, repeating(n, task))
	},
	"nested group": func(p *bobbin.Pool, n int, task func(context.Context) error) error {
		return await(submit(bg, p, func(ctx context.Context) error { return p.Group(ctx, repeating(n, task)) }))
	},
	"chain of futures": chain(func(ctx context.Context, p *bobbin.Pool, next func(context.Context) error) error {
		return awaitWith(ctx, submit(ctx, p, next))
	}),
	"chain of groups": chain(func(ctx context.Context, p *bobbin.Pool, next func(context.Context) error) error {
		return p.Group(ctx, running(next))
	}),
	"chain of timed waits": chain(func(ctx context.Context, p *bobbin.Pool, next func(context.Context) error) error {
		timed, cancel := context.WithTimeout(bg, 1000*time.Hour)
		defer cancel()
		return awaitWith(timed, submit(ctx, p, next))
	}),
}

// chain returns long work in which no task ends before the last, as each calls the next.
func chain(call func(context.Context, *bobbin.Pool, func(context.Context) error) error) func(*bobbin.Pool, int, func(context.Context) error) error {
	return func(p *bobbin.Pool, n int, task func(context.Context) error) error {
		n = min(n, 400) // under purego each call costs as much as the stack is deep
		var link func(context.Context) error
		link = func(ctx context.Context) error {
			err := task(ctx)
			if n--; n == 0 || err != nil {
				return err
			}
			return call(ctx, p, link)
		}
		return call(bg, p, link)
	}
}

func TestPoolsThatShareSlotsTakeTurns(t *testing.T) {
	for name, work := range longWork {
		for _, length := range []time.Duration{time.Millisecond, time.Second} {
			for _, slots := range []int{1, 3} {
				bubble(t, fmt.Sprint(name, "/", length, "/", slots), func(t *testing.T) {
					cfg := bobbin.Config{Workers: 3, Slots: newSlotBudget(t, slots)}
					greedy, modest := newPool(t, bg, cfg), newPool(t, bg, cfg)
					busy := spawn(func() error { return work(greedy, 4000, sleepFor(length)) })
					synctest.Wait()
					for range 3 {
						start := time.Now()
						inTask(t, modest, nop)
						// Each of the other pool's workers may be ahead in the line for a slot.
						wantBetween(t, "waited for a slot", time.Since(start), 0, 3*max(length, 100*time.Millisecond))
					}
					wantErr(t, <-busy, nil)
				})
			}
		}
	}
}

// A countedSlots counts the calls of Acquire.
type countedSlots struct {
	bobbin.Slots
	calls atomic.Int32
}

func (s *countedSlots) Acquire(ctx context.Context) (func(), error) {
	s.calls.Add(1)
	return s.Slots.Acquire(ctx)
}

func TestWorkerKeepsItsSlotForTensOfMilliseconds(t *testing.T) {
	for name, work := range longWork {
		bubble(t, name, func(t *testing.T) {
			slots := &countedSlots{Slots: newSlotBudget(t, 1)}
			wantErr(t, work(newPool(t, bg, bobbin.Config{Workers: 1, Slots: slots}), 1000, sleepFor(time.Millisecond)), nil)
			wantBetween(t, "calls of Acquire in a second", slots.calls.Load(), 10, 101)
		})
	}
}

func TestWaitThatReturnsAtOnceKeepsItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := bobbin.Config{Workers: 1, Slots: newSlotBudget(t, 1)}
		p, other := newPool(t, bg, cfg), newPool(t, bg, cfg)
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, other, detached(sleepFor(time.Hour)))
			start, expired := time.Now(), within(t, ctx, time.Second)
			<-expired.Done()
			wantErr(t, awaitWith(expired, submit(ctx, p, succeed)), context.DeadlineExceeded)
			wantErr(t, p.Group(ctx, running()), nil)
			wantEqual(t, "time taken", time.Since(start), time.Second)
		})
		wantErr(t, p.Close(), nil)
	})
}

func TestWaitThatEndsWhileItsWorkerLacksASlotLeavesItsTaskAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := bobbin.Config{Workers: 1, Slots: newSlotBudget(t, 1)}
		p, other := newPool(t, bg, cfg), newPool(t, bg, cfg)
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, other, detached(sleepFor(time.Minute)))
			time.Sleep(time.Second)
			wantErr(t, awaitWith(within(t, ctx, time.Second), submit(ctx, p, succeed)), context.DeadlineExceeded)
		})
		wantErr(t, p.Close(), nil)
	})
}

func TestTaskThatAWaiterRanFreesItsShareBeforeTheSlotMovesOn(t *testing.T) {
	for name, run := range map[string]func(context.Context, *bobbin.Pool, bobbin.Option) error{
		"future": func(ctx context.Context, p *bobbin.Pool, uses bobbin.Option) error {
			return awaitWith(ctx, submit(ctx, p, sleepFor(time.Second), uses))
		},
		"group": func(ctx context.Context, p *bobbin.Pool, uses bobbin.Option) error {
			return p.Group(ctx, running(sleepFor(time.Second)), uses)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			cfg := bobbin.Config{Workers: 1, Slots: newSlotBudget(t, 1)}
			p, other, start := newPool(t, bg, cfg), newPool(t, bg, cfg), time.Now()
			uses := bobbin.Uses(bobbin.NewResource("database", 1), 1)
			submit(bg, p, func(ctx context.Context) error { return run(ctx, p, uses) })
			synctest.Wait()
			submit(bg, other, sleepFor(time.Hour))
			wantErr(t, await(submit(bg, poolOf(t, 1), succeed, uses)), nil)
			wantEqual(t, "the wait for the share", time.Since(start), time.Second)
		})
	}
}

func TestWaitWhoseTaskEndsWhileItsWorkerLacksASlotReturnsOnceItHasOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := bobbin.Config{Workers: 2, Slots: newSlotBudget(t, 1)}
		p, other := newPool(t, bg, cfg), newPool(t, bg, cfg)
		inTask(t, p, func(ctx context.Context) {
			f := submit(ctx, p, func(context.Context) error {
				time.Sleep(time.Millisecond) // so that the waiter is first in line for the slot
				submit(bg, other, sleepFor(time.Hour))
				return sleepFor(time.Millisecond)(ctx)
			})
			time.Sleep(time.Second)
			start := time.Now()
			wantErr(t, awaitWith(ctx, f), nil)
			wantEqual(t, "the wait", time.Since(start), 2*time.Millisecond)
		})
	})
}

func TestWaitForASlotIsNoOwnTimeOfATaskThatTheWorkerSubmittedAndRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		ctx := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			j.add(fmt.Sprint(task.Name, ":", task.Run, ":", task.Self))
		}})
		slots := newSlotBudget(t, 1)
		outer := newPool(t, ctx, bobbin.Config{Workers: 1, Slots: slots})
		inner := newPool(t, ctx, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns})
		busy := launch(inner, sleepFor(2*time.Second), bobbin.Name("busy"))
		mustGo(t, outer, func(context.Context) {
			mustGo(t, inner, func(context.Context) { wantErr(t, await(busy), nil) }, bobbin.Name("inner"))
		}, bobbin.Name("outer"))
		pass(time.Second)
		launch(newPool(t, bg, bobbin.Config{Slots: slots}), sleepFor(2*time.Second))
		wantErr(t, outer.Close(), nil)
		j.want(t, "busy:2s:2s inner:3s:0s outer:3s:0s")
	})
}
