package bobbin_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// A rivalry is a pool whose work goes on until one marked task has run, or has clearly starved.
type rivalry struct {
	*testing.T
	pool   *bobbin.Pool
	share  bobbin.Option
	starts atomic.Int64
	ran    atomic.Bool
}

const starvedAfter = 400

func rivals(t *testing.T, name string, workers int, arrange func(*rivalry)) {
	rivalsIn(t, name, bobbin.Config{Workers: workers}, arrange)
}

func rivalsIn(t *testing.T, name string, cfg bobbin.Config, arrange func(*rivalry)) {
	bubble(t, name, func(t *testing.T) {
		r := &rivalry{T: t, pool: newPool(t, bg, cfg), share: bobbin.Uses(bobbin.NewResource("host", 1), 1)}
		arrange(r)
		wantErr(t, r.pool.Close(), nil)
		wantEqual(t, "the marked task ran", r.ran.Load(), true)
	})
}

func (r *rivalry) goesOn() bool { return !r.ran.Load() && r.starts.Load() < starvedAfter }

func (r *rivalry) marked(context.Context) error {
	wantBetween(r.T, "starts before the marked task", int(r.starts.Load()), 0, starvedAfter-1)
	r.ran.Store(true)
	return nil
}

// keepQueueBusy keeps a task in the queue, which takes a second and then calls last.
func (r *rivalry) keepQueueBusy(ctx context.Context, last func(context.Context) error) {
	wantErr(r.T, r.pool.Go(ctx, func(ctx context.Context) {
		if r.starts.Add(1); r.goesOn() {
			r.keepQueueBusy(ctx, last)
		}
		time.Sleep(time.Second)
		wantErr(r.T, last(ctx), nil)
	}), nil)
}

// keepGroupBusy keeps a task in g, which takes d.
func (r *rivalry) keepGroupBusy(g *bobbin.Group, d time.Duration, opts ...bobbin.TaskOption) {
	g.Go(func(context.Context) error {
		if r.starts.Add(1); r.goesOn() {
			r.keepGroupBusy(g, d, opts...)
		}
		time.Sleep(d)
		return nil
	}, opts...)
}

// markInLine has the marked task wait for a share that comes free after half a second.
func (r *rivalry) markInLine(priority int) {
	launch(r.pool, sleepFor(time.Second/2), r.share)
	launch(r.pool, r.marked, r.share, bobbin.Priority(priority))
}

func sharesOfHosts(n int) (shares []bobbin.TaskOption) {
	hosts := bobbin.NewResource("host", 1)
	for i := range n {
		shares = append(shares, bobbin.Uses(hosts.For(strconv.Itoa(i)), 1))
	}
	return shares
}

func TestLineIsNotStarvedByTasksThatKeepLosingTheirPlaceUnderALimit(t *testing.T) {
	for name, groups := range map[string]int{"one group": 1, "three groups": 3, "twelve groups": 12} {
		rivals(t, name, 1+groups, func(r *rivalry) {
			r.markInLine(-1)
			for range 4 * groups {
				r.keepQueueBusy(bg, succeed)
			}
			var wg sync.WaitGroup
			for range groups {
				pass(700 * time.Millisecond)
				wg.Go(func() {
					wantErr(r.T, r.pool.Group(bg, func(_ context.Context, g *bobbin.Group) error {
						r.keepGroupBusy(g, 3100*time.Millisecond)
						g.Go(succeed, r.share)
						return nil
					}, bobbin.Limit(1)), nil)
				})
			}
			wg.Wait()
		})
	}
}

func TestLineIsNotStarvedByBetterTasksThatTimeOutInIt(t *testing.T) {
	for name, c := range map[string]struct {
		priority       int
		pause, timeout time.Duration
	}{
		"between starts": {0, 900 * time.Millisecond, 100 * time.Millisecond},
		"after a start":  {-1, 19 * time.Second, time.Second},
	} {
		rivals(t, name, 1, func(r *rivalry) {
			r.markInLine(c.priority)
			r.keepQueueBusy(bg, succeed)
			for pass(time.Second/4 + c.pause); r.goesOn(); pass(c.pause) {
				ctx, cancel := context.WithTimeout(bg, c.timeout)
				<-submit(ctx, r.pool, succeed, r.share, bobbin.Priority(c.priority+1)).Done()
				cancel()
			}
		})
	}
}

