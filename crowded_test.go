package bobbin_test

// Many tasks are parked at once. Each must be woken for its own work, and at no cost to the rest.

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
)

// allocationsIn counts those of the whole process while f runs.
func allocationsIn(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.Mallocs - before.Mallocs)
}

// behindALargeRequest returns a resource of which n come free after a second. For a day, a
// request for more is first in line, so only awaited tasks can have them.
func behindALargeRequest(t *testing.T, n int64) *bobbin.Resource {
	p, r := poolOf(t, 2), bobbin.NewResource("r", n+1)
	launch(p, sleepFor(24*time.Hour), bobbin.Uses(r, 1))
	launch(p, sleepFor(time.Second), bobbin.Uses(r, n))
	launch(p, succeed, bobbin.Uses(r, n+1))
	return r
}

func TestAShareMovesOnAtOneCostHoweverManyTasksWaitForIt(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		allocationsForEach := func(waiters int) int {
			p, uses := poolOf(t, waiters), bobbin.Uses(behindALargeRequest(t, 2), 2)
			defer stopwatch(t)(time.Duration(1+waiters) * time.Second)
			for range waiters {
				mustGo(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, sleepFor(time.Second), uses), nil) })
			}
			synctest.Wait()
			return allocationsIn(func() { wantErr(t, p.Wait(bg), nil) }) / waiters
		}
		wantBetween(t, "allocations for each of many waiters", allocationsForEach(500), 0, allocationsForEach(10)+5)
	})
}

func TestFreedShareSendsOneWaiterForASlotHoweverManyWaitForIt(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		const waiters = 20
		budget := newSlotBudget(t, 1)
		p, uses := newPool(t, bg, bobbin.Config{Workers: waiters, Slots: budget}), bobbin.Uses(behindALargeRequest(t, 1), 1)
		for range waiters {
			launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, uses) })
		}
		release := budget.hold()
		pass(time.Minute)
		budget.want(1, 1)
		release()
		defer stopwatch(t)(0)
		wantErr(t, p.Wait(bg), nil)
	})
}

func TestSharesThatComeFreeTogetherReachAllWhoMayPass(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		const waiters = 8
		p, uses := poolOf(t, waiters), bobbin.Uses(behindALargeRequest(t, waiters), 1)
		defer stopwatch(t)(time.Second + time.Minute)
		onWorkers(t, p, waiters, func(ctx context.Context, _ int) { wantErr(t, send(ctx, p, sleepFor(time.Minute), uses), nil) })
	})
}

func TestGroupThatLosesAFreedShareToAnotherGetsTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, uses := poolOf(t, 8), bobbin.Uses(behindALargeRequest(t, 1), 1)
		defer stopwatch(t)(time.Second + 2*time.Minute)
		ask := func(send sender, task func(context.Context) error) *bobbin.Future[int] {
			return launch(p, func(ctx context.Context) error { return send(ctx, p, task, uses) })
		}
		time.Sleep(time.Second)
		submitted := func(ctx context.Context, p *bobbin.Pool, task func(context.Context) error, opts ...bobbin.TaskOption) error {
			return awaitWith(within(t, ctx, time.Hour), submit(ctx, p, task, opts...))
		}
		ask(submitted, sleepFor(time.Minute))
		ask(submitted, sleepFor(time.Minute)) // the worker that frees the share takes this before anyone is told
		wantErr(t, await(ask(sendWithNoPool, succeed)), nil)
	})
}

func TestGroupAtItsLimitKeepsNoShareFromOthersWhoMayPass(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		r := behindALargeRequest(t, 1)
		p, uses := poolOf(t, 2), bobbin.Uses(r, 1)
		defer stopwatch(t)(time.Second)
		launch(p, func(ctx context.Context) error {
			return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleepFor(time.Hour))
				g.Go(succeed, uses)
				g.Go(succeed, bobbin.Uses(r, 2))
				return nil
			}, bobbin.Limit(1))
		})
		inTask(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, uses), nil) })
	})
}

