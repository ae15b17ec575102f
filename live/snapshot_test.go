package live_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/live"
)

func TestRunningTasks(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		api, db := s.pool("api", config{Workers: 2}), s.pool("db", config{Workers: 1})
		s.start(db, "query", hang, bobbin.Uses(bobbin.NewResource("conns", 4), 3))
		s.pass(3 * time.Second)
		s.start(api, "request", call(db, "lookup", nop), bobbin.Key("ann"))
		s.pass(2 * time.Second)

		now := s.look()
		query, request := now.Tasks[0], now.Tasks[1]
		want(s, "the oldest", []any{query.Name, query.Pool, query.Worker, query.Uses, query.Wait}, "[query db db-1 [{conns 3}] <nil>]")
		want(s, "the other", []any{request.Name, request.Key, request.Worker, request.Stuck}, "[request ann api-1 false]")
		want(s, "its wait", []any{request.Wait.Kind, request.Wait.For, request.Wait.Tasks},
			fmt.Sprintf("[future a future of db (lookup, which waits for its turn to start) [%d]]", query.ID))
		for got, real := range map[*time.Duration]time.Duration{&query.Age: 5 * time.Second, &request.Age: 2 * time.Second, &request.Wait.Age: 2 * time.Second} {
			if *got > real || *got < real-250*time.Millisecond {
				s.Errorf("an age of %v is given as %v", real, *got)
			}
		}
		want(s, "the ID in a later snapshot", s.look().Tasks[1].ID, fmt.Sprint(request.ID))
	})
}

func TestWaitForATaskOfAPausedPoolNamesThePause(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		api, db := s.pool("api", config{}), s.pool("db", config{})
		db.Pause()
		s.start(api, "request", call(db, "lookup", nop))
		s.pass(time.Second)
		want(s, "its wait", s.look().Tasks[0].Wait.For, "a future of db (lookup, which waits for the end of a pause)")
	})
}

func TestATaskHasNothingOfTheOneBefore(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1})
		s.start(p, "same", s.afterGate(nop), bobbin.Key("k"))
		s.start(p, "same", hang)
		s.pass(time.Minute)
		before := s.look().Tasks[0]
		s.open()
		after := s.look().Tasks[0]
		want(s, "key, age and sameness", []any{after.Key, after.Age, after.ID == before.ID}, "[ 0s false]")
	})
}

type neverRate struct{}

func (neverRate) Wait(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestWaitingTasksAreCountedByNameKeyAndReason(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p, db := s.pool("p", config{Workers: 3, QueueSize: 21}), bobbin.NewResource("db", 1)
		bobbin.Submit(s.ctx, p, func(context.Context) (int, error) { return 0, errors.New("no") },
			bobbin.Name("flaky"), bobbin.Retry(bobbin.Backoff(2, time.Hour, time.Hour)))
		synctest.Wait()
		holder := submit(s.ctx, p, "holder", hang, bobbin.Key("hot"), bobbin.Uses(db, 1))
		go inGroup(p, 8, "member", hang, bobbin.Limit(1))(s.ctx)
		s.start(p, "busy", hang)
		for n, opts := range map[int][]bobbin.TaskOption{
			2: {bobbin.Delay(time.Hour)}, 3: {bobbin.After(holder)}, 4: {bobbin.Uses(db, 1)}, 5: {bobbin.Key("hot")}, 6: nil,
		} {
			for range n {
				s.start(p, "job", nop, opts...)
			}
		}
		for range 2 {
			go flood(p, "late", nop, bobbin.Key("cold"))(s.ctx)
		}

		now := s.look().Pools[0]
		want(s, "figures", []int{now.Busy, now.Queued, now.Held, now.Blocked}, "[3 28 22 2]")
		want(s, "held", now.HeldBy, "[{delay 2} {backoff 1} {after 3} {key 5} {resource 4} {limit 7}]")
		want(s, "waiting", now.Waiting,
			"{[{member  limit  7} {job  worker  6} {job hot key  5} {job  resource db 4} {job  after  3} {job  delay  2} {flaky  backoff  1}] 0}")
		want(s, "submitters", now.Submitters, "{[{late cold room  2}] 0}")
		want(s, "keys", now.Keys, "[{hot 1 5}]")
	})
}

