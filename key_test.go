package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestTasksOfAKeyRunInOrderOneAtATime(t *testing.T) {
	for _, workers := range []int{1, 4, bobbin.Unlimited} {
		bubble(t, workers, func(t *testing.T) {
			p, n := poolOf(t, workers), scaled(5000)
			var next [5]int // plain, so that the race detector checks that one task ends before the next starts
			wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
				for i := range n {
					key := i % len(next)
					task := func(context.Context) error {
						wantEqual(t, "turn", i/len(next), next[key])
						stagger(i)
						next[key]++
						return nil
					}
					switch i % 3 {
					case 0:
						mustGo(t, p, detached(task), bobbin.Key(key))
					case 1:
						submit(bg, p, task, bobbin.Key(key))
					case 2:
						g.Go(task, bobbin.Key(key))
					}
				}
				return nil
			}), nil)
			wantErr(t, p.Close(), nil)
			wantEqual(t, "tasks of a key", next[0], n/len(next))
		})
	}
}

func TestKeyMovesOnHoweverItsTaskEnds(t *testing.T) {
	for name, end := range map[string]func(context.Context) error{"error": failWith(errBoom), "panic": explode, "Goexit": exitGoroutine} {
		bubble(t, name, func(t *testing.T) {
			p, wantElapsed := poolOf(t, 2), stopwatch(t)
			submit(bg, p, func(ctx context.Context) error { defer time.Sleep(time.Second); return end(ctx) }, bobbin.Key(1))
			wantErr(t, sendFuture(bg, p, succeed, bobbin.Key(1)), nil)
			wantElapsed(time.Second)
		})
	}
	bubble(t, "cancelled while it runs", func(t *testing.T) {
		p, wantElapsed := poolOf(t, 2), stopwatch(t)
		launch(p, sleepFor(time.Second), bobbin.Key(1)).Cancel(nil)
		wantErr(t, sendFuture(bg, p, succeed, bobbin.Key(1)), nil)
		wantElapsed(time.Second)
	})
	for skipped, want := range []string{"1 2", "0 2", "0 1"} {
		bubble(t, fmt.Sprint("skipped at ", skipped), func(t *testing.T) {
			var j journal
			var futures []*bobbin.Future[int]
			p := poolOf(t, 2)
			release := occupy(t, p, 2)
			for i := range 3 {
				futures = append(futures, submit(bg, p, j.step(i), bobbin.Key(1)))
			}
			futures[skipped].Cancel(nil)
			wantQueuedAndHeld(t, p, 2, 1)
			release()
			wantErr(t, p.Close(), nil)
			j.want(t, want)
		})
	}
}

func TestKeysAreEqualAsInAMapOfOnePool(t *testing.T) {
	type id int
	type pair struct {
		name string
		n    int
	}
	synctest.Test(t, func(t *testing.T) {
		p, other := poolOf(t, 20), poolOf(t, 1)
		for _, key := range []bobbin.TaskOption{
			bobbin.Key(0), bobbin.Key(id(0)), bobbin.Key(int64(0)), bobbin.Key(0.0), bobbin.Key(""), bobbin.Key("0"), bobbin.Key(pair{"a", 1}), bobbin.Key[any](nil),
		} {
			mustGo(t, p, hangOnPurpose, key)
		}
		mustGo(t, other, hangOnPurpose, bobbin.Key(0))
		wantQueuedAndHeld(t, p, 0, 0)
		wantQueuedAndHeld(t, other, 0, 0)
		for _, key := range []bobbin.TaskOption{bobbin.Key[any](0), bobbin.Key(fmt.Sprint(0)), bobbin.Key(pair{"a", 1}), bobbin.Key[error](nil)} {
			mustGo(t, p, nop, key)
		}
		wantQueuedAndHeld(t, p, 4, 4)
	})
}

func TestPerKeyTasksOfAKeyRunAtOnceAndStartInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPool(t, bg, bobbin.Config{Workers: 8, PerKey: 3}), time.Now()
		for i := range 12 {
			for key := range 2 {
				mustGo(t, p, func(context.Context) {
					wantEqual(t, "started after", time.Since(began), time.Duration(i/3)*time.Second)
					time.Sleep(time.Second)
				}, bobbin.Key(key))
			}
		}
		wantQueuedAndHeld(t, p, 18, 18)
	})
}

func TestBacklogOfOneKeyDelaysAnotherByOneStart(t *testing.T) {
	for _, perKey := range []int{1, 4, bobbin.Unlimited} {
		bubble(t, perKey, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Workers: 1, PerKey: perKey})
			release := occupy(t, p, 1)
			var j journal
			for _, key := range "aaaaaabbbc" {
				mustGo(t, p, j.task(string(key)), bobbin.Key(key))
			}
			release()
			wantErr(t, p.Close(), nil)
			j.want(t, "a b c a b a b a a a")
		})
	}
}

func TestSlowKeyStallsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := poolOf(t, 2), stopwatch(t)
		for range 10 {
			mustGo(t, p, hangOnPurpose, bobbin.Key(0))
		}
		for key := 1; key <= 50; key++ {
			wantErr(t, sendFuture(bg, p, sleepFor(time.Second), bobbin.Key(key)), nil)
		}
		wantElapsed(50 * time.Second)
	})
}

// fullKey returns a pool in which key "a" has a running task, and the tasks a1 and a2 in a line of two.
func fullKey(t *testing.T, cfg bobbin.Config) (*bobbin.Pool, *journal) {
	cfg.Workers, cfg.KeyQueueSize = 2, 2
	p, j := newPool(t, bg, cfg), new(journal)
	launch(p, sleepFor(time.Hour), bobbin.Key("a"))
	for _, name := range []string{"a1", "a2"} {
		mustGo(t, p, j.task(name), bobbin.Key("a"), bobbin.Name(name))
	}
	return p, j
}

func TestWhenFullAppliesToAFullKeyAlone(t *testing.T) {
	for policy, want := range map[bobbin.FullPolicy]struct {
		err          error
		ran, dropped string
	}{
		bobbin.Reject:     {bobbin.ErrFull, "a1 a2", ""},
		bobbin.DropNewest: {nil, "a1 a2", "a3"},
		bobbin.DropOldest: {nil, "a2 a3", "a1"},
	} {
		bubble(t, policy, func(t *testing.T) {
			var dropped journal
			p, j := fullKey(t, bobbin.Config{WhenFull: policy, OnDrop: func(_ context.Context, d bobbin.Dropped) {
				wantErr(t, d.Cause, bobbin.ErrFull)
				dropped.add(d.Name)
			}})
			release := occupy(t, p, 1)
			mustGo(t, p, nop, bobbin.Key("b"), bobbin.Priority(-1))
			wantErr(t, p.TryGo(bg, nop, bobbin.Key("a")), bobbin.ErrFull)
			wantErr(t, p.Go(bg, j.task("a3"), bobbin.Key("a"), bobbin.Name("a3")), want.err)
			mustGo(t, p, nop, bobbin.Key("b"))
			for range 5 {
				mustGo(t, p, nop)
			}
			release()
			wantErr(t, p.Close(), nil)
			j.want(t, want.ran)
			dropped.want(t, want.dropped)
		})
	}
}

func TestSubmittersOfAFullKeyWaitInALineOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j := fullKey(t, bobbin.Config{QueueSize: 3})
		wantElapsed := stopwatch(t)
		var blocked []<-chan error
		for i, ctx := range []context.Context{bg, within(t, bg, time.Second), bg, bg} {
			blocked = append(blocked, spawn(func() error { return p.Go(ctx, j.task(i), bobbin.Key("a")) }))
			synctest.Wait()
		}
		wantEqual(t, "Blocked", p.Stats().Blocked, 4)
		for range 10 {
			mustGo(t, p, nop, bobbin.Key("b"))
			mustGo(t, p, nop)
		}
		wantElapsed(0)
		wantErr(t, <-blocked[1], context.DeadlineExceeded)
		wantErr(t, errors.Join(<-blocked[0], <-blocked[2], <-blocked[3], p.Close()), nil)
		j.want(t, "a1 a2 0 2 3")
	})
}

func TestSubmitterThatGivesUpOnTheQueueFreesItsPlaceInItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, KeyQueueSize: 1})
		launch(p, sleepFor(time.Hour))
		mustGo(t, p, nop)
		impatient := within(t, bg, time.Second)
		first := spawn(func() error { return p.Go(impatient, detached(mustNotRun(t)), bobbin.Key("a")) })
		synctest.Wait()
		wantErr(t, p.Go(within(t, bg, 2*time.Hour), nop, bobbin.Key("a")), nil)
		wantErr(t, <-first, context.DeadlineExceeded)
	})
}

func TestStopWakesTheSubmittersOfAFullKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := fullKey(t, bobbin.Config{})
		wantElapsed := stopwatch(t)
		time.AfterFunc(time.Second, p.Stop)
		wantErr(t, p.Go(bg, detached(mustNotRun(t)), bobbin.Key("a")), bobbin.ErrStopped)
		wantElapsed(time.Second)
	})
}

