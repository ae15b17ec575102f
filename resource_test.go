package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestTasksNeverUseMoreOfAResourceThanItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 6
		pools, random := []*bobbin.Pool{poolOf(t, 3), poolOf(t, 8), poolOf(t, bobbin.Unlimited)}, rand.New(rand.NewPCG(1, 2))
		resources := []*bobbin.Resource{bobbin.NewResource("memory", size), bobbin.NewResource("disk", size), bobbin.NewResource("hosts", size).For("a")}
		var used [3]gauge
		wantErr(t, bobbin.RunGroup(bg, func(_ context.Context, g *bobbin.Group) error {
			for i := range scaled(2000) {
				var shares [3]int
				var opts []bobbin.TaskOption
				for _, r := range random.Perm(3)[random.IntN(3):] { // in any order
					shares[r] = 1 + random.IntN(size)
					opts = append(opts, bobbin.Uses(resources[r], int64(shares[r])))
				}
				task := func(context.Context) error {
					for r, n := range shares {
						used[r].move(n)
						defer used[r].move(-n)
					}
					time.Sleep(time.Duration(i%3) * time.Second)
					return nil
				}
				if i%4 == len(pools) {
					g.Go(task, opts...)
				} else {
					mustGo(t, pools[i%4], detached(task), opts...)
				}
			}
			return nil
		}), nil)
		for _, p := range pools {
			wantErr(t, p.Close(), nil)
		}
		for r := range used {
			wantEqual(t, "most used at once", used[r].peak, size)
		}
	})
}

func TestAsManyTasksRunAsAResourceAllows(t *testing.T) {
	for _, size := range []int64{10, math.MaxInt64} {
		bubble(t, size, func(t *testing.T) {
			p, memory, wantElapsed := poolOf(t, 8), bobbin.NewResource("memory", size), stopwatch(t)
			mustGo(t, p, detached(sleepFor(time.Second)), bobbin.Uses(memory, size))
			synctest.Wait()
			wantErr(t, p.Group(bg, repeating(12, sleepFor(time.Second), bobbin.Uses(memory, size/3))), nil)
			wantElapsed(5 * time.Second)
		})
	}
}

func TestNestedGroupsShareAResourceOfTheLargestSize(t *testing.T) {
	const eighth = math.MaxInt64 / 8
	synctest.Test(t, func(t *testing.T) {
		p, memory, random := poolOf(t, 12), bobbin.NewResource("memory", math.MaxInt64), rand.New(rand.NewPCG(1, 2))
		var used gauge
		for range raceRounds() {
			for range 8 {
				eighths := random.Perm(8)[:4]
				mustGo(t, p, func(ctx context.Context) {
					wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
						for _, n := range eighths {
							g.Go(func(context.Context) error {
								used.move(n + 1)
								defer used.move(-n - 1)
								runtime.Gosched()
								return nil
							}, bobbin.Uses(memory, eighth*int64(n+1)))
						}
						return nil
					}), nil)
				})
			}
			wantErr(t, p.Wait(bg), nil)
		}
		wantEqual(t, "most eighths used at once", used.peak, 8)
	})
}

func TestTaskThatLacksAWorkerHasNoShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy, free, share := poolOf(t, 1), poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		launch(busy, sleepFor(time.Hour))
		wantElapsed := stopwatch(t)
		mustGo(t, busy, nop, share)
		wantErr(t, sendFuture(bg, free, succeed, share), nil)
		wantElapsed(0)
	})
}

func TestTaskThatLacksAShareDelaysNoOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		held, wantElapsed := holds["Uses"](t, p), stopwatch(t)
		mustGo(t, p, nop, held, bobbin.Priority(9))
		wantErr(t, p.Group(bg, func(ctx context.Context, g *bobbin.Group) error {
			g.Go(succeed, held)
			g.Go(func(context.Context) error { wantElapsed(0); return nil }, bobbin.Uses(bobbin.NewResource("disk", 1), 1))
			return nil
		}, bobbin.Limit(1)), nil)
	})
}