func TestATaskThatPerKeyHasRoomForWaitsForAWorker(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1, PerKey: 3})
		for range 5 {
			s.start(p, "job", hang, bobbin.Key("hot"))
		}
		now := s.look().Pools[0]
		want(s, "held", now.HeldBy, "[{key 2}]")
		want(s, "waiting", now.Waiting, "{[{job hot key  2} {job hot worker  2}] 0}")
	})
}

func TestATaskBehindOneThatIsBeingSkippedWaitsForItsKey(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1, PerKey: 3})
		s.start(p, "busy", hang)
		first := submit(s.ctx, p, "first", nop, bobbin.Key("k"), bobbin.OnDone(func(error) { <-s.gate }))
		s.start(p, "next", nop, bobbin.Key("k"))
		go first.Cancel(nil)
		want(s, "waiting", s.look().Pools[0].Waiting, "{[{next k key  1}] 0}")
	})
}

func TestTasksWithAPlanWaitForAWorkerOnlyUpToTheirLimit(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1})
		s.start(p, "busy", hang)
		go inGroup(p, 5, "member", nop, bobbin.Limit(2), bobbin.Priority(1))(s.ctx)
		want(s, "waiting", s.look().Pools[0].Waiting, "{[{member  limit  3} {member  worker  2}] 0}")
	})
}

func TestAPauseAndARateAreReasons(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		paused, rated := s.pool("paused", config{}), s.pool("rated", config{Rate: neverRate{}})
		paused.Pause()
		s.start(paused, "a", nop)
		s.start(rated, "b", nop)
		pools := s.look().Pools
		want(s, "paused", []any{pools[0].HeldBy, pools[0].Waiting}, "[[{pause 1}] {[{a  pause  1}] 0}]")
		want(s, "rated", []any{pools[1].HeldBy, pools[1].Waiting}, "[[{rate 1}] {[{b  rate  1}] 0}]")
	})
}

func TestOnlyWhatIsMadeFromItsContextIsWatched(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		plain, cancel := context.WithCancel(context.Background())
		other, _ := bobbin.NewPool(plain, config{Name: "other", Workers: 2})
		defer func() { _ = other.Close() }()
		defer cancel()
		s.start(other, "unwatched", hang)
		go inGroup(nil, 1, "unwatched", hang)(plain)
		go inGroup(other, 3, "guest", hang)(s.ctx)
		go inGroup(nil, 3, "loose", hang, bobbin.Limit(1))(s.ctx)

		var scope *bobbin.Scope
		s.ctx, scope = bobbin.NewScope(s.ctx, "app")
		p := s.pool("p", config{})
		_ = p.Go(plain, inGroup(nil, 1, "nested", hang), bobbin.Name("opener"))
		_ = s.pool("closed", config{}).Close()
		scope.Stop()

		now := s.look()
		var names []string
		for _, task := range now.Tasks {
			names = append(names, task.Name)
		}
		if len(names) != 4 || strings.Contains(fmt.Sprint(names), "unwatched") {
			s.Errorf("tasks: %v", names)
		}
		want(s, "scopes", now.Scopes, "[{app  true}]")
		want(s, "pools", []any{len(now.Pools), now.Pools[0].Name, now.Pools[0].Scope, now.Pools[0].Stopping}, "[1 app-p app true]")
		want(s, "backlog", now.Backlog, "{[{guest  worker  2} {loose  limit  2}] 0}")
		wantText(s, textOf(s, now), "Groups with no watched pool")
	})
}

func TestMonitorsNestAndCloseApart(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		var inner *live.Monitor
		s.ctx, inner = live.Start(s.ctx, live.Options{})
		p := s.pool("p", config{Workers: 2})
		s.start(p, "task", hang, bobbin.Key(1))
		want(s, "key, to the inner", inner.Snapshot().Tasks[0].Key, "1")
		inner.Close()
		inner.Close()
		s.start(p, "task", hang, bobbin.Key(2))
		want(s, "tasks, to the inner", inner.Snapshot().Tasks, "[]")
		want(s, "key, to the outer", s.look().Tasks[1].Key, "2")
	})
}

