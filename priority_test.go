package bobbin_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestHigherPriorityStartsFirstAndEqualOnesKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		mustGo(t, p, j.task("lowest"), bobbin.Priority(math.MinInt))
		mustGo(t, p, j.task("plain1"))
		submit(bg, p, j.step("high1"), bobbin.Priority(3))
		mustGo(t, p, j.task("plain2"), bobbin.Priority(0))
		mustGo(t, p, j.task("high2"), bobbin.Priority(3))
		submit(bg, p, j.step("low"), bobbin.Priority(-1))
		submit(bg, p, j.step("plain3"))
		mustGo(t, p, j.task("highest"), bobbin.Priority(math.MaxInt))
		mustGo(t, p, j.task("plain4"))
		release()
		wantErr(t, p.Close(), nil)
		j.want(t, "highest high1 high2 plain1 plain2 plain3 plain4 low lowest")
	})
}

func TestPriorityRanksTheQueueAndAllGroupsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		mustGo(t, p, j.task(-1), bobbin.Priority(-1))
		mustGo(t, p, j.task(3), bobbin.Priority(3))
		plain := spawn(func() error { return p.Group(bg, running(j.step("0a"), j.step("0b"))) })
		mixed := spawn(func() error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				g.Go(j.step(-2), bobbin.Priority(-2))
				g.Go(j.step("2a"))
				g.Go(j.step(4), bobbin.Priority(4))
				g.Go(j.step("2b"))
				return nil
			}, bobbin.Priority(2))
		})
		synctest.Wait()
		release()
		wantErr(t, <-plain, nil)
		wantErr(t, <-mixed, nil)
		j.want(t, "4 3 2a 2b 0a 0b -1 -2")
	})
}

func TestLimitHoldsAcrossPriorities(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var work gauge
		wantErr(t, poolOf(t, 8).Group(bg, func(_ context.Context, g *bobbin.Group) error {
			for i := range 20 {
				g.Go(work.work, bobbin.Priority(i%5-2))
			}
			return nil
		}, bobbin.Limit(2)), nil)
		wantEqual(t, "most tasks at once", work.peak, 2)
	})
}

func TestPriorityIsNotInherited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := poolOf(t, 1)
		mustGo(t, p, func(ctx context.Context) {
			wantErr(t, p.Go(ctx, j.task("child")), nil)
			submit(ctx, p, j.step("future"))
			wantErr(t, p.Go(ctx, j.task("urgent"), bobbin.Priority(1)), nil)
		}, bobbin.Priority(9))
		wantErr(t, p.Close(), nil)
		j.want(t, "urgent child future")
	})
}

func TestEvery32ndStartGoesToEachPassedOverPriorityInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 1)
		release := occupy(t, p, 1)
		var starts []int
		for priority, n := range map[int]int{-7: 3, 0: 3, 1: 3, 5: 400} {
			for range n {
				mustGo(t, p, func(context.Context) { starts = append(starts, priority) }, bobbin.Priority(priority))
			}
		}
		release()
		wantErr(t, p.Close(), nil)
		var places, passedOver []int
		for place, priority := range starts {
			if priority != 5 {
				places, passedOver = append(places, place), append(passedOver, priority)
			}
		}
		wantBetween(t, "place of the first", places[0], 0, 31)
		for i := 1; i < len(places); i++ {
			wantEqual(t, "starts from one to the next", places[i]-places[i-1], 32)
		}
		for round := range slices.Chunk(passedOver, 3) {
			wantEqual(t, "priorities of a round", [3]int(slices.Sorted(slices.Values(round))), [3]int{-7, 0, 1})
		}
	})
}

func TestSteadyFlowOfUrgentWorkStarvesNothing(t *testing.T) {
	for flow, priority := range map[string]func(n int) int{
		"one priority": func(int) int { return 1 },
		"ever higher":  func(n int) int { return n },
	} {
		t.Run(flow, func(t *testing.T) {
			eachSender(t, pooledSenders, func(t *testing.T, send sender) {
				p, starts := poolOf(t, 1), 0
				var urgent bobbin.Task
				urgent = func(ctx context.Context) {
					if starts++; starts < 500 {
						wantErr(t, p.Go(ctx, urgent, bobbin.Priority(priority(starts))), nil)
					}
					time.Sleep(time.Second)
				}
				mustGo(t, p, urgent)
				for _, opts := range [][]bobbin.TaskOption{nil, {bobbin.Priority(-1)}, {bobbin.Key(1)}} {
					synctest.Wait()
					began := time.Now()
					wantErr(t, send(bg, p, succeed, opts...), nil)
					wantBetween(t, "waited", time.Since(began), 0, 33*time.Second)
				}
			})
		})
	}
}

func TestDropOldestDropsFromTheLowestPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran, dropped journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 3, WhenFull: bobbin.DropOldest, OnDrop: func(_ context.Context, d bobbin.Dropped) {
			dropped.add(d.Name)
		}})
		release := occupy(t, p, 1)
		for _, task := range []struct {
			name     string
			priority int
		}{{"high1", 1}, {"low1", -1}, {"plain1", 0}, {"low2", -1}, {"lowest", -2}, {"plain2", 0}, {"high2", 1}, {"high3", 1}, {"plain3", 0}, {"high4", 1}} {
			opts := []bobbin.TaskOption{bobbin.Name(task.name)}
			if task.priority != 0 {
				opts = append(opts, bobbin.Priority(task.priority))
			}
			mustGo(t, p, ran.task(task.name), opts...)
		}
		dropped.want(t, "low1 lowest low2 plain1 plain2 plain3 high1")
		release()
		wantErr(t, p.Close(), nil)
		ran.want(t, "high2 high3 high4")
	})
}

func TestPrioritiesShareOneQueueSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, j, release := fullPool(t, bobbin.Config{})
		wantErr(t, p.TryGo(bg, nop, bobbin.Priority(1)), bobbin.ErrFull)
		blocked := spawn(func() error { return p.Go(bg, j.task("low"), bobbin.Priority(-1)) })
		wantQueuedAndHeld(t, p, 2, 0)
		wantEqual(t, "Blocked", p.Stats().Blocked, 1)
		release()
		wantErr(t, <-blocked, nil)
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 low")
	})
}

func TestPrioritiesThatHaveComeAndGoneLeaveNoMemory(t *testing.T) {
	wantNothingLeftOf(t, million()/10, func(i int) bobbin.TaskOption { return bobbin.Priority(i) })
}

func TestDropOldestDropsANewcomerBelowTheHeldTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dropped journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.DropOldest, OnDrop: func(_ context.Context, d bobbin.Dropped) {
			dropped.add(d.Name)
		}})
		mustGo(t, p, nop, bobbin.Name("held"), bobbin.Priority(1), bobbin.Delay(time.Hour))
		mustGo(t, p, nop, bobbin.Name("plain"))
		mustGo(t, p, nop, bobbin.Name("low"), bobbin.Priority(-1))
		mustGo(t, p, nop, bobbin.Name("keyed"), bobbin.Key(1))
		mustGo(t, p, nop, bobbin.Name("equal"), bobbin.Priority(1))
		dropped.want(t, "plain low keyed held")
	})
}

func TestGroupWhosePriorityKeepsRisingIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, started := poolOf(t, 1), 0
		for i := range 1000 {
			mustGo(t, p, detached(sleepFor(time.Second)), bobbin.Priority([]int{1000, 1000, -1}[i%3]))
		}
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			for priority := range 30 {
				g.Go(func(context.Context) error { started++; return nil }, bobbin.Priority(priority))
				pass(10 * time.Second)
			}
			wantBetween(t, "the group's starts among 300", started, 4, 5)
			return nil
		}), nil)
	})
}

// behindAShare has submit queue tasks on the only worker while that has the one share
// of a resource. It returns the marks of the tasks, in the order in which they started.
func behindAShare(t *testing.T, submit func(share bobbin.Option, add func(mark string, n int, opts ...bobbin.TaskOption))) (order string) {
	synctest.Test(t, func(t *testing.T) {
		p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		mustGo(t, p, detached(sleepFor(time.Second)), share)
		synctest.Wait()
		submit(share, func(mark string, n int, opts ...bobbin.TaskOption) {
			for range n {
				mustGo(t, p, func(context.Context) { order += mark }, opts...)
			}
		})
		wantErr(t, p.Close(), nil)
	})
	return order
}

func TestLineForAResourceTakesTurnsWithTheQueueAtAnyPriority(t *testing.T) {
	for _, priority := range []int{-1, 0, 1} {
		order := behindAShare(t, func(share bobbin.Option, add func(string, int, ...bobbin.TaskOption)) {
			add("a", 500, bobbin.Priority(priority))
			add("s", 10, bobbin.Priority(priority), share)
			add("b", 500, bobbin.Priority(priority))
		})
		wantBetween(t, "place of the last with a share", strings.LastIndex(order, "s"), 9, 20)
		wantEqual(t, "place of the first of the later tasks", strings.Index(order, "b"), 510)
	}
}

func TestLowTaskInLineForAResourceDelaysUrgentOnesByOneStart(t *testing.T) {
	order := behindAShare(t, func(share bobbin.Option, add func(string, int, ...bobbin.TaskOption)) {
		for priority := range 20 {
			add("-", 50, bobbin.Priority(priority))
		}
		add("u", 200, bobbin.Priority(100), share)
		add("l", 10, bobbin.Priority(-100), share)
	})
	wantBetween(t, "place of the last urgent task", strings.LastIndex(order, "u"), 200, 220)
}

func TestDropOldestTellsTheTwoLowestPrioritiesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 2, WhenFull: bobbin.DropOldest})
		launch(p, sleepFor(time.Second))
		mustGo(t, p, j.task("low"), bobbin.Priority(math.MinInt+1))
		mustGo(t, p, j.task("lowest"), bobbin.Priority(math.MinInt))
		mustGo(t, p, j.task("plain"))
		wantErr(t, p.Close(), nil)
		j.want(t, "plain low")
	})
}

// The highest priority is often absent for a moment, in which the middle one is the highest.
func TestMiddlePriorityGetsItsTurnsAtAResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r, end := poolOf(t, 4), bobbin.NewResource("r", 1), time.Now().Add(20*time.Second)
		priorities := []int{1, 1, 0, -1}
		starts := make([]int, len(priorities))
		var clients sync.WaitGroup
		for i, priority := range priorities {
			clients.Go(func() {
				for ; time.Now().Before(end); time.Sleep(time.Microsecond) {
					_ = await(submit(bg, p, sleepFor(10*time.Millisecond), bobbin.Uses(r, 1), bobbin.Priority(priority)))
					starts[i]++
				}
			})
			pass(time.Millisecond)
		}
		clients.Wait()
		wantBetween(t, "starts of the middle one, of 2,000", starts[2], 30, 34)
		wantBetween(t, "starts of the lowest", starts[3], 30, 34)
	})
}