func TestTaskKeepsItsSharesWhileItWaits(t *testing.T) {
	for name, park := range parkings {
		bubble(t, name, func(t *testing.T) {
			p, other, wantElapsed := newPool(t, bg, bobbin.Config{Workers: 2, Spares: 1}), busyForAnHour(t), stopwatch(t)
			share := bobbin.Uses(bobbin.NewResource("disk", 1), 1)
			launch(p, func(ctx context.Context) error { return park(ctx, other) }, share)
			wantErr(t, sendFuture(bg, p, succeed, share), nil)
			wantElapsed(time.Hour)
		})
	}
}

func TestSharesComeBackHoweverTheTaskEnds(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, share := poolOf(t, 2), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		for _, end := range []func(context.Context) error{succeed, failWith(errBoom), explode, exitGoroutine, untilCanceled} {
			_ = recovered(func() { _ = send(within(t, bg, time.Second), p, end, share) })
			wantErr(t, send(bg, p, succeed, share), nil)
		}
	})
}

func TestSmallRequestsDoNotStarveALargeOne(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, memory := poolOf(t, 8), bobbin.NewResource("memory", 4)
		for _, target := range []*bobbin.Pool{p, poolOf(t, 1)} {
			began := time.Now()
			var small bobbin.Task
			small = func(ctx context.Context) {
				if time.Sleep(time.Second); time.Since(began) < 2*time.Minute {
					wantErr(t, p.Go(ctx, small, bobbin.Uses(memory, 1)), nil)
				}
			}
			for range 6 { // they overlap, so the resource is never free by chance
				mustGo(t, p, small, bobbin.Uses(memory, 1))
				time.Sleep(100 * time.Millisecond)
			}
			wantErr(t, send(bg, target, succeed, bobbin.Uses(memory, 4)), nil)
			wantBetween(t, "waited", time.Since(began), 0, time.Minute)
			wantErr(t, p.Wait(bg), nil)
		}
	})
}

func TestAwaitedTaskPassesALargeRequest(t *testing.T) {
	for _, place := range []string{"one worker", "same pool", "other pool"} {
		t.Run(place, func(t *testing.T) {
			eachSender(t, attachedSenders, func(t *testing.T, send sender) {
				var j journal
				p, memory := poolOf(t, 3), bobbin.NewResource("memory", 2)
				target := p
				switch place {
				case "one worker":
					wantErr(t, p.Resize(1), nil)
				case "other pool":
					target = poolOf(t, 1)
				}
				launch(p, func(ctx context.Context) error {
					time.Sleep(time.Second)
					return send(ctx, target, j.step("child"), bobbin.Uses(memory, 1))
				}, bobbin.Uses(memory, 1))
				wantErr(t, sendFuture(bg, poolOf(t, 1), j.step("large"), bobbin.Uses(memory, 2)), nil)
				j.want(t, "child large")
			})
		})
	}
}

func TestLargeRequestThatGoesAwayLetsSmallOnesThrough(t *testing.T) {
	for name, remove := range map[string]func(*bobbin.Pool, *bobbin.Future[int]){
		"Cancel": func(_ *bobbin.Pool, f *bobbin.Future[int]) { f.Cancel(nil) },
		"Abort":  func(p *bobbin.Pool, _ *bobbin.Future[int]) { p.Abort(nil) },
	} {
		bubble(t, name, func(t *testing.T) {
			p, other, memory, wantElapsed := poolOf(t, 2), poolOf(t, 1), bobbin.NewResource("memory", 2), stopwatch(t)
			launch(p, sleepFor(time.Hour), bobbin.Uses(memory, 1))
			large := launch(other, mustNotRun(t), bobbin.Uses(memory, 2))
			small := launch(p, succeed, bobbin.Uses(memory, 1))
			remove(other, large)
			wantErr(t, await(small), nil)
			wantElapsed(0)
		})
	}
}

func TestPoolThatCannotUseAFreedShareDoesNotKeepItFromOthers(t *testing.T) {
	for name, obstruct := range map[string]func(*testing.T, *bobbin.Pool){
		"paused": func(_ *testing.T, p *bobbin.Pool) { p.Pause() },
		"busy":   func(t *testing.T, p *bobbin.Pool) { occupy(t, p, 1) },
	} {
		bubble(t, name, func(t *testing.T) {
			first, second, wantElapsed := poolOf(t, 1), poolOf(t, 1), stopwatch(t)
			held := holds["Uses"](t, first)
			launch(first, succeed, held)
			obstruct(t, first)
			wantErr(t, sendFuture(within(t, bg, 2*time.Hour), second, succeed, held), nil)
			wantElapsed(time.Hour)
		})
	}
}

func TestFreedShareGoesToTheHighestPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 4)
		held := holds["Uses"](t, p)
		for i, priority := range []int{0, -1, 2, 0, 2} {
			launch(p, j.step(i), held, bobbin.Priority(priority))
		}
		wantErr(t, p.Close(), nil)
		j.want(t, "2 4 0 3 1")
	})
}

func TestRequestLargerThanTheResourceIsRefusedByName(t *testing.T) {
	eachSender(t, attachedSenders, func(t *testing.T, send sender) {
		p, memory := poolOf(t, 1), bobbin.NewResource("memory", 2)
		for _, r := range []*bobbin.Resource{memory, memory.For("a")} {
			wantText(t, fmt.Sprint(p.Go(bg, detached(mustNotRun(t)), bobbin.Uses(r, 3))), "memory")
			wantText(t, fmt.Sprint(send(bg, p, mustNotRun(t), bobbin.Uses(r, 3))), "memory")
			wantErr(t, send(bg, p, succeed, bobbin.Uses(r, 2)), nil)
		}
	})
}

func TestForGivesEachKeyAResourceOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other, hosts := poolOf(t, 20), poolOf(t, 20), bobbin.NewResource("hosts", 2)
		old := hosts.For("a")
		wantErr(t, sendFuture(bg, p, succeed, bobbin.Uses(old, 1)), nil) // and is unused again
		runtime.GC()
		wantElapsed := stopwatch(t)
		var a, b, whole gauge
		for range 4 {
			submit(bg, p, a.work, bobbin.Uses(old, 1))
			submit(bg, other, a.work, bobbin.Uses(hosts.For("a"), 1))
			submit(bg, p, b.work, bobbin.Uses(hosts.For(""), 1))
			submit(bg, p, whole.work, bobbin.Uses(hosts, 1))
		}
		wantErr(t, errors.Join(p.Close(), other.Close()), nil)
		wantEqual(t, "most tasks at once", [3]int{a.peak, b.peak, whole.peak}, [3]int{2, 2, 2})
		wantElapsed(4 * time.Second)
	})
}

func TestResourceKeysThatHaveComeAndGoneLeaveNoMemory(t *testing.T) {
	hosts := bobbin.NewResource("hosts", 1)
	wantNothingLeftOf(t, million(), func(i int) bobbin.TaskOption {
		hosts.For("never used " + strconv.Itoa(i))
		return bobbin.Uses(hosts.For(strconv.Itoa(i)), 1)
	})
}

func TestTasksThatNeedOneShareDoNotGoBeyondQueueSizeOnTheStrengthOfFreeWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 2
		p, uses := newPool(t, bg, bobbin.Config{Workers: 8, QueueSize: size}), bobbin.Uses(bobbin.NewResource("r", 1), 1)
		p.Pause()
		for range 20 {
			go func() { _ = p.Go(bg, detached(sleepFor(time.Second)), uses) }()
		}
		synctest.Wait()
		p.Resume()
		for synctest.Wait(); p.Stats().Blocked > 0; pass(time.Second) {
			wantEqual(t, "Queued", p.Stats().Queued, size)
		}
		wantErr(t, p.Close(), nil)
	})
}

func TestTasksThatLackTheirHostHoldUpNobodyAtASharedResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := poolOf(t, 8), time.Now()
		memory, hosts := bobbin.NewResource("memory", 100), bobbin.NewResource("connections", 2)
		for range 20 {
			submit(bg, p, sleepFor(time.Minute), bobbin.Uses(memory, 40), bobbin.Uses(hosts.For("slow"), 1))
			synctest.Wait()
		}
		wantErr(t, await(submit(bg, p, succeed, bobbin.Uses(memory, 5), bobbin.Uses(hosts.For("quick"), 1))), nil)
		wantEqual(t, "the wait", time.Since(start), 0)
	})
}
