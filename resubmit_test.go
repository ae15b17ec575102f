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

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/testenv"
)

// submitters are the two calls that QueueSize bounds. Neither waits for its task.
var submitters = map[string]func(*bobbin.Pool, bobbin.Task){
	"Go": func(p *bobbin.Pool, task bobbin.Task) { _ = p.Go(bg, task) },
	"Submit": func(p *bobbin.Pool, task bobbin.Task) {
		submit(bg, p, func(ctx context.Context) error { task(ctx); return nil })
	},
}

func TestTasksThatResubmitThemselvesDoNotStarveBlockedSubmitters(t *testing.T) {
	const ahead, outsiders = 5, 3
	for name, send := range submitters {
		for _, size := range []int{bobbin.NoQueue, 1, ahead} {
			for _, children := range []int{1, 2} {
				bubble(t, fmt.Sprint(name, "/queue ", size, "/children ", children), func(t *testing.T) {
					p, start := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size}), time.Now()
					var again bobbin.Task
					again = func(context.Context) {
						if time.Sleep(time.Second); time.Since(start) < 30*time.Second {
							for range children {
								send(p, again)
							}
						}
					}
					mustGo(t, p, func(context.Context) {
						for range ahead + 1 {
							send(p, again)
						}
					})
					synctest.Wait()
					wantEqual(t, "Queued", p.Stats().Queued, ahead)

					var j journal
					var blocked sync.WaitGroup
					for i := range outsiders {
						blocked.Go(func() {
							send(p, j.task(i))
							// A task leaves the queue each second, and earlier submitters are ahead too.
							wantBetween(t, "blocked for", time.Since(start), time.Second, time.Duration(ahead+i)*time.Second)
						})
						synctest.Wait()
					}
					blocked.Wait()
					wantErr(t, p.Close(), nil)
					j.want(t, "0 1 2")
				})
			}
		}
	}
}

func TestTasksThatAreTriedAgainKeepTheQueueFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: 2}), within(t, bg, time.Minute)
		for ctx.Err() == nil {
			submit(ctx, p, failAfter(time.Second, errBoom), bobbin.Retry(bobbin.Backoff(bobbin.Unlimited, 0, 0)))
			synctest.Wait()
		}
		wantEqual(t, "accepted", p.Stats().Accepted, 3)
	})
}

func TestTasksThatKeepTheirBacklogFullDoNotStarveTheBody(t *testing.T) {
	for name, opts := range map[string][]bobbin.GroupOption{"plain": nil, "with a plan": {bobbin.Priority(1)}} {
		bubble(t, name, func(t *testing.T) {
			var starts atomic.Int32
			var added atomic.Bool
			wantErr(t, poolOf(t, 2).Group(bg, func(_ context.Context, g *bobbin.Group) error {
				var poll func(context.Context) error
				poll = func(context.Context) error {
					if time.Sleep(time.Second); starts.Add(1) < 20*groupBacklog && !added.Load() {
						g.Go(poll)
					}
					return nil
				}
				for range groupBacklog + 5 {
					g.Go(poll)
				}
				added.Store(true)
				wantBetween(t, "starts", starts.Load(), 0, 4*groupBacklog)
				return nil
			}, opts...), nil)
		})
	}
}

func TestTasksThatRefillTheirBacklogDoNotStarveABodyThatRunsThem(t *testing.T) {
	p := poolOf(t, 1)
	inTask(t, p, func(ctx context.Context) {
		starts, added := 0, false
		wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			var poll func(context.Context) error
			poll = func(context.Context) error {
				if starts++; starts < 20*groupBacklog && !added {
					g.Go(poll)
				}
				return nil
			}
			for range groupBacklog + 1 {
				g.Go(poll)
			}
			added = true
			wantEqual(t, "starts", starts, groupBacklog)
			return nil
		}), nil)
	})
}

