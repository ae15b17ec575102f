package profile_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
	"github.com/bobbin/bobbin/profile"
)

// onWorkers profiles work on a pool named "cpu", which it then closes.
func onWorkers(t *testing.T, workers int, work func(ctx context.Context, pool *bobbin.Pool)) *profile.Profile {
	t.Helper()
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Name: "cpu", Workers: workers})
		work(ctx, pool)
		ok(t, pool.Close())
	})
	checkRoundTrip(t, p)
	checkTracksNest(t, p)
	return p
}

type future = *bobbin.Future[int]

func start(ctx context.Context, pool *bobbin.Pool, name string, task func(context.Context) error, opts ...bobbin.TaskOption) future {
	return bobbin.Submit(ctx, pool, func(ctx context.Context) (int, error) { return 0, task(ctx) }, append(opts, bobbin.Name(name))...)
}

func await(ctx context.Context, f future) error {
	_, err := f.Wait(ctx)
	return err
}

// course spells out a path, as in "a 1ms, wait: b 2ms".
func course(p *profile.Profile) string {
	var steps []string
	for _, s := range p.Path.Steps {
		var words []string
		if s.Via != "" {
			words = append(words, s.Via+":")
		}
		if s.Kind != "task" {
			words = append(words, s.Kind)
		}
		if s.Task != nil {
			words = append(words, s.Task.Name)
		}
		steps = append(steps, strings.Join(append(words, s.Length.String()), " "))
	}
	return strings.Join(steps, ", ")
}

// failsOnce is a task whose attempts each take d.
func failsOnce(d time.Duration) func(context.Context) error {
	tried := false
	return func(context.Context) error {
		time.Sleep(d)
		if tried {
			return nil
		}
		tried = true
		return errors.New("try again")
	}
}

func retryAfter(d time.Duration) bobbin.Option {
	return bobbin.Retry(func(context.Context, int, error) (time.Duration, bool) { return d, true })
}

func TestPathIsTheSameOnAnyNumberOfWorkers(t *testing.T) {
	for _, c := range []struct {
		name, want string
		work       func(ctx context.Context, pool *bobbin.Pool) error
	}{
		{"groups", "b 30ms, submit: d 20ms", func(ctx context.Context, pool *bobbin.Pool) error {
			two := func(first, second string, long time.Duration) error {
				return pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(sleeper(10*ms), bobbin.Name(first))
					g.Go(sleeper(long), bobbin.Name(second))
					return nil
				})
			}
			return errors.Join(two("a", "b", 30*ms), two("c", "d", 20*ms))
		}},
		{"a wait", "parent 5ms, submit: child 40ms, wait: parent 7ms", func(ctx context.Context, pool *bobbin.Pool) error {
			return await(ctx, start(ctx, pool, "parent", func(ctx context.Context) error {
				time.Sleep(5 * ms)
				child := start(ctx, pool, "child", sleeper(40*ms))
				time.Sleep(10 * ms)
				defer time.Sleep(7 * ms)
				return await(ctx, child)
			}))
		}},
		{"a wait that may find its task done", "first 40ms, wait: second 7ms", func(ctx context.Context, pool *bobbin.Pool) error {
			first := start(ctx, pool, "first", sleeper(40*ms))
			return await(ctx, start(ctx, pool, "second", func(ctx context.Context) error {
				defer time.Sleep(7 * ms)
				return await(ctx, first)
			}))
		}},
		{"After", "b 30ms, after: c 5ms", func(ctx context.Context, pool *bobbin.Pool) error {
			a, b := start(ctx, pool, "a", sleeper(10*ms)), start(ctx, pool, "b", sleeper(30*ms))
			start(ctx, pool, "aside", sleeper(34*ms))
			return await(ctx, start(ctx, pool, "c", sleeper(5*ms), bobbin.After(a, b)))
		}},
		{"a key", "a 10ms, key: b 20ms, key: c 5ms", func(ctx context.Context, pool *bobbin.Pool) error {
			start(ctx, pool, "a", sleeper(10*ms), bobbin.Key(1))
			start(ctx, pool, "aside", sleeper(34*ms), bobbin.Key(2))
			start(ctx, pool, "b", sleeper(20*ms), bobbin.Key(1))
			return await(ctx, start(ctx, pool, "c", sleeper(5*ms), bobbin.Key(1)))
		}},
		{"the clock", "delay a 15ms, a 10ms, retry: backoff a 20ms, a 10ms", func(ctx context.Context, pool *bobbin.Pool) error {
			return await(ctx, start(ctx, pool, "a", failsOnce(10*ms), bobbin.Delay(15*ms), retryAfter(20*ms)))
		}},
		{"the program's own time", "outside 3ms, submit: a 10ms, wait: outside 4ms, submit: b 10ms, outside 5ms", func(ctx context.Context, pool *bobbin.Pool) error {
			time.Sleep(3 * ms)
			err := await(ctx, start(ctx, pool, "a", sleeper(10*ms)))
			time.Sleep(4 * ms)
			defer time.Sleep(5 * ms)
			return errors.Join(err, await(ctx, start(ctx, pool, "b", sleeper(10*ms))))
		}},
		{"a wait for the pool", "a 10ms, submit: b 20ms", func(ctx context.Context, pool *bobbin.Pool) error {
			start(ctx, pool, "a", sleeper(10*ms))
			err := pool.Wait(ctx)
			start(ctx, pool, "b", sleeper(20*ms))
			return err
		}},
		{"a loop", "item file 10ms", func(ctx context.Context, pool *bobbin.Pool) error {
			return parallel.For(ctx, pool, 12, func(ctx context.Context, _ int) error { return sleeper(10 * ms)(ctx) }, bobbin.Name("file"))
		}},
	} {
		for _, workers := range []int{1, 2, 16} {
			t.Run(fmt.Sprint(c.name, "/", workers), func(t *testing.T) {
				p := onWorkers(t, workers, func(ctx context.Context, pool *bobbin.Pool) {
					if err := c.work(ctx, pool); err != nil {
						t.Error(err)
					}
				})
				equal(t, "path", course(p), c.want)
				equal(t, "work", p.Path.Work, p.Pools[0].Busy)
				equal(t, "gain", p.Path.Gain, float64(p.Wall)/float64(p.Path.Length))
			})
		}
	}
}