func TestTasksAndGroupsGoBeyondAFullKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j := fullKey(t, bobbin.Config{})
		wantElapsed := stopwatch(t)
		inTask(t, p, func(ctx context.Context) { wantErr(t, p.Go(ctx, j.task("a3"), bobbin.Key("a")), nil) })
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(j.step("a4"), bobbin.Key("a"))
			wantElapsed(0)
			return nil
		}), nil)
		j.want(t, "a1 a2 a3 a4")
	})
}

// wantNothingLeftOf runs n tasks, each with an option of its own, and checks that the pool does not grow.
// They come in a steady flow, and then in a burst.
func wantNothingLeftOf(t *testing.T, n int, option func(i int) bobbin.TaskOption) {
	synctest.Test(t, func(t *testing.T) {
		n = max(n, 10_000)
		p := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: bobbin.Unlimited})
		var ran atomic.Int64
		task, before := func(context.Context) { ran.Add(1) }, testenv.LiveHeap()
		for i := range n {
			switch i {
			case n * 3 / 4:
				synctest.Wait()
				wantHeapWithin(t, before, heapSlack)
				p.Pause()
			case min(i/100*100, n*3/4):
				synctest.Wait()
			}
			if err := p.Go(bg, task, option(i)); err != nil {
				t.Fatal(err)
			}
		}
		p.Resume()
		pass(time.Minute)
		wantEqual(t, "tasks run", int(ran.Load()), n)
		wantHeapWithin(t, before, heapSlack)
		runtime.KeepAlive(option)
	})
}

func TestKeysThatHaveComeAndGoneLeaveNoMemory(t *testing.T) {
	wantNothingLeftOf(t, million(), func(i int) bobbin.TaskOption { return bobbin.Key(i) })
}

func TestKeyIsForgottenHoweverItsLastTaskEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, KeyQueueSize: 1})
		keys := map[string]weak.Pointer[[64]byte]{}
		key := func(name string) bobbin.TaskOption {
			k := new([64]byte)
			keys[name] = weak.Make(k)
			return bobbin.Key(k)
		}
		release := occupy(t, p, 1)
		submit(bg, p, succeed, key("skipped")).Cancel(nil)
		submit(bg, p, succeed, key("delayed"), bobbin.Delay(time.Hour)).Cancel(nil)
		kept := submit(bg, p, succeed, key("completed"))
		wantErr(t, p.TryGo(bg, nop, key("refused")), bobbin.ErrFull)
		wantErr(t, p.Go(within(t, bg, time.Second), nop, key("given up")), context.DeadlineExceeded)
		release()
		pass(time.Minute)
		runtime.GC()
		for name, pointer := range keys {
			wantEqual(t, "the key of a task that was "+name+" is reachable", pointer.Value() != nil, false)
		}
		wantErr(t, await(kept), nil)
	})
}

func TestFullKeyDropsFromItsLowestPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dropped journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, KeyQueueSize: 3, WhenFull: bobbin.DropOldest, OnDrop: func(_ context.Context, d bobbin.Dropped) {
			dropped.add(d.Name)
		}})
		occupy(t, p, 1)
		for i, priority := range []int{1, 0, 0, -1, 0, 2, 2, 2} {
			mustGo(t, p, nop, bobbin.Key("k"), bobbin.Name(fmt.Sprint(i)), bobbin.Priority(priority), bobbin.Delay(time.Duration(i%2)*time.Hour))
		}
		dropped.want(t, "3 1 2 4 0")
	})
}

func TestTasksThatGoBeyondAFullKeyDoNotStarveItsSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, key := newPool(t, bg, bobbin.Config{Workers: 4, KeyQueueSize: 1}), bobbin.Key(1)
		var again bobbin.Task
		again = func(ctx context.Context) {
			_ = p.Go(ctx, again, key)
			time.Sleep(time.Second)
		}
		inTask(t, p, func(context.Context) { mustGo(t, p, again, key); mustGo(t, p, again, key) })
		pass(time.Minute + time.Second/2)
		ahead, start := p.Stats().Queued, time.Now()
		var admitted []<-chan error
		for range 3 {
			admitted = append(admitted, spawn(func() error { return p.Go(within(t, bg, time.Hour), nop, key) }))
			synctest.Wait()
		}
		for i, result := range admitted {
			wantErr(t, <-result, nil)
			wantBetween(t, "time blocked", time.Since(start), time.Second/2, time.Duration(ahead+i)*time.Second)
		}
		p.Abort(nil)
	})
}