func TestLineIsNotStarvedByAwaitedTasksThatUseItsShareHalfTheTime(t *testing.T) {
	rivals(t, "one worker", 1, func(r *rivalry) {
		r.keepQueueBusy(bg, func(ctx context.Context) error {
			_, err := submit(ctx, r.pool, sleepFor(time.Second), r.share).Wait(ctx)
			return err
		})
		pass(1500 * time.Millisecond)
		launch(r.pool, r.marked, r.share)
	})
}

func TestLimitedGroupIsNotStarvedByItsOwnTasksInALine(t *testing.T) {
	for name, workers := range map[string]int{"one worker": 1, "four workers": 4} {
		rivals(t, name, workers, func(r *rivalry) {
			r.keepQueueBusy(bg, succeed)
			wantErr(r.T, r.pool.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				r.keepGroupBusy(g, 1100*time.Millisecond, r.share, bobbin.Priority(1))
				g.Go(r.marked, bobbin.Priority(-1))
				return nil
			}, bobbin.Limit(1)), nil)
		})
	}
}

func TestManyLinesThatLoseTheirTurnsLeaveUrgentTasksMostStarts(t *testing.T) {
	bubble(t, "80 lines", func(t *testing.T) {
		const urgent = 640
		p, shares := poolOf(t, 1), sharesOfHosts(80)
		var low, lowBeforeLast int
		launch(p, sleepFor(time.Second), shares...)
		for _, share := range shares {
			mustGo(t, p, func(context.Context) { low++ }, share)
		}
		for range urgent {
			mustGo(t, p, func(ctx context.Context) {
				lowBeforeLast = low
				_, err := submit(ctx, p, succeed, shares...).Wait(ctx)
				wantErr(t, err, nil)
			}, bobbin.Priority(1))
		}
		wantErr(t, p.Close(), nil)
		wantBetween(t, "low starts", lowBeforeLast, urgent/40, urgent/15)
	})
}

func TestTasksThatLeaveALineForTheirLimitGiveALowOneNoTurn(t *testing.T) {
	bubble(t, "urgent task behind them", func(t *testing.T) {
		p, share := poolOf(t, 3), bobbin.Uses(bobbin.NewResource("host", 1), 1)
		var order []string
		note := func(name string) bobbin.Task { return func(context.Context) { order = append(order, name) } }
		launch(p, sleepFor(time.Second), share)
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			for range 100 {
				g.Go(succeed, share, bobbin.Priority(1))
			}
			g.Go(sleepFor(time.Minute))
			mustGo(t, p, note("low"), share)
			mustGo(t, p, note("urgent"), share, bobbin.Priority(1))
			return nil
		}, bobbin.Limit(1)), nil)
		wantErr(t, p.Close(), nil)
		wantEqual(t, "order", strings.Join(order, " "), "urgent low")
	})
}

func TestLineThatGetsItsTurnsGetsNoExtraOnes(t *testing.T) {
	bubble(t, "one line", func(t *testing.T) {
		const urgent = 31 * 20
		p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("host", 1), 1)
		var low, lowBeforeLast int
		launch(p, sleepFor(time.Second), share)
		for range 100 {
			mustGo(t, p, func(context.Context) { low++ }, share)
		}
		for range urgent + 1 {
			mustGo(t, p, func(context.Context) { lowBeforeLast = low }, bobbin.Priority(1))
		}
		wantErr(t, p.Close(), nil)
		wantEqual(t, "low starts", lowBeforeLast, urgent/31)
	})
}

func TestLineIsNotStarvedByTurnsThatStartNothing(t *testing.T) {
	rivals(t, "full group", 2, func(r *rivalry) {
		wantErr(r.T, r.pool.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleepFor(time.Hour))
			synctest.Wait()
			r.markInLine(-1)
			for range 3 { // so that one is always left, and the line keeps its priority
				g.Go(succeed, r.share)
			}
			r.keepQueueBusy(bg, func(context.Context) error { g.Go(succeed, r.share); return nil })
			return nil
		}, bobbin.Limit(1)), nil)
	})
}