func TestASnapshotIsBoundedAndSaysWhatItLeftOut(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p", config{Workers: 1200, QueueSize: bobbin.Unlimited})
		s.start(p, strings.Repeat("é", 1000)+"end", hang, bobbin.Key("hot"))
		for i := range 30_000 {
			key := bobbin.Key(i)
			if i%10 == 0 {
				key = bobbin.Key("hot")
			}
			_ = p.Go(s.ctx, hang, bobbin.Name("task"), key)
		}
		synctest.Wait()
		now := s.look()
		pool, listed := now.Pools[0], 0
		for _, c := range pool.Waiting.Counts {
			listed += c.Tasks
		}
		want(s, "tasks", []int{len(now.Tasks), now.OmittedTasks}, "[1000 200]")
		want(s, "counts", []int{len(pool.Waiting.Counts), listed + pool.Waiting.Omitted, pool.Queued}, "[50 28801 28801]")
		want(s, "keys", []any{len(pool.Keys), pool.Keys[0]}, "[10 {hot 1 3000}]")
		if name := now.Tasks[0].Name; len(name) > 200 || !strings.HasSuffix(name, "éend") {
			s.Errorf("a long name came as %q", name)
		}
		wantText(s, textOf(s, now), "and 200 more tasks")

		for range 510 {
			s.ctx, _ = bobbin.NewScope(s.ctx, "s")
			s.pool("q", config{})
		}
		now = s.look()
		wantText(s, textOf(s, now), "and 11 more pools", "and 10 more scopes")
		if pool, scope := now.Pools[499].Name, now.Scopes[499].Name; len(pool) > 200 || len(scope) > 200 {
			s.Errorf("long names came as %q and %q", pool, scope)
		}
		want(s, "owners", []int{len(now.Pools), now.OmittedPools, len(now.Scopes), now.OmittedScopes}, "[500 11 500 10]")
	})
}

func TestTheTasksOfADeadlockAreShownBeforeOlderOnes(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		go inGroup(nil, 1100, "old", hang)(s.ctx)
		s.pass(time.Minute)
		a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
		s.start(a, "first", call(b, "second", call(a, "third", nop)))
		now := s.look()
		want(s, "the first tasks", []string{now.Tasks[0].Name, now.Tasks[1].Name, now.Tasks[2].Name}, "[first second old]")
		want(s, "tasks left out", now.OmittedTasks, "102")
	})
}

func TestTheTextHasEveryPart(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		go inGroup(nil, 2, "member", hang, bobbin.Limit(1))(s.ctx)
		synctest.Wait()
		var scope *bobbin.Scope
		s.ctx, scope = bobbin.NewScope(s.ctx, "app")
		a, b := s.pool("a", config{Workers: 1, QueueSize: 2}), s.pool("b", config{Workers: 2})
		s.start(a, "first", call(b, "second", call(a, "third", nop)), bobbin.Key("k"))
		s.start(a, "keyed", nop, bobbin.Key("k"))
		s.start(b, "producer", flood(a, "late", nop))
		scope.Stop()
		s.pass(time.Minute)
		want(s, "the text", textOf(s, s.look()), `2000-01-01 00:01:00 UTC: 2 pools, 4 tasks running, 1 deadlock

Deadlock: each task waits for the next, and the last for the first
  #1 first (key k) in app-a waits for a future of app-b
  #2 second in app-b waits for a future of app-a
  third, queued in app-a, waits for a worker of app-a

Running tasks, with ages that are lower bounds
  #1 first (key k) on app-a-1, 59.8s, stuck
    waits for a future of app-b: see #2
  #2 second on app-b-1, 59.8s, stuck
    waits for a future of app-a (third, which waits for its turn to start): see #1
  #3 producer on app-b-2, 59.8s, stuck
    waits for room in the queue of app-a: see #1
  #4 member, 59.8s

Pool app-a, stopping
  1 busy of 1, 1 parked, 2 queued, 1 held, 1 blocked submitter
  0 completed
  held: 1 for a key
  queued: 1 × keyed (key k), for a key
  queued: 1 × third, for a worker
  blocked: 1 × late, for room
  key k: 1 running, 1 waiting

Pool app-b, stopping
  2 busy of 2, 2 parked, 0 queued, 0 held, 0 blocked submitters
  0 completed

Groups with no watched pool
  queued: 1 × member, for a group's Limit

Scopes
  app, stopping
`)
	})
}