func TestKeyQueueSizeHoldsExactlyAgainstManyBlockedSubmitters(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		bubble(t, size, func(t *testing.T) {
			const submitters = 50
			p := newPool(t, bg, bobbin.Config{Workers: 2, KeyQueueSize: size})
			for i := range submitters {
				ctx := within(t, bg, time.Duration(1+i%3*submitters)*time.Second+time.Millisecond) // a third give up
				go func() { _ = p.Go(ctx, detached(sleepFor(time.Second)), bobbin.Key(1)) }()
				synctest.Wait()
			}
			for s := p.Stats(); s.Blocked > 0; s = p.Stats() {
				wantEqual(t, "Queued", s.Queued, size)
				pass(time.Second)
			}
			wantErr(t, p.Close(), nil)
		})
	}
}

func TestKeyWhoseTasksDisplaceEachOtherKeepsItsTurn(t *testing.T) {
	for name, opt := range map[string]bobbin.TaskOption{
		"plain": nil, "priority": bobbin.Priority(1), "share": bobbin.Uses(bobbin.NewResource("disk", 1), 1),
	} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, bobbin.Config{Workers: 1, KeyQueueSize: 1, WhenFull: bobbin.DropOldest})
			launch(p, sleepFor(time.Second), opt)
			for i, key := range []string{"a", "hot", "b", "hot", "c", "hot"} {
				mustGo(t, p, j.task(fmt.Sprint(key, i)), bobbin.Key(key), opt)
			}
			wantErr(t, p.Close(), nil)
			j.want(t, "a0 hot5 b2 c4")
		})
	}
}

func TestTaskThatDisplacesOneOfAnotherPriorityPassesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, KeyQueueSize: 1, WhenFull: bobbin.DropOldest})
		launch(p, sleepFor(time.Second))
		mustGo(t, p, j.task("plain"))
		mustGo(t, p, j.task("dropped"), bobbin.Key(1), bobbin.Priority(-1))
		mustGo(t, p, j.task("keyed"), bobbin.Key(1))
		wantErr(t, p.Close(), nil)
		j.want(t, "plain keyed")
	})
}

func TestTaskThatDisplacesAnotherLeavesTheRestInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		disk := bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		p := newPool(t, bg, bobbin.Config{
			Workers: 1, KeyQueueSize: 1, WhenFull: bobbin.DropOldest,
			OnDrop: func(context.Context, bobbin.Dropped) { time.Sleep(3 * time.Second) },
		})
		launch(poolOf(t, 1), sleepFor(time.Second), disk)
		mustGo(t, p, j.task("dropped"), bobbin.Key(1), disk)
		// The task behind that one moves to the queue's own list while OnDrop runs.
		submit(bg, p, failWith(errBoom), disk, bobbin.Retry(func(_ context.Context, attempt int, _ error) (time.Duration, bool) {
			p.Pause()
			return 0, attempt == 1
		}))
		go mustGo(t, p, nop, bobbin.Key(1))
		pass(2 * time.Second)
		submit(bg, p, j.step("first"))
		mustGo(t, p, j.task("second"))
		pass(2 * time.Second)
		wantErr(t, p.Close(), nil)
		j.want(t, "first second")
	})
}

func TestFullKeyBlocksOnAPoolOfUnlimitedWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, wantElapsed := newPool(t, bg, bobbin.Config{Workers: bobbin.Unlimited, KeyQueueSize: 1}), stopwatch(t)
		launch(p, sleepFor(time.Second), bobbin.Key(1))
		mustGo(t, p, detached(sleepFor(time.Second)), bobbin.Key(1))
		wantErr(t, p.TryGo(bg, nop, bobbin.Key(1)), bobbin.ErrFull)
		mustGo(t, p, nop, bobbin.Key(1))
		wantElapsed(time.Second)
		inTask(t, p, func(ctx context.Context) { wantErr(t, p.Go(ctx, nop, bobbin.Key(1)), nil) })
		wantElapsed(time.Second)
	})
}

func TestWorkersStartSideBySideForTheTasksThatPerKeyHasRoomFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 8, PerKey: 4, WorkerInit: func(context.Context) (any, func() error, error) {
			time.Sleep(time.Second)
			return nil, nil, nil
		}})
		for range 6 {
			mustGo(t, p, detached(sleepFor(time.Hour)), bobbin.Key(1))
		}
		pass(time.Second)
		s := p.Stats()
		wantEqual(t, "Workers and Busy", [2]int{s.Workers, s.Busy}, [2]int{4, 4})
	})
}

func TestTasksBehindOneThatIsBeingSkippedAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Workers: 1, PerKey: 4})
		occupy(t, p, 1)
		first := submit(bg, p, mustNotRun(t), bobbin.Key(1), bobbin.OnDone(func(error) { time.Sleep(time.Second) }))
		mustGo(t, p, nop, bobbin.Key(1))
		go first.Cancel(nil)
		wantQueuedAndHeld(t, p, 1, 1)
		pass(time.Second)
		wantQueuedAndHeld(t, p, 1, 0)
	})
}
