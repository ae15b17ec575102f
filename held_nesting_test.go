package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestWaiterOnTheOnlyWorkerRunsAHeldTaskOnceItIsFree(t *testing.T) {
	for _, name := range []string{"Delay", "After", "Uses"} {
		t.Run(name, func(t *testing.T) {
			eachSender(t, pooledSenders, func(t *testing.T, send sender) {
				p, wantElapsed := poolOf(t, 1), stopwatch(t)
				held := holds[name](t, p)
				wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
					return send(ctx, p, failTimes(2), held, retryAfter(time.Second, 3), bobbin.Priority(-1))
				}), nil)
				wantElapsed(time.Hour + 2*time.Second)
			})
		})
	}
}

func TestWaiterRunsTheDependenciesOfWhatItAwaitsAndNothingElse(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		var j journal
		p := poolOf(t, 1)
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, p, j.task("urgent"), bobbin.Priority(9))
			root := submit(ctx, p, func(ctx context.Context) error { return sendInGroup(ctx, p, j.step("root")) }, bobbin.Delay(time.Second))
			submit(ctx, p, j.step("other dependant"), bobbin.After(root))
			left, right := submit(ctx, p, j.step("side"), bobbin.After(root)), submit(ctx, p, j.step("side"), bobbin.After(root))
			wantErr(t, send(ctx, p, j.step("awaited"), bobbin.After(left, right)), nil)
			j.want(t, "root side side awaited")
		})
	})
}

func TestWaiterLeavesDependenciesToTheirOwnPool(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, other, wantElapsed := poolOf(t, 1), poolOf(t, 1), stopwatch(t)
		launch(other, sleepFor(time.Hour))
		inTask(t, p, func(ctx context.Context) {
			wantErr(t, send(ctx, p, succeed, bobbin.After(submit(ctx, other, succeed))), nil)
		})
		wantElapsed(time.Hour)
	})
}

func TestWaiterRunsTheTasksAheadOnTheKeyAndNoneBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, key := poolOf(t, 1), bobbin.Key(1)
		var group <-chan error
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, p, j.task("other key"), bobbin.Key(2))
			mustGo(t, p, j.task("detached"), key)
			submit(bg, p, noting(&j, "attempt", failTimes(1)), key, retryAfter(time.Second, 2))
			group = spawn(func() error { return sendInGroup(bg, p, j.step("stranger"), key) })
			synctest.Wait()
			awaited := submit(ctx, p, j.step("awaited"), key)
			mustGo(t, p, j.task("behind"), key)
			wantErr(t, sendInGroup(ctx, p, j.step("dependant"), bobbin.After(awaited)), nil)
			j.want(t, "detached attempt attempt stranger awaited dependant")
		})
		wantErr(t, <-group, nil)
	})
}

func TestWaiterRunsTheGroupsOfTheTaskThatHasTheKey(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p, wantElapsed := poolOf(t, 2), stopwatch(t)
		launch(p, func(ctx context.Context) error {
			time.Sleep(time.Second) // by now the waiter has parked
			return p.Group(ctx, repeating(2, sleepFor(time.Minute)))
		}, bobbin.Key(1))
		inTask(t, p, func(ctx context.Context) { wantErr(t, send(ctx, p, succeed, bobbin.Key(1)), nil) })
		wantElapsed(time.Second + time.Minute)
	})
}

func TestWaiterRunsALongChain(t *testing.T) {
	for name, behind := range map[string]func(*bobbin.Future[int]) bobbin.TaskOption{
		"After": func(f *bobbin.Future[int]) bobbin.TaskOption { return bobbin.After(f) },
		"Key":   func(*bobbin.Future[int]) bobbin.TaskOption { return bobbin.Key(1) },
	} {
		bubble(t, name, func(t *testing.T) {
			p, n, ran := poolOf(t, 1), million()/10, 0
			inTask(t, p, func(ctx context.Context) {
				last := submit(ctx, p, succeed)
				for range n {
					last = submit(ctx, p, func(context.Context) error { ran++; return nil }, behind(last))
				}
				wantErr(t, awaitWith(ctx, last), nil)
				wantEqual(t, "tasks run", ran, n)
			})
		})
	}
}