// A program is some work that can be run again, on another pool.
type program func(ctx context.Context, pool *bobbin.Pool)

// randomProgram sleeps, opens groups, starts futures and waits for them.
func randomProgram(t *testing.T, r *rand.Rand, depth int) program {
	type state struct {
		ctx     context.Context
		pool    *bobbin.Pool
		futures []future
	}
	task := func(s *state, p program) func(context.Context) error {
		return func(ctx context.Context) error { p(ctx, s.pool); return nil }
	}
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	var steps []func(*state)
	for range 1 + r.IntN(5) {
		d, pick := time.Duration(1+r.IntN(30))*ms, r.IntN(100)
		switch kind := r.IntN(6); {
		case depth == 0 || kind == 0:
			steps = append(steps, func(*state) { time.Sleep(d) })
		case kind == 1:
			a, b := randomProgram(t, r, depth-1), randomProgram(t, r, depth-1)
			steps = append(steps, func(s *state) {
				check(s.pool.Group(s.ctx, func(_ context.Context, g *bobbin.Group) error {
					g.Go(task(s, a))
					time.Sleep(d)
					g.Go(task(s, b))
					return nil
				}))
			})
		case kind == 2:
			steps = append(steps, func(s *state) {
				if len(s.futures) > 0 {
					check(await(s.ctx, s.futures[pick%len(s.futures)]))
				}
			})
		default:
			child := randomProgram(t, r, depth-1)
			steps = append(steps, func(s *state) {
				var opts []bobbin.TaskOption
				if kind == 3 && len(s.futures) > 0 {
					opts = append(opts, bobbin.After(s.futures[pick%len(s.futures)]))
				}
				s.futures = append(s.futures, start(s.ctx, s.pool, "child", task(s, child), opts...))
			})
		}
	}
	return func(ctx context.Context, pool *bobbin.Pool) {
		s := &state{ctx: ctx, pool: pool}
		for _, step := range steps {
			step(s)
		}
		for _, f := range s.futures {
			check(await(ctx, f))
		}
	}
}

func TestPathIsAsLongAsARunWithWorkersEnough(t *testing.T) {
	for seed := range uint64(60) {
		run := randomProgram(t, rand.New(rand.NewPCG(seed, 0)), 4)
		var want time.Duration
		for _, workers := range []int{bobbin.Unlimited, 1, 3} {
			p := onWorkers(t, workers, func(ctx context.Context, pool *bobbin.Pool) {
				start(ctx, pool, "root", func(ctx context.Context) error { run(ctx, pool); return nil })
			})
			if workers == bobbin.Unlimited {
				want = p.Wall
			}
			equal(t, fmt.Sprintf("seed %d on %d workers", seed, workers), p.Path.Length, want)
		}
	}
}

