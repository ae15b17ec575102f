package live_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
	"github.com/bobbin/bobbin/profile"
)

// record starts a recording, and returns a function that waits for it.
func (s *scene) record(seconds int) func() *profile.Profile {
	var (
		p    *profile.Profile
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		p, err = profile.Read(s.get(fmt.Sprint("format=trace&seconds=", seconds)).Body)
	}()
	synctest.Wait()
	return func() *profile.Profile {
		s.Helper()
		if <-done; err != nil {
			s.Fatal(err)
		}
		return p
	}
}

func sleep(d time.Duration) bobbin.Task { return func(context.Context) { time.Sleep(d) } }

// timeline writes each span as its name, start, wait, run and outcome.
func timeline(p *profile.Profile) (spans []string) {
	for _, s := range p.Spans {
		round := func(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
		spans = append(spans, fmt.Sprintf("%s:%v,%v,%v,%v", s.Name, round(s.Start), round(s.Wait), round(s.Run), s.Outcome))
	}
	slices.Sort(spans)
	return spans
}

func TestAProfileCoversWhatWasAlreadyThere(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		s.ctx, _ = bobbin.NewScope(s.ctx, "app")
		p, q := s.pool("p", config{Workers: 1}), s.pool("q", config{Workers: 3, MinWorkers: 3})
		s.start(p, "before", nop)
		s.start(p, "running", sleep(12*time.Second))
		s.start(p, "queued", sleep(time.Second))
		s.start(q, "stuck", hang)
		s.start(q, "last", sleep(11*time.Second))
		go inGroup(nil, 2, "member", sleep(11*time.Second), bobbin.Limit(1))(s.ctx)
		s.pass(10 * time.Second)

		finish := s.record(5)
		s.pass(time.Second)
		s.start(p, "during", sleep(time.Second))
		got := finish()
		defer s.pass(time.Minute) // for the last member
		want(s, "spans", timeline(got), "[during:3s,2s,1s,completed last:0s,0s,1s,completed member:0s,0s,1s,completed "+
			"member:1s,1s,4s,running queued:2s,2s,1s,completed running:0s,0s,2s,completed stuck:0s,0s,5s,running]")
		want(s, "the phase", []any{len(got.Phases), got.Phases[0].Name, got.Phases[0].Wall}, "[1 app 5s]")
		want(s, "a pool", []any{got.Pools[0].Name, got.Pools[0].Limit, got.Pools[0].Busy.Round(10 * time.Millisecond)}, "[app-p 1 4s]")
		want(s, "workers", len(got.Workers), "4")
		for _, w := range got.Workers {
			want(s, "the life of "+w.Name, w.Busy+w.Idle, "5s")
		}
	})
}

func TestAProfileHasEachTaskOfALongGroupThatItInterrupts(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1})
		go inGroup(p, 60, "member", sleep(time.Second))(s.ctx)
		s.pass(50*time.Second + time.Second/2)
		want(s, "spans", len(s.record(20)().Spans), "10")
	})
}

func TestAProfileHasTheLivesOfPoolsAndWorkersThatComeAndGo(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		old := s.pool("old", config{Workers: 1})
		s.start(old, "running", sleep(time.Second))
		old.Stop()
		finish := s.record(10)
		s.pass(2 * time.Second)
		s.ctx, _ = bobbin.NewScope(s.ctx, "late")
		p := s.pool("new", config{Workers: 1, IdleTimeout: bobbin.Forever})
		s.pass(time.Second)
		s.start(p, "task", sleep(time.Second))
		s.pass(3 * time.Second)
		_ = p.Close()

		got := finish()
		var lives []string
		for _, p := range got.Pools {
			lives = append(lives, fmt.Sprint(p.Name, ":", p.Start, "-", p.End))
		}
		for _, w := range got.Workers {
			lives = append(lives, fmt.Sprint(w.Name, ":", w.Start, "-", w.End, ",", w.Tasks))
		}
		want(s, "lives", lives, "[old:0s-1s late-new:2s-6s old-1:0s-1s,1 late-new-1:3s-6s,1]")
	})
}

func TestATaskFromBeforeAProfileEndsWhereItsWorkersNextBegins(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		const length = 1500 * time.Microsecond // a recording looks each millisecond, so this ends between two looks
		p := s.pool("p", config{Workers: 1})
		s.start(p, "running", sleep(length))
		s.start(p, "next", sleep(length))
		var runs []string
		for _, span := range s.record(1)().Spans {
			runs = append(runs, fmt.Sprint(span.Name, ":", span.Start, "+", span.Run))
		}
		want(s, "runs", runs, "[running:0s+1.5ms next:1.5ms+1.5ms]")
	})
}

func TestAWaiterFromBeforeAProfileIsNotBusy(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p, q := s.pool("p", config{Workers: 1}), s.pool("q", config{Workers: 1})
		s.start(p, "helper", inGroup(p, 2, "member", call(q, "work", sleep(time.Second))))
		got := s.record(3)()
		want(s, "busy", []any{got.Pools[0].Busy.Round(10 * time.Millisecond), got.Pools[1].Busy.Round(10 * time.Millisecond)}, "[0s 2s]")
		want(s, "tasks", []any{got.Pools[0].Tasks, got.Pools[1].Tasks}, "[3 2]")
	})
}