func TestBodyOnTheOnlyWorkerEmptiesABacklogOfHeldTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		inTask(t, p, func(ctx context.Context) {
			mustGo(t, p, nop, bobbin.Key(1))
			for _, held := range []bobbin.TaskOption{bobbin.Key(1), bobbin.Delay(time.Second), bobbin.After(submit(ctx, p, succeed))} {
				wantErr(t, p.Group(ctx, repeating(groupBacklog+2, succeed, held)), nil)
			}
		})
	})
}

func wantCycleThrough(t *testing.T, err error, tasks ...string) {
	t.Helper()
	cycle, ok := errors.AsType[*bobbin.CycleError](err)
	if !ok {
		t.Errorf("got error %v, want a cycle through %v", err, tasks)
		return
	}
	wantText(t, fmt.Sprint(cycle.Tasks), tasks...)
}

// exclusives each make an option that only one task can have at a time.
var exclusives = map[string]func(id int) bobbin.TaskOption{
	"Key":  func(id int) bobbin.TaskOption { return bobbin.Key(id) },
	"Uses": func(int) bobbin.TaskOption { return bobbin.Uses(bobbin.NewResource("disk", 3), 2) },
}

// eachExclusive runs test for each way to wait for each of the exclusives, on a few sizes of pool.
func eachExclusive(t *testing.T, sizes []int, test func(t *testing.T, p *bobbin.Pool, send sender, exclusive func(int) bobbin.TaskOption)) {
	for name, exclusive := range exclusives {
		for _, workers := range sizes {
			t.Run(fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				eachSender(t, pooledSenders, func(t *testing.T, send sender) { test(t, poolOf(t, workers), send, exclusive) })
			})
		}
	}
}

func TestWaitForWhatTheWaiterItselfHasIsACycle(t *testing.T) {
	eachExclusive(t, []int{1, 3}, func(t *testing.T, p *bobbin.Pool, send sender, exclusive func(int) bobbin.TaskOption) {
		mine, parent, child := exclusive(1), bobbin.Name("parent"), bobbin.Name("child")
		wantCycle(t, sendFuture(bg, p, func(ctx context.Context) error {
			return send(ctx, p, succeed, mine, child)
		}, mine, parent), "parent", "child")
		wantCycle(t, sendFuture(bg, p, func(ctx context.Context) error {
			return send(ctx, p, func(ctx context.Context) error { return send(ctx, p, succeed, mine, child) }, bobbin.Name("middle"))
		}, mine, parent), "parent", "middle", "child")
		wantCycleThrough(t, sendFuture(bg, p, func(ctx context.Context) error {
			return send(ctx, p, succeed, mine, child, bobbin.Delay(time.Second)) // it closes after the waiter has parked
		}, mine, parent), "parent", "child")
		wantErr(t, send(bg, p, succeed, mine), nil)
	})
}

func TestTasksThatWaitForWhatTheOtherHasAreACycle(t *testing.T) {
	eachExclusive(t, []int{2, 4}, func(t *testing.T, p *bobbin.Pool, send sender, exclusive func(int) bobbin.TaskOption) {
		for round := range raceRounds() / 5 {
			cross := func(name string, mine, theirs bobbin.TaskOption) *bobbin.Future[int] {
				return launch(p, func(ctx context.Context) error {
					time.Sleep(time.Second)
					stagger(round)
					return send(ctx, p, succeed, theirs)
				}, mine, bobbin.Name(name))
			}
			a, b := exclusive(1), exclusive(2)
			left, right := cross("left", a, b), cross("right", b, a)
			wantCycleThrough(t, errors.Join(await(left), await(right)), "left", "right")
		}
	})
}

func TestWaitWithAnEarlierDeadlineForWhatTheWaiterHasIsNoCycle(t *testing.T) {
	for name, exclusive := range exclusives {
		bubble(t, name, func(t *testing.T) {
			p, mine := poolOf(t, 2), exclusive(1)
			wantErr(t, sendFuture(bg, p, func(ctx context.Context) error {
				return awaitWith(within(t, ctx, time.Second), submit(ctx, p, succeed, mine))
			}, mine), context.DeadlineExceeded)
		})
	}
}

