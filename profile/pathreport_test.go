package profile_test

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

// chainOf runs tasks of the given names one After another, beside one that is free.
// Each takes 10 ms for each letter of its name.
func chainOf(t *testing.T, names ...string) *profile.Profile {
	return onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
		start(ctx, pool, "aside", sleeper(5*ms))
		var last []future
		for _, name := range names {
			last = []future{start(ctx, pool, name, sleeper(time.Duration(len(name))*10*ms), bobbin.After(last...))}
		}
	})
}

// sharing runs three tasks of a second each on two workers, with one unit of a resource.
func sharing(t *testing.T, resource string) *profile.Profile {
	return onWorkers(t, 2, func(ctx context.Context, pool *bobbin.Pool) {
		r := bobbin.NewResource(resource, 1)
		for range 3 {
			start(ctx, pool, "query", sleeper(time.Second), bobbin.Uses(r, 1))
		}
	})
}

func TestTextShowsThePath(t *testing.T) {
	contains(t, words(output(t, chainOf(t, "lex", "parse", "go").WriteText)),
		"The critical path is 100ms of the run's 100ms, and runs through 3 tasks. The work is 105ms in all. More workers can gain at most 1.0×.",
		"Step Via Worker No. Start Time Share lex - cpu-", "1 0s 30ms 30% parse After cpu-", "2 30ms 50ms 50% go After cpu-", "3 80ms 20ms 20%")
	contains(t, words(output(t, chainOf(t, slices.Repeat([]string{"a"}, 25)...).WriteText)),
		"and 15 no longer than these On the path Tasks Time Share a 25 250ms 100%")
}

func TestFindingsSayWhatToDo(t *testing.T) {
	afterSetUp := func(setUp time.Duration, opts ...bobbin.TaskOption) *profile.Profile {
		return onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
			time.Sleep(setUp)
			for range 2 {
				ok(t, pool.Wait(ctx))
				for range 4 {
					start(ctx, pool, "step", sleeper(10*ms), opts...)
				}
			}
		})
	}
	for _, c := range []struct {
		p    *profile.Profile
		want string
	}{
		{chainOf(t, "lex", "parse", "go"), `More workers can gain at most 1.0×, since the critical path is 100ms of the run's 100ms. The tasks "parse" and "lex" are 80% of it: shorten or split those.`},
		{chainOf(t, "a", "typecheck"), `The task "typecheck" is 90% of it: shorten or split that.`},
		{chainOf(t, "a", "a", "a"), `3 tasks named "a" are 100% of it: shorten them, or let fewer of them wait for each other.`},
		{chainOf(t, strings.Split("abcdefghijklm", "")...), `No few tasks make up much of it`},
		{afterSetUp(0), `Tasks queued for 120ms in all, and the critical path is only 20ms of the run's 80ms. Add workers: with processors to match, they can gain up to 4.0×.`},
		{afterSetUp(180 * ms), `at most 1.3×, since the critical path is 200ms of the run's 260ms. 90% of it lies outside any task`},
		{onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
			time.Sleep(40 * ms)
			for _, name := range strings.Split("abcdef", "") {
				start(ctx, pool, name, sleeper(10*ms), bobbin.Key(1))
			}
		}), `40% of it lies outside any task`},
		{afterSetUp(0, bobbin.Delay(90*ms)), `90% of it is the delay of "step": shorten that.`},
		{sharing(t, "db"), `Tasks of pool "cpu" were held 3s in all by the resource "db", and up to 2s each. More workers will not help that: make it larger`},
	} {
		contains(t, findings(t, c.p), c.want)
	}
}

