package bobbin_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// A slotBudget is a Slots that shows what is held and who is waiting.
type slotBudget struct {
	t       *testing.T
	held    chan struct{}
	fail    chan error // fails one waiting Acquire
	waiting atomic.Int32
}

func newSlotBudget(t *testing.T, n int) *slotBudget {
	return &slotBudget{t: t, held: make(chan struct{}, n), fail: make(chan error)}
}

func (b *slotBudget) Acquire(ctx context.Context) (func(), error) {
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	select {
	case b.held <- struct{}{}:
	case err := <-b.fail:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var released atomic.Bool
	return func() {
		if released.Swap(true) {
			b.t.Error("a slot was released twice")
			return
		}
		<-b.held
	}, nil
}

// hold takes a slot on behalf of some other user of the budget.
func (b *slotBudget) hold() (release func()) {
	release, _ = b.Acquire(context.Background())
	return release
}

// want checks the budget once every goroutine has come to rest.
func (b *slotBudget) want(held, waiting int) {
	b.t.Helper()
	synctest.Wait()
	if h, w := len(b.held), int(b.waiting.Load()); h != held || w != waiting {
		b.t.Errorf("%d slots are held and %d awaited, want %d and %d", h, w, held, waiting)
	}
}

func TestSlotsAreSharedAmongPools(t *testing.T) {
	bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
		budget := newSlotBudget(t, 3)
		ctx, scope := bobbin.NewScope(t.Context(), "build")
		var running atomic.Int32
		start := time.Now()
		for range 3 {
			p := newPool(t, ctx, bobbin.Config{Workers: 4, Thread: thread, Slots: budget})
			for range 12 {
				mustGo(t, p, func(context.Context) {
					if n := running.Add(1); n > 3 {
						t.Errorf("%d tasks run on 3 slots", n)
					}
					time.Sleep(time.Second)
					running.Add(-1)
				})
			}
		}
		closeWorkers(t, scope)
		if took := time.Since(start); took != 12*time.Second {
			t.Errorf("36 tasks of 1s took %v on 3 slots", took)
		}
		budget.want(0, 0)
	})
}

func TestSlotIsTakenBeforeTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newSlotBudget(t, 1)
		release := budget.hold()
		p := newPool(t, t.Context(), bobbin.Config{Workers: 1, QueueSize: 1, Slots: budget})
		mustGo(t, p, func(context.Context) {})
		budget.want(1, 1)
		if stats := p.Stats(); stats.Queued != 1 || stats.Busy != 0 {
			t.Errorf("with no slot free: %+v", stats)
		}
		p.Stop() // the drain still needs the slot
		budget.want(1, 1)
		release()
		closeWorkers(t, p)
		if stats := p.Stats(); stats.Completed != 1 {
			t.Errorf("after the drain: %+v", stats)
		}
	})
}

func TestSlotIsGivenBackHoweverTheTaskEnds(t *testing.T) {
	for name, end := range map[string]func(*bobbin.Pool){
		"return": func(*bobbin.Pool) {},
		"panic":  func(*bobbin.Pool) { panic("recovered") },
		"Goexit": func(*bobbin.Pool) { runtime.Goexit() },
		"abort":  func(p *bobbin.Pool) { p.Abort(nil) },
		"close":  func(p *bobbin.Pool) { _ = p.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			bothWorkerKinds(t, func(t *testing.T, thread *bobbin.ThreadConfig) {
				budget := newSlotBudget(t, 2)
				p := newPool(t, t.Context(), bobbin.Config{
					Workers: 2, MinWorkers: 2, Thread: thread, Slots: budget,
					OnPanic: func(context.Context, *bobbin.PanicError) {},
				})
				budget.want(0, 0)
				proceed := make(chan struct{})
				mustGo(t, p, func(context.Context) {
					<-proceed
					end(p)
				})
				budget.want(1, 0)
				close(proceed)
				budget.want(0, 0)
			})
		})
	}
}

func TestSlotIsGivenBackWhileParked(t *testing.T) {
	sleep := func(context.Context) error { time.Sleep(time.Second); return nil }
	group := func(_ context.Context, g *bobbin.Group) error { g.Go(sleep); return nil }
	submit := func(ctx context.Context, p *bobbin.Pool) *bobbin.Future[any] {
		return bobbin.Submit(ctx, p, func(ctx context.Context) (any, error) { return nil, sleep(ctx) })
	}
	// Each of these needs the other pool to run a task, on the only slot.
	for name, park := range map[string]func(context.Context, *bobbin.Pool) error{
		"Wait": func(ctx context.Context, other *bobbin.Pool) error {
			_, err := submit(ctx, other).Wait(ctx)
			return err
		},
		"Group": func(ctx context.Context, other *bobbin.Pool) error { return other.Group(ctx, group) },
		"Group with a full backlog": func(ctx context.Context, other *bobbin.Pool) error {
			return other.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for range 10_000 {
					g.Go(func(context.Context) error { return nil })
				}
				return nil
			})
		},
		"RunGroup": func(ctx context.Context, other *bobbin.Pool) error {
			return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(ctx context.Context) error { return other.Group(ctx, group) })
				return nil
			})
		},
		"Go on a full queue": func(ctx context.Context, other *bobbin.Pool) error {
			return errors.Join(other.Go(ctx, func(context.Context) {}), other.Go(ctx, func(context.Context) {}))
		},
		"Close": func(ctx context.Context, other *bobbin.Pool) error {
			submit(ctx, other)
			return other.Close()
		},
		"RunScope": func(ctx context.Context, other *bobbin.Pool) error {
			return bobbin.RunScope(ctx, "phase", func(ctx context.Context, _ *bobbin.Scope) error {
				inner, err := bobbin.NewPool(ctx, bobbin.Config{})
				if err != nil {
					return err
				}
				return inner.Go(ctx, func(ctx context.Context) { _ = other.Group(ctx, group) })
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				budget := newSlotBudget(t, 1)
				cfg := bobbin.Config{Workers: 1, QueueSize: 1, Slots: budget}
				p, other := newPool(t, t.Context(), cfg), newPool(t, t.Context(), cfg)
				resumed, proceed := make(chan error), make(chan struct{})
				mustGo(t, p, func(ctx context.Context) {
					resumed <- park(ctx, other)
					<-proceed
				})
				if err := <-resumed; err != nil {
					t.Error(err)
				}
				if synctest.Wait(); len(budget.held) != 1 {
					t.Error("the task went on without a slot")
				}
				close(proceed)
				closeWorkers(t, p)
				closeWorkers(t, other)
				budget.want(0, 0)
			})
		})
	}
}