func TestCycleThroughAKeyLeavesTheFutureAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		var child *bobbin.Future[int]
		wantCycleThrough(t, sendFuture(bg, p, func(ctx context.Context) error {
			child = submit(bg, p, succeed, bobbin.Key(1))
			return awaitWith(ctx, child)
		}, bobbin.Key(1)))
		wantErr(t, await(child), nil)
	})
}

func TestWaitForOnesOwnDependantIsACycle(t *testing.T) {
	eachSender(t, pooledSenders, func(t *testing.T, send sender) {
		p := poolOf(t, 2)
		futures, _ := ring(bg, p, func(ctx context.Context, self *bobbin.Future[int]) error {
			return send(ctx, p, succeed, bobbin.Name("last"), bobbin.After(submit(ctx, p, succeed, bobbin.Name("middle"), bobbin.After(self))))
		})
		wantCycle(t, await(futures[0]), "task0", "last", "middle")
	})
}

func TestShareIsACycleOnlyIfNoOtherTaskCanFreeIt(t *testing.T) {
	type rival struct {
		foreign bool
		waits   bool // for a share of its own, after a minute
	}
	for _, rival := range []rival{{}, {foreign: true}, {waits: true}} {
		t.Run(fmt.Sprintf("%+v", rival), func(t *testing.T) {
			eachSender(t, pooledSenders, func(t *testing.T, send sender) {
				p, share, wantElapsed := poolOf(t, 2), bobbin.Uses(bobbin.NewResource("disk", 2), 1), stopwatch(t)
				home := p
				if rival.foreign {
					home = poolOf(t, 1)
				}
				other := launch(home, func(ctx context.Context) error {
					if time.Sleep(time.Minute); rival.waits {
						return send(ctx, p, succeed, share)
					}
					return nil
				}, share, bobbin.Name("rival"))
				err := errors.Join(sendFuture(bg, p, func(ctx context.Context) error { return send(ctx, p, succeed, share) }, share), await(other))
				if wantElapsed(time.Minute); rival.waits {
					wantCycleThrough(t, err)
				} else {
					wantErr(t, err, nil)
				}
			})
		})
	}
}

func TestWaitIsACycleOnlyIfEveryLimitPlaceIsStuckBehindIt(t *testing.T) {
	for _, workers := range []int{2, 4} {
		for limit := 1; limit <= 2; limit++ {
			bubble(t, fmt.Sprint(limit, " on ", workers), func(t *testing.T) {
				p, key := poolOf(t, workers), bobbin.Key(1)
				err := p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
					g.Go(func(ctx context.Context) error {
						g.Go(sleepFor(time.Second), key, bobbin.Name("sibling")) // has the key, and needs a place
						return awaitWith(ctx, submit(ctx, p, succeed, key, bobbin.Name("awaited")))
					}, bobbin.Name("waiter"))
					return nil
				}, bobbin.Limit(limit))
				if limit == 1 {
					wantCycle(t, err, "waiter", "awaited", "sibling")
				} else {
					wantErr(t, err, nil)
				}
			})
		}
	}
}

func TestTasksOfOneGroupMayShareAKeyOrAResource(t *testing.T) {
	for name, exclusive := range exclusives {
		for _, workers := range []int{1, 3} {
			bubble(t, fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				var g gauge
				p, shared := poolOf(t, workers), exclusive(1)
				wantErr(t, p.Group(bg, repeating(4, func(ctx context.Context) error {
					return p.Group(ctx, repeating(4, func(ctx context.Context) error { return sendFuture(ctx, p, g.work) }, shared), bobbin.Limit(2))
				})), nil)
				wantEqual(t, "most tasks at once, and all", [2]int{g.peak, g.total}, [2]int{1, 16})
			})
		}
	}
}

func TestGroupWhoseTasksAllNeedWhatItsOpenerHasIsACycle(t *testing.T) {
	for name, exclusive := range exclusives {
		for _, through := range []string{"directly", "through RunGroup"} {
			bubble(t, name+"/"+through, func(t *testing.T) {
				p, need := poolOf(t, 2), exclusive(1)
				open := func(ctx context.Context) error { return p.Group(ctx, repeating(3, mustNotRun(t), need)) }
				err := await(submit(bg, p, func(ctx context.Context) error {
					if through == "directly" {
						return open(ctx)
					}
					return bobbin.RunGroup(ctx, running(open))
				}, need, bobbin.Name("opener")))
				wantCycleThrough(t, err, "opener")
			})
		}
	}
}