func TestEndlessWorkOfOneKindDoesNotStarveAnother(t *testing.T) {
	// Each keeps one task of a second coming, until more says no.
	endless := map[string]func(p *bobbin.Pool, more func() bool) error{
		"Go": func(p *bobbin.Pool, more func() bool) error {
			var again bobbin.Task
			again = func(ctx context.Context) {
				if more() {
					_ = p.Go(ctx, again)
				}
			}
			return p.Go(bg, again)
		},
		"Group": func(p *bobbin.Pool, more func() bool) error {
			return p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				var again func(context.Context) error
				again = func(context.Context) error {
					if more() {
						g.Go(again)
					}
					return nil
				}
				g.Go(again)
				return nil
			})
		},
	}
	for name, keepBusy := range endless {
		for _, size := range []int{bobbin.NoQueue, 1} {
			bubble(t, fmt.Sprint(name, "/queue ", size), func(t *testing.T) {
				p, start := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: size}), time.Now()
				busy := spawn(func() error {
					return keepBusy(p, func() bool { time.Sleep(time.Second); return time.Since(start) < time.Hour })
				})
				synctest.Wait()
				inTask(t, p, nop)
				wantErr(t, p.Group(bg, running(succeed)), nil)
				wantBetween(t, "a task and a group took", time.Since(start), 0, 10*time.Second)
				wantErr(t, <-busy, nil)
			})
		}
	}
}

const callerRunsDepth = 64

var runOnCaller = bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns}

func TestCallerRunsNestsToItsDepthAndThenQueues(t *testing.T) {
	for name, send := range submitters {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, runOnCaller)
			release := occupy(t, p, 1)
			var ran atomic.Int32
			var again bobbin.Task
			again = func(context.Context) {
				if ran.Add(1) <= 2*callerRunsDepth {
					send(p, again)
				}
			}
			for chains := 1; chains <= 2; chains++ { // the second has the whole depth again
				send(p, again)
				wantEqual(t, "tasks run by the caller", int(ran.Load()), chains*callerRunsDepth)
				wantEqual(t, "Queued", p.Stats().Queued, chains)
			}
			release()
			wantErr(t, p.Close(), nil)
			wantEqual(t, "tasks run", ran.Load(), 2*callerRunsDepth+2)
		})
	}
}

func TestEndlessChainUnderCallerRunsKeepsItsStackBounded(t *testing.T) {
	for name, send := range submitters {
		for _, count := range []int{1, 2} {
			bubble(t, fmt.Sprint(name, "/pools ", count), func(t *testing.T) {
				var pools []*bobbin.Pool
				for range count {
					pools = append(pools, newPool(t, bg, runOnCaller))
				}
				const mostCalls = 5000 // far more than the nesting needs, and far fewer than the chain has
				var left atomic.Int32
				left.Store(int32(scaled(50_000)))
				done := make(chan struct{})
				var again bobbin.Task
				again = func(context.Context) {
					n := int(left.Add(-1))
					if n == 0 {
						close(done)
						return
					}
					if n%1000 == 0 && runtime.Callers(mostCalls, make([]uintptr, 1)) > 0 {
						t.Errorf("the stack is over %d calls deep", mostCalls)
					}
					send(pools[n%count], again)
				}
				send(pools[0], again)
				<-done
			})
		}
	}
}