func TestTimeHeldIsToldFromTimeQueued(t *testing.T) {
	type waits struct {
		held   map[string]time.Duration
		queued time.Duration
	}
	held := func(reason string, d time.Duration) map[string]time.Duration {
		return map[string]time.Duration{reason: d}
	}
	for _, c := range []struct {
		workers int
		want    waits
		work    func(ctx context.Context, pool *bobbin.Pool)
	}{
		{1, waits{held("delay", 10*ms), 20 * ms}, func(ctx context.Context, pool *bobbin.Pool) {
			start(ctx, pool, "a", sleeper(30*ms))
			start(ctx, pool, "b", sleeper(ms), bobbin.Delay(10*ms))
		}},
		{2, waits{held("after", 30*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			start(ctx, pool, "b", sleeper(ms), bobbin.After(start(ctx, pool, "a", sleeper(30*ms))))
		}},
		{2, waits{held("key", 30*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			start(ctx, pool, "a", sleeper(30*ms), bobbin.Key(1))
			start(ctx, pool, "b", sleeper(ms), bobbin.Key(1))
		}},
		{2, waits{held("resource db", 30*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			db := bobbin.NewResource("db", 1)
			for range 2 {
				start(ctx, pool, "b", sleeper(30*ms), bobbin.Uses(db, 1))
			}
		}},
		{1, waits{held("backoff", 20*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			start(ctx, pool, "b", failsOnce(ms), retryAfter(20*ms))
		}},
		{1, waits{held("pause", 20*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			pool.Pause()
			start(ctx, pool, "b", sleeper(ms))
			time.Sleep(20 * ms)
		}},
		{2, waits{held("limit", 30*ms), 0}, func(ctx context.Context, pool *bobbin.Pool) {
			ok(t, pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(sleeper(30 * ms))
				g.Go(sleeper(ms))
				return nil
			}, bobbin.Limit(1)))
		}},
	} {
		p := onWorkers(t, c.workers, c.work)
		got := waits{map[string]time.Duration{}, p.Queues[0].Time}
		for _, h := range p.Holds {
			got.held[h.Reason] += h.Time
		}
		equal(t, "waits", got, c.want)
		last := p.Spans[len(p.Spans)-1]
		equal(t, "the last span", held(last.HeldBy, last.Held), c.want.held)
	}
	contains(t, words(output(t, sharing(t, "db").WriteText)), `Waited Pool Tasks In all Longest held by the resource "db" cpu 2 3s 2s`)
}

type tenPerSecond struct{}

func (tenPerSecond) Wait(ctx context.Context) error {
	select {
	case <-time.After(100 * ms):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestRateHoldsTasks(t *testing.T) {
	p := record(t, profile.Options{}, func(t *testing.T, ctx context.Context) {
		pool := newPool(t, ctx, bobbin.Config{Workers: 1, Rate: tenPerSecond{}})
		submit(t, ctx, pool, "call", ms)
		ok(t, pool.Close())
	})
	equal(t, "holds", p.Holds, []profile.Hold{{Pool: 0, Reason: "rate", Tasks: 1, Time: 100 * ms, Longest: 100 * ms}})
}

func TestHeldTasksAreNotSaidToQueue(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		start(ctx, pool, "late", sleeper(ms), bobbin.Delay(time.Second))
	})
	if text := output(t, p.WriteText); strings.Contains(text, "queued") {
		t.Error(text)
	}
}

func TestRetriedTaskCountsOnce(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		start(ctx, pool, "fetch", failsOnce(10*ms), retryAfter(ms))
	})
	pool := p.Pools[0]
	equal(t, "tasks, retried, failed and busy", []int64{pool.Tasks, pool.Retried, pool.Failed, int64(pool.Busy)}, []int64{1, 1, 0, int64(20 * ms)})
	equal(t, "outcomes", []bobbin.Outcome{p.Spans[0].Outcome, p.Spans[1].Outcome}, []bobbin.Outcome{bobbin.OutcomeRetried, bobbin.OutcomeCompleted})
	equal(t, "tasks on the path", p.Path.Tasks, 1)
	contains(t, output(t, p.WriteText), "1 task in 21ms, 1 retried")
	contains(t, output(t, p.WriteTrace), `"outcome":"failed","retried":true`)
	checkInert(t, p)
}

func TestTaskCutShortBetweenAttemptsRanOnNoCaller(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		f := start(ctx, pool, "fetch", failsOnce(10*ms), retryAfter(time.Second))
		time.Sleep(100 * ms)
		f.Cancel(nil)
	})
	pool := p.Pools[0]
	equal(t, "tasks, failed, retried and by callers", []int64{pool.Tasks, pool.Failed, pool.Retried, pool.ByCallers}, []int64{1, 1, 1, 0})
	equal(t, "mean run", pool.Run.Mean, 10*ms)
	equal(t, "path", course(p), "fetch 10ms, retry: backoff fetch 90ms")
}

func TestFlowJoinsTheStepsInTheirLanes(t *testing.T) {
	p := onWorkers(t, 1, func(ctx context.Context, pool *bobbin.Pool) {
		time.Sleep(ms)
		start(ctx, pool, "parent", func(ctx context.Context) error {
			time.Sleep(2 * ms)
			defer time.Sleep(4 * ms)
			return await(ctx, start(ctx, pool, "child", sleeper(3*ms)))
		})
	})
	var file struct {
		TraceEvents []struct {
			traceEvent
			Flow string `json:"bind_id"`
			In   bool   `json:"flow_in"`
			Out  bool   `json:"flow_out"`
		}
	}
	ok(t, json.Unmarshal([]byte(output(t, p.WriteTrace)), &file))
	type stop struct {
		track   string
		ts, dur float64
		in, out bool
	}
	var flow []stop
	tracks := map[int]string{}
	for _, e := range file.TraceEvents {
		if e.Ph == "M" {
			tracks[e.TID] = e.Args.Name
		} else if e.Flow != "" {
			flow = append(flow, stop{tracks[e.TID], e.TS, e.Dur, e.In, e.Out})
		}
	}
	slices.SortFunc(flow, func(a, b stop) int { return cmp.Compare(a.ts, b.ts) })
	equal(t, "flow", flow, []stop{
		{"critical path", 0, 1000, false, true},
		{"cpu-1", 1000, 2000, true, true},
		{"cpu-1", 3000, 3000, true, true},
		{"cpu-1", 6000, 4000, true, false},
	})
}

func TestNamesOnThePathStayText(t *testing.T) {
	for _, name := range awkwardNames {
		checkInert(t, chainOf(t, "a", name[:min(len(name), 300)]))
		checkInert(t, sharing(t, name))
	}
}

func TestDamagedPathIsNamed(t *testing.T) {
	good := output(t, chainOf(t, "a", "b").WriteTrace)
	for _, c := range []struct{ old, new, want string }{
		{`"gain":1`, `"gain":0`, "in the critical path, gain 0 is out of range"},
		{`"via":"after","start":10000000`, `"via":"after","start":-5`, "in step 1, "},
		{`"task":{"name":"a","phase":0`, `"task":{"name":"a","phase":7`, "in step 0, phase 7 is out of range"},
		{`"holds":[{"pool":0`, `"holds":[{"pool":3`, "in hold 0, pool 3 is out of range"},
		{`"steps":[`, `"steps":[` + strings.Repeat("{},", 50_000), "over the limit of 50000"},
	} {
		contains(t, good, c.old)
		contains(t, refusal(t, strings.NewReader(strings.Replace(good, c.old, c.new, 1))), c.want)
	}
}

func TestProfileSavedWithoutAPathShowsNone(t *testing.T) {
	_, p := savedV1(t)
	equal(t, "path", p.Path, nil)
	if text := output(t, p.WriteText); strings.Contains(text, "critical path") {
		t.Error(text)
	}
}