func TestPathRunsThroughPhases(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		for _, phase := range []string{"parse", "check"} {
			inScope(t, ctx, phase, func(ctx context.Context) {
				submit(t, ctx, newPool(t, ctx, fixed("cpu", 1)), phase, 10*ms, 30*ms, 20*ms)
			})
		}
	})
	equal(t, "path", course(p), "parse 30ms, submit: check 30ms")
	equal(t, "gain", p.Path.Gain, 2)
}

func TestTimeOutsideTasksCountsOnlyWhileNoneRuns(t *testing.T) {
	p := onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
		start(ctx, pool, "early", sleeper(30*ms))
		time.Sleep(20 * ms)
		start(ctx, pool, "late", sleeper(20*ms))
	})
	equal(t, "path", course(p), "early 30ms")
}

func TestWhatATaskRanAsACallerCountsOnceOnThePath(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		full := newPool(t, ctx, bobbin.Config{Name: "full", Workers: 1, QueueSize: 1, WhenFull: bobbin.CallerRuns})
		submit(t, ctx, full, "first", ms)
		synctest.Wait()
		submit(t, ctx, full, "queued", ms)
		pool := newPool(t, ctx, fixed("pool", 1))
		start(ctx, pool, "outer", func(ctx context.Context) error {
			submit(t, ctx, full, "inner", 20*ms)
			time.Sleep(30 * ms)
			return nil
		})
		ok(t, errors.Join(pool.Close(), full.Close()))
	})
	equal(t, "path", course(p), "outer 30ms")
}

func TestPathRunsThroughGroupsWithNoPool(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		ok(t, bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(context.Context) error {
				time.Sleep(10 * ms)
				g.Go(sleeper(20*ms), bobbin.Name("b"))
				return nil
			}, bobbin.Name("a"))
			g.Go(sleeper(25*ms), bobbin.Name("aside"))
			return nil
		}))
	})
	equal(t, "path", course(p), "a 10ms, submit: b 20ms")
}

func TestSnapshotFindsThePathSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		pool := newPool(t, ctx, fixed("cpu", 2))
		start(ctx, pool, "parent", func(ctx context.Context) error {
			time.Sleep(10 * ms)
			return await(ctx, start(ctx, pool, "child", sleeper(time.Second)))
		})
		time.Sleep(300 * ms)
		equal(t, "path", course(profiler.Snapshot()), "parent 10ms, submit: child 290ms")
		ok(t, pool.Close())
	})
}

func TestCutPathSaysSo(t *testing.T) {
	chain := func(maxSpans int) *profile.Profile {
		return record(t, profile.Options{MaxSpans: maxSpans}, func(t *testing.T, ctx context.Context) {
			pool := newPool(t, ctx, fixed("cpu", 2))
			for range 100 {
				start(ctx, pool, "link", sleeper(ms), bobbin.Key(1))
			}
			ok(t, pool.Close())
		})
	}
	whole, cut, none := chain(100), chain(11), chain(-1)
	equal(t, "whole", []any{whole.Path.Cut, whole.Path.Length}, []any{false, 100 * ms})
	equal(t, "cut", []any{cut.Path.Cut, cut.Path.Start, cut.Path.Length, cut.Path.Gain}, []any{true, 90 * ms, 10 * ms, 1.0})
	for _, write := range []string{"text", "html"} {
		contains(t, output(t, writers(cut)[write]), "The critical path is 10ms of the last 10ms", "The path is cut")
	}
	equal(t, "with no spans", none.Path, nil)
	contains(t, output(t, none.WriteText), "There is no critical path")
	checkRoundTrip(t, cut)
}

func TestPathIsCutWhereWaitsWereLost(t *testing.T) {
	p := record(t, profile.Options{MaxSpans: 10}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, fixed("cpu", 1))
		first := start(ctx, pool, "first", sleeper(10*ms))
		for range 50_000 {
			ok(t, await(ctx, first))
		}
		start(ctx, pool, "second", sleeper(20*ms))
		ok(t, pool.Close())
	})
	equal(t, "path", []any{p.OmittedSpans, p.Path.Cut, p.Path.Start, course(p)}, []any{int64(0), true, 10 * ms, "second 20ms"})
}