func TestFreedShareGoesToTheOldestWaiterThatItIsEnoughFor(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		const rounds = 100
		p, r := poolOf(t, 2+rounds), behindALargeRequest(t, 7)
		ask := func(n int64, task func(context.Context) error) *bobbin.Future[int] {
			return launch(p, func(ctx context.Context) error { return send(ctx, p, task, bobbin.Uses(r, n)) })
		}
		ask(8, succeed)
		older := ask(7, succeed)
		time.Sleep(time.Second / 2)
		for range rounds { // those that are woken together race, so it may lose a few
			ask(6, sleepFor(time.Second))
			pass(time.Second)
		}
		wantEqual(t, "the older waiter has had its share", isClosed(older.Done()), true)
	})
}

// The goroutine that was woken last gets the processor, so waking several for one share would starve the oldest.
func TestOldestWaiterGetsAFreedShareThoughOthersKeepComing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		const waiters, rounds = 10, 100
		p, uses := poolOf(t, waiters+rounds), bobbin.Uses(behindALargeRequest(t, 1), 1)
		ask := func() (started chan struct{}) {
			started = make(chan struct{})
			launch(p, func(ctx context.Context) error {
				defer time.Sleep(time.Hour) // or its worker would take the next task itself
				return send(ctx, p, func(context.Context) error { close(started); time.Sleep(time.Second); return nil }, uses)
			})
			return started
		}
		var first []chan struct{}
		for range waiters {
			first = append(first, ask())
		}
		pass(time.Second / 2)
		for range rounds {
			ask()
			pass(time.Second)
		}
		for i, started := range first {
			wantEqual(t, fmt.Sprint("waiter ", i, " has had the share"), isClosed(started), true)
		}
	})
}

func TestNewTasksOfOldGroupsGoBehindAnOlderTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := poolOf(t, 3), behindALargeRequest(t, 1)
		var lasting [2]*bobbin.Group
		for i := range lasting {
			launch(p, func(ctx context.Context) error {
				return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
					lasting[i] = g
					g.Go(succeed, bobbin.Uses(r, 2))
					return nil
				})
			})
		}
		late := launch(p, func(ctx context.Context) error { return sendWithNoPool(ctx, nil, succeed, bobbin.Uses(r, 1)) })
		time.Sleep(time.Second / 2)
		for i := range 20 {
			lasting[i%2].Go(sleepFor(time.Second), bobbin.Uses(r, 1))
			pass(time.Second)
		}
		wantEqual(t, "the third group has ended", isClosed(late.Done()), true)
	})
}

func TestGroupsSmallTasksDoNotCostItsLargerOneItsPlace(t *testing.T) {
	for _, pooled := range []bool{true, false} {
		bubble(t, pooled, func(t *testing.T) {
			const rivals, rounds = 12, 100
			p, r, open := poolOf(t, rivals+1), behindALargeRequest(t, 7), bobbin.RunGroup
			if pooled {
				open = p.Group
			}
			for range rivals {
				launch(p, func(ctx context.Context) error {
					for range rounds {
						wantErr(t, open(ctx, running(sleepFor(time.Second)), bobbin.Uses(r, 6)), nil)
						time.Sleep(time.Second / 4) // or it would find the share still free
					}
					return nil
				})
			}
			pass(time.Second + time.Second/8)
			opened, started, release := make(chan *bobbin.Group, 1), make(chan struct{}), make(chan struct{})
			launch(p, func(ctx context.Context) error {
				return open(ctx, func(_ context.Context, g *bobbin.Group) error {
					opened <- g
					g.Go(func(context.Context) error { close(started); <-release; return nil }, bobbin.Uses(r, 6))
					return nil
				})
			})
			defer close(release)
			g := <-opened
			synctest.Wait()
			for i := 0; i < 2*rounds && !isClosed(started); i++ {
				g.Go(succeed, bobbin.Uses(r, 1))
				pass(time.Second / 2)
			}
			wantEqual(t, "the larger task has started", isClosed(started), true)
		})
	}
}

func TestOldestWaiterKeepsNobodyFromAShareThatIsTooSmallForIt(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, r := poolOf(t, 2), behindALargeRequest(t, 7)
		defer stopwatch(t)(time.Second)
		launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, bobbin.Uses(r, 8)) })
		inTask(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, bobbin.Uses(r, 7)), nil) })
	})
}