func TestAProfileOfNewWorkEqualsThatOfPackageProfile(t *testing.T) {
	work := func(s *scene) {
		_ = bobbin.RunScope(s.ctx, "build", func(ctx context.Context, _ *bobbin.Scope) error {
			p, _ := bobbin.NewPool(ctx, config{Workers: 4})
			call(p, "parent", func(ctx context.Context) {
				time.Sleep(time.Second)
				first := submit(ctx, p, "first", sleep(time.Second), bobbin.Key(1))
				call(p, "second", sleep(time.Second), bobbin.Key(1), bobbin.After(first))(ctx)
				inGroup(p, 2, "member", sleep(time.Second), bobbin.Limit(1))(ctx)
			})(ctx)
			return nil
		})
	}
	describe := func(p *profile.Profile) string {
		return fmt.Sprint(timeline(p), p.Holds, p.Path.Length, p.Path.Work, p.Phases[0].Wall)
	}
	play(t, live.Options{}, func(s *scene) {
		finish := s.record(6)
		work(s)
		recorded := finish()

		var profiler *profile.Profiler
		s.ctx, profiler = profile.Start(s.ctx, profile.Options{})
		finish = s.record(6)
		work(s)
		beside := finish()
		own := describe(profiler.Stop())
		want(s, "recorded", describe(recorded), own)
		want(s, "recorded beside a profiler", describe(beside), own)
	})
}

func TestAProfileHasOnlyItsOwnTimeAndPools(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		other, _ := bobbin.NewPool(context.Background(), config{})
		defer func() { _ = other.Close() }()
		var heard atomic.Int32
		plain := s.pool("plain", config{})
		s.ctx = bobbin.WithTrace(s.ctx, &bobbin.Trace{TaskEnd: func(context.Context, bobbin.TaskInfo) { heard.Add(1) }})
		traced := s.pool("traced", config{})

		finish := s.record(1)
		s.start(other, "unwatched", nop)
		s.start(plain, "a", nop, bobbin.Delay(2500*time.Millisecond))
		s.start(traced, "b", nop, bobbin.Delay(2500*time.Millisecond))
		want(s, "the first", timeline(finish()), "[]")
		s.start(traced, "between", nop)
		s.pass(time.Second)
		want(s, "the second", timeline(s.record(1)()), "[a:500ms,500ms,0s,completed b:500ms,500ms,0s,completed]")
		want(s, "tasks that the pool's own trace heard of", heard.Load(), "2")
	})
}

func TestAProfileLeavesOutEarlierHolds(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		paused := s.pool("paused", config{})
		var own *profile.Profiler
		s.ctx, own = profile.Start(s.ctx, profile.Options{})
		paused.Pause()
		s.start(paused, "a", nop)
		s.start(s.pool("traced", config{}), "b", nop, bobbin.Delay(time.Minute+time.Second))
		s.pass(time.Minute)

		finish := s.record(3)
		s.pass(2 * time.Second)
		paused.Resume()
		got := finish()
		want(s, "spans", timeline(got), "[a:2s,2s,0s,completed b:1s,1s,0s,completed]")
		want(s, "holds", got.Holds, "[]")
		want(s, "the hold in the pool's own profile", own.Stop().Holds[0].Time, "1m1s")
	})
}

func TestTasksFromBeforeAProfileAreOnItsPath(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 3})
		s.start(p, "short", sleep(time.Second))
		s.start(p, "long", sleep(2*time.Second))
		s.start(p, "middling", sleep(1500*time.Millisecond))
		finish := s.record(3)
		s.pass(2010 * time.Millisecond)
		s.monitor.Close()
		path := finish().Path
		want(s, "the path", []any{path.Tasks, path.Length.Round(100 * time.Millisecond)}, "[1 2s]")
	})
}

// This needs the real clock, which moves while a recording begins.
func TestAWorkerLivesAsLongAsTheTaskItCarriesIntoAProfile(t *testing.T) {
	ctx, monitor := live.Start(t.Context(), live.Options{})
	defer monitor.Close()
	p, _ := bobbin.NewPool(ctx, config{Workers: 1})
	t.Cleanup(func() { _ = p.Close() })
	started, finish := make(chan struct{}), make(chan struct{})
	defer close(finish)
	_ = p.Go(ctx, func(context.Context) { close(started); <-finish })
	<-started

	got, err := profile.Read(serve(ctx, monitor, "GET", "format=trace&seconds=0.001").Body)
	if err != nil {
		t.Fatal(err)
	}
	if w := got.Workers[0]; w.Busy+w.Idle != w.End-w.Start || w.Start > got.Spans[0].Start {
		t.Errorf("the worker %+v ran %+v", w, got.Spans[0])
	}
}