func TestCloseWaitsForTheLogger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, m := live.Start(t.Context(), live.Options{SlowAfter: time.Second, Logger: slog.New(slog.NewTextHandler(slowWriter{}, nil))})
		began := time.Now()
		inGroup(nil, 1, "slow", sleep(time.Minute))(ctx)
		if m.Close(); time.Since(began) < time.Hour {
			t.Errorf("Close returned after %v, in the middle of a write", time.Since(began))
		}
	})
}

type slowWriter struct{}

func (slowWriter) Write(p []byte) (int, error) { time.Sleep(time.Hour); return len(p), nil }

func sleepInAKnownPlace(context.Context) { time.Sleep(time.Minute) }

func TestASlowTaskIsLoggedOnceWithItsStack(t *testing.T) {
	play(t, live.Options{SlowAfter: 10 * time.Second}, func(s *scene) {
		p := s.pool("p", config{Workers: 2})
		s.start(p, "slow", sleepInAKnownPlace, bobbin.Key("k"))
		for range 5 {
			s.start(p, "quick", func(context.Context) { time.Sleep(9 * time.Second) })
		}
		s.pass(9999 * time.Millisecond)
		want(s, "the log, early", s.log, "")
		s.pass(251 * time.Millisecond)
		wantText(s, s.log.String(), "level=WARN", "task=slow key=k pool=p worker=p-1 age=10s", "sleepInAKnownPlace")
		s.pass(time.Minute)
		want(s, "lines logged", strings.Count(s.log.String(), "\n"), "1")
	})
}

func TestNamesAndKeysStayTextInATerminal(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p := s.pool("p\x1b[2J", config{Workers: 3})
		s.start(p, "a\nb", hang, bobbin.Key("\u202e%s"))
		s.start(p, "empty", hang, bobbin.Key(""))
		s.start(p, "pointer", hang, bobbin.Key(&struct{ secret string }{"hidden"}))
		text := textOf(s, s.look())
		wantText(s, text, `#1 a\nb (key \u202e%s) on p\x1b[2J-1`, `empty (key "")`, "(0x")
		if strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "hidden") {
			s.Errorf("got %q", text)
		}
	})
}

func TestAMonitorKeepsNothingOfFinishedWork(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		type key struct{}
		value := new([64]byte)
		gone := weak.Make(value)
		p := s.pool("p", config{Workers: 1, MinWorkers: 1})
		submit(context.WithValue(s.ctx, key{}, value), p, "task", s.afterGate(inGroup(p, 2, "member", nop)), bobbin.Key(value))
		s.pass(time.Second)
		s.open()
		s.pass(time.Second)
		runtime.GC()
		want(s, "the value is gone", gone.Value() == nil, "true")
	})
}

func TestAMonitorForgetsTheTasksThatItHasSeen(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		const workers, tasks = 20, 10_000
		p := s.pool("p", config{Workers: workers, MinWorkers: workers})
		run := func(n int) int64 {
			inGroup(p, n, "seen", sleep(300*time.Millisecond))(s.ctx)
			s.pass(time.Second)
			return testenv.LiveHeap()
		}
		if before := run(100); run(tasks)-before > 30*tasks {
			s.Error("the heap grows with each task")
		}
	})
}

func TestAMonitorAddsNoAllocation(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	measure := func(ctx context.Context) (counts []float64) {
		p, _ := bobbin.NewPool(ctx, config{Workers: 1, MinWorkers: 1})
		defer func() { _ = p.Close() }()
		var wg sync.WaitGroup
		done := func(context.Context) { wg.Done() }
		for _, use := range []bobbin.Task{
			func(ctx context.Context) {
				wg.Add(1)
				_ = p.Go(ctx, done)
				wg.Wait()
			},
			call(p, "future", nop, bobbin.Key(1)), inGroup(p, 3, "member", nop), inGroup(nil, 1, "member", nop),
		} {
			// A call that is preempted may have no need to wait, and allocate less. So take the median.
			runs := make([]float64, 201)
			for i := range runs {
				runs[i] = testing.AllocsPerRun(1, func() { use(ctx) })
			}
			slices.Sort(runs)
			counts = append(counts, runs[len(runs)/2])
		}
		return counts
	}
	without := measure(t.Context())
	ctx, m := live.Start(t.Context(), live.Options{})
	defer m.Close()
	want(t, "allocations", measure(ctx), fmt.Sprint(without))
}