func TestTaskThatResubmitsItselfFromATokenOrScopeUsesConstantMemory(t *testing.T) {
	fromToken := func(ctx context.Context, send func(context.Context) error) error {
		token := cancellation.New(ctx)
		defer token.Cancel(nil)
		return send(token)
	}
	fromRunScope := func(ctx context.Context, send func(context.Context) error) error {
		return bobbin.RunScope(ctx, "round", func(ctx context.Context, _ *bobbin.Scope) error { return send(ctx) })
	}
	for name, round := range map[string]func(ctx context.Context, send func(context.Context) error) error{
		"own context": func(ctx context.Context, send func(context.Context) error) error { return send(ctx) },
		"token":       fromToken,
		"RunScope":    fromRunScope,
		"NewScope": func(ctx context.Context, send func(context.Context) error) error {
			ctx, s := bobbin.NewScope(ctx, "round")
			return errors.Join(send(ctx), s.Close())
		},
		"token in a scope": func(ctx context.Context, send func(context.Context) error) error {
			return fromRunScope(ctx, func(ctx context.Context) error { return fromToken(ctx, send) })
		},
		"group": func(ctx context.Context, send func(context.Context) error) error {
			return bobbin.RunGroup(ctx, func(ctx context.Context, _ *bobbin.Group) error { return send(ctx) })
		},
	} {
		for kind, ctx := range map[string]context.Context{"plain": bg, "traced": bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(context.Context, bobbin.TaskInfo) {}})} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				ctx, s := newScope(t, ctx, "app")
				p := newPool(t, ctx, bobbin.Config{Workers: 1})
				before, left := testenv.LiveHeap(), max(scaled(20_000), 5000)
				var again bobbin.Task
				again = func(ctx context.Context) {
					if left--; left > 0 {
						wantErr(t, round(ctx, func(ctx context.Context) error { return p.Go(ctx, again) }), nil)
						return
					}
					wantHeapWithin(t, before, heapSlack)
					wantEqual[any](t, "the first submitter's value", ctx.Value(ctxKey{}), 1)
					wantErr(t, ctx.Err(), nil)
				}
				wantErr(t, p.Go(context.WithValue(ctx, ctxKey{}, 1), again), nil)
				wantErr(t, s.Close(), nil)
				wantEqual(t, "rounds left", left, 0)
			})
		}
	}
}

func TestTaskThatOnDropResubmitsWithItsContextKeepsNoMemory(t *testing.T) {
	for name, dropsInARow := range map[string]int{"run between drops": 1, "never run": bobbin.Unlimited} {
		t.Run(name, func(t *testing.T) {
			failed := submit(bg, poolOf(t, 1), failWith(errBoom))
			wantErr(t, await(failed), errBoom)
			contexts := make(chan context.Context, 1)
			handOn := func(ctx context.Context) { contexts <- ctx }
			p := newPool(t, bg, bobbin.Config{Workers: 1, OnDrop: func(ctx context.Context, _ bobbin.Dropped) { handOn(ctx) }})
			ctx, before := context.WithValue(bg, ctxKey{}, "value"), testenv.LiveHeap()
			for round := range scaled(100_000) {
				wantErr(t, p.Go(ctx, handOn, bobbin.After(failed)), nil)
				if ctx = <-contexts; ctx.Done() != nil {
					t.Fatal("OnDrop's context can end")
				}
				if (round+1)%dropsInARow == 0 {
					wantErr(t, p.Go(ctx, handOn), nil)
					ctx = <-contexts
				}
			}
			wantHeapWithin(t, before, heapSlack)
			wantEqual(t, "value", ctx.Value(ctxKey{}), "value")
		})
	}
}

func TestSubmittersThatGaveUpDoNotCountAsAheadOfALaterOne(t *testing.T) {
	for name, c := range map[string]struct {
		cfg bobbin.Config
		key bobbin.TaskOption
	}{
		"queue": {bobbin.Config{Workers: 1, QueueSize: 1}, nil},
		"key":   {bobbin.Config{Workers: 4, KeyQueueSize: 1}, bobbin.Key(1)},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, bg, c.cfg)
			defer p.Abort(nil)
			var again bobbin.Task
			again = func(ctx context.Context) {
				_ = p.Go(ctx, again, c.key)
				time.Sleep(time.Second)
			}
			inTask(t, p, func(context.Context) { mustGo(t, p, again, c.key); mustGo(t, p, again, c.key) })
			pass(time.Second / 2)
			for range 100 {
				go func() { _ = p.Go(within(t, bg, time.Millisecond), nop, c.key) }()
			}
			synctest.Wait()
			first := spawn(func() error { return p.Go(bg, nop, c.key) })
			pass(time.Millisecond)
			s, start := p.Stats(), time.Now()
			mustGo(t, p, nop, c.key)
			wantBetween(t, "time blocked", time.Since(start), 0, time.Duration(s.Queued+s.Blocked)*time.Second)
			wantErr(t, <-first, nil)
		})
	}
}
