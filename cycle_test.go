package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
)

// wantCycle checks that err is a CycleError of exactly these tasks, starting at any of them.
func wantCycle(t *testing.T, err error, tasks ...string) {
	t.Helper()
	cycle, ok := errors.AsType[*bobbin.CycleError](err)
	if !ok {
		t.Errorf("got error %v, want a cycle of %v", err, tasks)
		return
	}
	at := max(slices.Index(cycle.Tasks, tasks[0]), 0)
	if !slices.Equal(slices.Concat(cycle.Tasks[at:], cycle.Tasks[:at]), tasks) {
		t.Errorf("got a cycle of %v, want %v", cycle.Tasks, tasks)
	}
}

// A link is what a task of a ring does with the next one's future.
type link = func(ctx context.Context, next *bobbin.Future[int]) error

// ring submits a task for each link, named "task0" and so on. None goes ahead until all exist.
func ring(ctx context.Context, p *bobbin.Pool, links ...link) (futures []*bobbin.Future[int], names []string) {
	ready := make(chan struct{})
	defer close(ready)
	all := make([]*bobbin.Future[int], len(links))
	for i, link := range links {
		names = append(names, fmt.Sprint("task", i))
		all[i] = submit(ctx, p, func(ctx context.Context) error {
			<-ready
			return link(ctx, all[(i+1)%len(all)])
		}, bobbin.Name(names[i]))
	}
	return all, names
}

// awaitAfter is a link that starts to wait after d.
func awaitAfter(d time.Duration) link {
	return func(ctx context.Context, next *bobbin.Future[int]) error {
		time.Sleep(d)
		return awaitWith(ctx, next)
	}
}

func TestFuturesThatWaitForEachOtherGetAnErrorThatNamesThem(t *testing.T) {
	for _, workers := range []int{1, 2, 3, bobbin.Unlimited} {
		for _, size := range []int{1, 2, 3, 50} {
			bubble(t, fmt.Sprint(size, " on ", workers), func(t *testing.T) {
				futures, names := ring(bg, poolOf(t, workers), slices.Repeat([]link{awaitWith}, size)...)
				for _, f := range futures {
					wantCycle(t, await(f), names...)
				}
				if size <= 3 { // the text of a long cycle may be cut
					wantText(t, fmt.Sprint(await(futures[0])), names...)
				}
			})
		}
	}
}

func TestTextOfALongCycleIsCut(t *testing.T) {
	err := &bobbin.CycleError{Tasks: append([]string{"first"}, slices.Repeat([]string{"next"}, 24)...)}
	wantEqual(t, "text", err.Error(), "bobbin: cycle of waits: first -> "+strings.Repeat("next -> ", 19)+"(5 more) -> first")
}

func TestWaitsThatCloseACycleTogetherDoNotMissIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 3)
		for round := range 4 * raceRounds() {
			late := func(ctx context.Context, next *bobbin.Future[int]) error { stagger(round); return awaitWith(ctx, next) }
			futures, names := ring(bg, p, []link{late, awaitWith, awaitWith}[:2+round%2]...)
			for _, f := range futures {
				wantCycle(t, await(f), names...)
			}
		}
	})
}

func TestCycleFailsOnlyTheWaitThatWouldCloseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		futures, _ := ring(bg, poolOf(t, 2),
			func(ctx context.Context, next *bobbin.Future[int]) error {
				return errors.Join(awaitWith(ctx, next), ctx.Err())
			},
			func(ctx context.Context, next *bobbin.Future[int]) error {
				wantCycle(t, awaitAfter(time.Second)(ctx, next), "task0", "task1")
				wantEqual(t, "the other is over", isClosed(next.Done()), false)
				return ctx.Err()
			})
		wantErr(t, errors.Join(await(futures[0]), await(futures[1])), nil)
	})
}

func TestCycleLeavesOutTasksThatOnlyWaitForIt(t *testing.T) {
	for _, workers := range []int{1, 3} {
		bubble(t, workers, func(t *testing.T) {
			p := poolOf(t, workers)
			wantCycle(t, await(submit(bg, p, func(ctx context.Context) error {
				futures, _ := ring(bg, p, awaitAfter(time.Second), awaitAfter(time.Minute))
				return errors.Join(awaitWith(ctx, futures[0]), awaitWith(ctx, futures[1]))
			}, bobbin.Name("bystander"))), "task0", "task1")
		})
	}
}