func TestTaskWithAShareParksAtOneCostHoweverManyOthersHave(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		allocationsBeside := func(waiters int) int {
			p, scarce := poolOf(t, bobbin.Unlimited), bobbin.Uses(bobbin.NewResource("scarce", 1), 1)
			launch(p, sleepFor(time.Hour), scarce)
			for range waiters {
				mustGo(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, scarce), nil) })
			}
			synctest.Wait()
			const parks = 20
			park := func(ctx context.Context) error { return send(ctx, p, succeed, bobbin.Delay(time.Second)) }
			return allocationsIn(func() {
				for range parks {
					wantErr(t, await(submit(bg, p, park, bobbin.Uses(bobbin.NewResource("its own", 1), 1))), nil)
				}
			}) / parks
		}
		wantBetween(t, "allocations beside many waiters", allocationsBeside(1000), 0, allocationsBeside(1)+10)
	})
}

func TestWaiterAmongManyIsWokenForTheGroupsOfWhatItNeeds(t *testing.T) {
	key := bobbin.Key(1)
	for name, wait := range map[string]func(context.Context, *bobbin.Pool, *bobbin.Future[int]) error{
		"its future": func(ctx context.Context, _ *bobbin.Pool, f *bobbin.Future[int]) error { return awaitWith(ctx, f) },
		"a future's dependency": func(ctx context.Context, p *bobbin.Pool, f *bobbin.Future[int]) error {
			return sendFuture(ctx, p, succeed, bobbin.After(f))
		},
		"a group's dependency": func(ctx context.Context, p *bobbin.Pool, f *bobbin.Future[int]) error {
			return sendInGroup(ctx, p, succeed, bobbin.After(f))
		},
		"the holder of its key": func(ctx context.Context, p *bobbin.Pool, _ *bobbin.Future[int]) error {
			return sendFuture(ctx, p, succeed, key)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			const others = 20
			p := poolOf(t, others+2)
			late := launch(p, succeed, bobbin.Delay(time.Hour))
			for range others {
				launch(p, func(ctx context.Context) error { return awaitWith(ctx, late) })
			}
			defer stopwatch(t)(time.Second + time.Minute)
			f := launch(p, func(ctx context.Context) error {
				time.Sleep(time.Second)
				return p.Group(ctx, repeating(2, sleepFor(time.Minute)))
			}, key)
			inTask(t, p, func(ctx context.Context) { wantErr(t, wait(ctx, p, f), nil) })
		})
	}
}

func TestWaiterRunsTheHolderOfItsKeyOnceThatHasAPlace(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, key := poolOf(t, 2), bobbin.Key(1)
		defer stopwatch(t)(time.Minute)
		go func() {
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleepFor(time.Minute))
				synctest.Wait()
				g.Go(succeed, key)
				return nil
			}, bobbin.Limit(1)), nil)
		}()
		time.Sleep(time.Second)
		waiter := launch(p, func(ctx context.Context) error { return send(ctx, p, succeed, key) })
		launch(p, sleepFor(time.Hour), bobbin.Priority(1)) // takes the worker that comes free
		wantErr(t, await(waiter), nil)
	})
}

func TestOpenerRunsTheGroupsOfATaskThatHasAPlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		defer stopwatch(t)(time.Second + time.Minute)
		inTask(t, p, func(ctx context.Context) {
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(ctx context.Context) error { return p.Group(ctx, repeating(2, sleepFor(time.Minute))) }, bobbin.Priority(1))
				time.Sleep(time.Second)
				return nil
			}), nil)
		})
	})
}

func TestWaitsThatGaveUpLeaveNothingInALineThatLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, uses := poolOf(t, 2), bobbin.Uses(bobbin.NewResource("r", 1), 1)
		launch(p, sleepFor(24*time.Hour), uses)
		launch(p, succeed, uses)
		before := testenv.LiveHeap()
		inTask(t, p, func(ctx context.Context) {
			for range 2000 {
				brief, cancel := context.WithTimeout(ctx, time.Second)
				wantErr(t, awaitWith(ctx, submit(brief, p, mustNotRun(t), uses)), context.DeadlineExceeded)
				cancel()
			}
		})
		wantHeapWithin(t, before, 256<<10)
	})
}