func TestGroupsThatKeepTheirPlacesGetNoExtraTurns(t *testing.T) {
	bubble(t, "four low groups", func(t *testing.T) {
		const urgent = 31 * 20
		p := poolOf(t, 1)
		var low, lowBeforeLast int
		count := func(context.Context) error { low++; return nil }
		launch(p, sleepFor(time.Second))
		var wg sync.WaitGroup
		var groups [4]*bobbin.Group
		for i := range groups {
			wg.Go(func() {
				wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
					groups[i] = g
					g.Go(count, bobbin.Priority(-1))
					return nil
				}), nil)
			})
		}
		synctest.Wait()
		for range urgent + 1 {
			mustGo(t, p, func(context.Context) {
				lowBeforeLast = low
				for _, g := range groups {
					g.Go(count, bobbin.Priority(-1))
				}
			})
		}
		wg.Wait()
		wantErr(t, p.Close(), nil)
		wantEqual(t, "low starts", lowBeforeLast, urgent/31)
	})
}

// Each urgent task starts as it comes, so at each turn of a low priority the large one is the best in line.
func TestLargeRequestIsNotStarvedBetweenUrgentAndLowSmallOnes(t *testing.T) {
	rivals(t, "one resource", 4, func(r *rivalry) {
		memory := bobbin.NewResource("memory", 3)
		small, long := bobbin.Uses(memory, 1), sleepFor(1500*time.Millisecond)
		launch(r.pool, long, small)
		launch(r.pool, r.marked, bobbin.Uses(memory, 3), bobbin.Priority(-1))
		for range starvedAfter / 16 {
			launch(r.pool, succeed, small, bobbin.Priority(-2))
		}
		for ; r.goesOn(); r.starts.Add(1) {
			pass(time.Second)
			launch(r.pool, long, small)
		}
	})
}

// keepBusy keeps a task in the queue, which runs task.
func (r *rivalry) keepBusy(task func(context.Context) error, opts ...bobbin.TaskOption) {
	submit(bg, r.pool, func(ctx context.Context) error {
		if r.starts.Add(1); r.goesOn() {
			r.keepBusy(task, opts...)
		}
		return task(ctx)
	}, opts...)
}

// awaitShare runs a task that has the share for d, and waits for it.
func (r *rivalry) awaitShare(ctx context.Context, d time.Duration) error {
	return r.pool.Group(ctx, repeating(1, sleepFor(d), r.share))
}

func TestAwaitedTasksThatTakeAKeptShareStarveNobody(t *testing.T) {
	// arrange keeps two resources busy, the first with awaited tasks too, and returns a share of the second.
	arrange := func(r *rivalry, pause time.Duration) bobbin.Option {
		disk := bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		r.keepBusy(sleepFor(29*time.Millisecond), r.share)
		r.keepBusy(sleepFor(7001*time.Microsecond), disk)
		r.keepBusy(func(ctx context.Context) error {
			time.Sleep(pause)
			return r.awaitShare(ctx, 19*time.Millisecond)
		}, bobbin.Key("one at a time"))
		pass(200 * time.Millisecond)
		return disk
	}
	for _, pause := range []time.Duration{time.Nanosecond, 19 * time.Millisecond} {
		rivals(t, "the task for which it is kept, pauses of "+pause.String(), 4, func(r *rivalry) {
			launch(r.pool, r.marked, r.share, arrange(r, pause))
		})
		rivals(t, "those behind it, pauses of "+pause.String(), 4, func(r *rivalry) {
			launch(r.pool, succeed, r.share, arrange(r, pause))
			pass(200 * time.Millisecond)
			launch(r.pool, r.marked, r.share)
		})
	}
}

func TestAwaitedTaskIsNotStarvedOfOneShareOrTheOther(t *testing.T) {
	rivals(t, "two busy resources", 4, func(r *rivalry) {
		disk := bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		r.keepBusy(sleepFor(29*time.Millisecond), r.share)
		r.keepBusy(sleepFor(7001*time.Microsecond), disk)
		pass(200 * time.Millisecond)
		launch(r.pool, func(ctx context.Context) error { return r.pool.Group(ctx, repeating(1, r.marked, r.share, disk)) })
	})
}