func TestOneTaskAmongManyThatNeedsItsOpenersShareIsACycle(t *testing.T) {
	for _, need := range []int64{1, 2} {
		bubble(t, need, func(t *testing.T) {
			p, disk := poolOf(t, 2), bobbin.NewResource("disk", 2)
			launch(p, sleepFor(time.Hour), bobbin.Uses(disk, 1))
			wantElapsed := stopwatch(t)
			err := await(submit(bg, p, func(ctx context.Context) error {
				return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					for range 10 {
						g.Go(succeed, bobbin.Uses(disk, 1))
					}
					g.Go(succeed, bobbin.Uses(disk, need), bobbin.Name("last"))
					return nil
				})
			}, bobbin.Uses(disk, 1), bobbin.Name("opener")))
			if need == 1 {
				wantErr(t, err, nil)
			} else {
				wantCycle(t, err, "opener", "last")
				wantElapsed(0)
			}
		})
	}
}

// wantCycleThroughLimit has the task in a group's only place call first, and then wait
// for a key whose holder needs that place and a share of disk.
func wantCycleThroughLimit(t *testing.T, p *bobbin.Pool, disk *bobbin.Resource, first func()) {
	t.Helper()
	err := p.Group(t.Context(), func(_ context.Context, g *bobbin.Group) error {
		g.Go(func(ctx context.Context) error {
			first()
			g.Go(succeed, bobbin.Name("first on key"), bobbin.Key(0), bobbin.Uses(disk, 1))
			return awaitWith(ctx, submit(ctx, p, succeed, bobbin.Name("second on key"), bobbin.Key(0)))
		}, bobbin.Name("in the place"))
		return nil
	}, bobbin.Limit(1))
	wantCycle(t, err, "in the place", "second on key", "first on key")
}

func TestCycleThroughALimitIsFoundWhileItsTaskAlsoLacksAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, disk := poolOf(t, 1), bobbin.NewResource("disk", 1)
		submit(t.Context(), poolOf(t, 1), sleepFor(time.Minute), bobbin.Uses(disk, 1))
		synctest.Wait()
		wantCycleThroughLimit(t, p, disk, func() {})
	})
}

func TestCycleThroughALimitIsFoundBehindAnotherCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, Slots: newSlotBudget(t, 1)})
		disk := bobbin.NewResource("disk", 1)
		otherCycle := submit(t.Context(), p, func(ctx context.Context) error {
			return awaitWith(ctx, submit(ctx, p, succeed, bobbin.Delay(time.Millisecond), bobbin.Uses(disk, 1)))
		}, bobbin.Uses(disk, 1))
		synctest.Wait()
		wantCycleThroughLimit(t, p, disk, func() {
			time.Sleep(2 * time.Millisecond) // the other cycle closes, and its waiter lacks the slot to hear of that
			wantErr(t, p.Resize(1), nil)
		})
		_, isCycle := errors.AsType[*bobbin.CycleError](await(otherCycle))
		wantEqual(t, "the other cycle was reported", isCycle, true)
	})
}

// The awaited task lacks both resources. When the first cycle is broken, no task parks again.
func TestCycleThroughAResourceIsReportedThoughAnotherCycleHoldsUpTheSameTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 8)
		disk, memory := bobbin.Uses(bobbin.NewResource("disk", 1), 1), bobbin.Uses(bobbin.NewResource("memory", 2), 1)
		awaited := make(chan *bobbin.Future[int], 2)
		holder := func(ctx context.Context) error {
			f := <-awaited
			time.Sleep(time.Second)
			return awaitWith(ctx, f)
		}
		first, second := launch(p, holder, memory), launch(p, holder, memory)
		synctest.Wait()
		both := submit(t.Context(), p, succeed, disk, memory, bobbin.Name("both"))
		awaited <- both
		awaited <- both
		other := launch(p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(succeed, disk, bobbin.Name("inner"))
				time.Sleep(2 * time.Second)
				return nil
			})
		}, disk)
		ctx := within(t, bg, time.Hour)
		wantCycleThrough(t, awaitWith(ctx, other), "inner")
		wantCycleThrough(t, errors.Join(awaitWith(ctx, first), awaitWith(ctx, second)), "both")
	})
}