func TestOpenGroupCountsAsAwaitedByItsOpener(t *testing.T) {
	for _, workers := range []int{1, 4} {
		bubble(t, fmt.Sprint("joining on ", workers), func(t *testing.T) {
			p := poolOf(t, workers)
			futures, _ := ring(bg, p, func(ctx context.Context, self *bobbin.Future[int]) error {
				return p.Group(ctx, running(func(ctx context.Context) error {
					return p.Group(ctx, running(func(ctx context.Context) error { return awaitWith(ctx, self) }), bobbin.Name("grandchild"))
				}), bobbin.Name("child"))
			})
			wantCycle(t, await(futures[0]), "task0", "child", "grandchild")
		})
	}
	bubble(t, "helping with a grandchild", func(t *testing.T) {
		p := poolOf(t, 2)
		// Each body waits until its task has started, so the first opener runs the second's.
		open := func(ctx context.Context, name string, task func(context.Context) error) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				started := make(chan struct{})
				g.Go(func(ctx context.Context) error { close(started); return task(ctx) })
				<-started
				return nil
			}, bobbin.Name(name))
		}
		futures, _ := ring(bg, p, func(ctx context.Context, self *bobbin.Future[int]) error {
			return open(ctx, "child", func(ctx context.Context) error {
				return open(ctx, "grandchild", func(ctx context.Context) error { return awaitWith(ctx, self) })
			})
		})
		wantCycle(t, await(futures[0]), "task0", "child", "grandchild")
	})
	bubble(t, "still in its body", func(t *testing.T) {
		p := poolOf(t, 2)
		futures, _ := ring(bg, p, func(ctx context.Context, self *bobbin.Future[int]) error {
			return p.Group(ctx, func(ctx context.Context, g *bobbin.Group) error {
				g.Go(func(ctx context.Context) error { return awaitWith(ctx, self) }, bobbin.Name("child"))
				return untilCanceled(ctx)
			})
		})
		wantCycle(t, await(futures[0]), "task0", "child")
	})
	bubble(t, "closed by a wait for the opener", func(t *testing.T) {
		p := poolOf(t, 3)
		futures, _ := ring(bg, p, func(ctx context.Context, next *bobbin.Future[int]) error {
			return p.Group(ctx, running(func(ctx context.Context) error { return awaitWith(ctx, next) }), bobbin.Name("child"))
		}, awaitAfter(time.Second))
		wantCycle(t, await(futures[1]), "task0", "child", "task1")
	})
}

func TestWaitWithAnEarlierDeadlineMakesNoCycle(t *testing.T) {
	for name, starts := range map[string][2]time.Duration{"first": {time.Second, 2 * time.Second}, "last": {2 * time.Second, time.Second}} {
		bubble(t, name, func(t *testing.T) {
			start := time.Now()
			futures, _ := ring(within(t, bg, time.Hour), poolOf(t, 2), func(ctx context.Context, next *bobbin.Future[int]) error {
				return awaitAfter(starts[0])(within(t, ctx, time.Minute), next)
			}, awaitAfter(starts[1]))
			for _, f := range futures {
				wantErr(t, await(f), context.DeadlineExceeded)
			}
			wantEqual(t, "ended after", time.Since(start), time.Minute)
		})
	}
}

func TestWaitWithNoEarlierDeadlineMakesACycle(t *testing.T) {
	for name, derive := range map[string]func(*testing.T, context.Context) context.Context{
		"the task's own": func(_ *testing.T, ctx context.Context) context.Context { return ctx },
		"a later one":    func(t *testing.T, _ context.Context) context.Context { return within(t, bg, 2*time.Hour) },
		"none":           func(*testing.T, context.Context) context.Context { return bg },
		"only a cancel":  func(_ *testing.T, ctx context.Context) context.Context { return cancellation.New(ctx) },
	} {
		bubble(t, name, func(t *testing.T) {
			wait := func(ctx context.Context, next *bobbin.Future[int]) error { return awaitWith(derive(t, ctx), next) }
			futures, names := ring(within(t, bg, time.Hour), poolOf(t, 2), wait, wait)
			wantCycle(t, await(futures[0]), names...)
			wantCycle(t, await(futures[1]), names...)
		})
	}
}

func TestWaitThatHasEndedIsNoPartOfACycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		futures, _ := ring(bg, poolOf(t, 2), func(ctx context.Context, next *bobbin.Future[int]) error {
			time.Sleep(time.Second)
			wantErr(t, awaitWith(impatientContexts["cancel"](t, ctx), next), context.Canceled)
			time.Sleep(time.Hour)
			return nil
		}, awaitAfter(time.Minute))
		wantErr(t, await(futures[1]), nil)
	})
}

func TestSharedWaitsAreNoCycle(t *testing.T) {
	for _, workers := range []int{1, 3, 16} {
		bubble(t, workers, func(t *testing.T) {
			p, random := poolOf(t, workers), rand.New(rand.NewPCG(1, uint64(workers)))
			for range scaled(200) {
				// Each task waits for some later ones, so any order of waits is acyclic.
				futures, ready := make([]*bobbin.Future[int], 30), make(chan struct{})
				for i := range futures {
					picks := []int{i + 1 + random.IntN(8), i + 1 + random.IntN(3)}
					futures[i] = submit(bg, p, func(ctx context.Context) error {
						<-ready
						return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
							for _, pick := range picks {
								if pick < len(futures) {
									g.Go(func(ctx context.Context) error { return awaitWith(ctx, futures[pick]) })
								}
							}
							return nil
						})
					})
				}
				close(ready)
				for _, f := range futures {
					wantErr(t, await(f), nil)
				}
			}
		})
	}
}