func TestSlotsDoNotDeadlockNestedWork(t *testing.T) {
	for slots := 1; slots <= 3; slots++ {
		synctest.Test(t, func(t *testing.T) {
			budget := newSlotBudget(t, slots)
			p := newPool(t, t.Context(), bobbin.Config{Workers: 4, Slots: budget})
			var running, leaves atomic.Int32
			var split func(ctx context.Context, depth int) error
			split = func(ctx context.Context, depth int) error {
				if depth == 0 {
					if n := running.Add(1); int(n) > slots {
						t.Errorf("%d tasks run on %d slots", n, slots)
					}
					time.Sleep(time.Duration(leaves.Add(1) % 3))
					running.Add(-1)
					return nil
				}
				half := func(ctx context.Context) error { return split(ctx, depth-1) }
				return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(half)
					g.Go(half)
					return nil
				})
			}
			if err := split(t.Context(), 7); err != nil || leaves.Load() != 1<<7 {
				t.Errorf("%d leaves ran: %v", leaves.Load(), err)
			}
			budget.want(0, 0)
		})
	}
}

func TestSlotsServeAPoolWithNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newSlotBudget(t, 1)
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, QueueSize: bobbin.NoQueue, Slots: budget})
		start := time.Now()
		for range 5 {
			mustGo(t, p, func(context.Context) { time.Sleep(time.Second) })
		}
		closeWorkers(t, p)
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("5 tasks of 1s took %v on one slot", took)
		}
		budget.want(0, 0)
	})
}

func TestSlotIsNoLongerAwaitedWhenNoWorkRemains(t *testing.T) {
	idle := func(context.Context) (any, error) { return nil, nil }
	// Each of these makes work that needs a slot, and returns how to remove it.
	for name, queue := range map[string]func(context.Context, *bobbin.Pool) (remove func()){
		"cancelled future": func(ctx context.Context, p *bobbin.Pool) func() {
			f := bobbin.Submit(ctx, p, idle)
			return func() { f.Cancel(nil) }
		},
		"cancelled group": func(ctx context.Context, p *bobbin.Pool) func() {
			ctx, cancel := context.WithCancel(ctx)
			go func() {
				_ = p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(func(context.Context) error { return nil })
					return nil
				})
			}()
			return cancel
		},
		"abort": func(ctx context.Context, p *bobbin.Pool) func() {
			bobbin.Submit(ctx, p, idle)
			return func() { p.Abort(nil) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				budget := newSlotBudget(t, 1)
				defer budget.hold()()
				p := newPool(t, t.Context(), bobbin.Config{Workers: 1, Slots: budget})
				remove := queue(t.Context(), p)
				budget.want(1, 1)
				remove()
				budget.want(1, 0)
			})
		})
	}
}

func TestSlotIsNoLongerAwaitedOnceAnotherWorkerHasTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newSlotBudget(t, 1)
		p := newPool(t, t.Context(), bobbin.Config{Workers: 2, Slots: budget})
		for range 2 {
			mustGo(t, p, func(context.Context) { time.Sleep(2 * time.Second) })
		}
		budget.want(1, 1)
		time.Sleep(3 * time.Second) // the second task is running
		budget.want(1, 0)
		closeWorkers(t, p) // the cancelled Acquire is no failure
	})
}

func TestSlotsFailureAbortsThePool(t *testing.T) {
	// The pool did not cancel the call, so even context.Canceled is a failure.
	for _, failure := range []error{errors.New("make has gone"), context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			budget := newSlotBudget(t, 0)
			p := newPool(t, t.Context(), bobbin.Config{Workers: 2, Slots: budget})
			f := bobbin.Submit(t.Context(), p, func(context.Context) (int, error) { return 1, nil })
			budget.fail <- failure
			_, waitErr := f.Wait(t.Context())
			for _, err := range []error{waitErr, p.Close()} {
				if !errors.Is(err, failure) || !errors.Is(err, bobbin.ErrDropped) {
					t.Errorf("got %v, want %q and ErrDropped", err, failure)
				}
			}
			budget.want(0, 0)
		})
	}
}

func TestSlotsFailureDoesNotStrandAParkedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newSlotBudget(t, 1)
		p := newPool(t, t.Context(), bobbin.Config{Workers: 1, Slots: budget})
		failure := errors.New("make has gone")
		mustGo(t, p, func(ctx context.Context) {
			_ = bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(context.Context) error { budget.hold(); return nil })
				return nil
			})
			if cause := context.Cause(ctx); !errors.Is(cause, failure) {
				t.Errorf("the task went on with no slot, and its context's cause is %v", cause)
			}
		})
		budget.want(1, 1) // the task waits to get its slot back
		budget.fail <- failure
		if err := p.Close(); !errors.Is(err, failure) {
			t.Errorf("Close: %v, want %v", err, failure)
		}
	})
}
