package live_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
	"github.com/bobbin/bobbin/parallel"
)

type config = bobbin.Config

// cycleOf writes a deadlock with no IDs.
func cycleOf(d live.Deadlock) string {
	var steps []string
	for _, step := range d.Steps {
		name := step.Name
		if step.Task == 0 {
			name = "(" + name + ")"
		}
		steps = append(steps, name+": "+step.WaitsFor)
	}
	return strings.Join(steps, " | ")
}

func TestDeadlocksAreNamed(t *testing.T) {
	for _, c := range []struct {
		name  string
		setUp func(s *scene)
		cycle string
	}{
		{"two pools", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
			s.start(a, "first", call(b, "second", call(a, "third", nop)))
		}, "first: a future of b | second: a future of a | (third): a worker of a"},

		{"many workers make one cycle", func(s *scene) {
			a, b := s.pool("a", config{Workers: 20}), s.pool("b", config{Workers: 20})
			for range 20 {
				s.start(a, "ping", s.afterGate(call(b, "reply", nop)))
				s.start(b, "pong", s.afterGate(call(a, "reply", nop)))
			}
		}, "ping: a future of b | (reply): a worker of b | pong: a future of a | (reply): a worker of a"},

		{"the spares too", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1, Spares: 1}), s.pool("b", config{Workers: 2})
			s.start(a, "first", call(b, "second", call(a, "third", call(b, "fourth", call(a, "fifth", nop)))))
		}, "first: a future of b | second: a future of a | third: a future of b | fourth: a future of a | (fifth): a worker of a"},

		{"running futures", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4})
			var x, y *bobbin.Future[int]
			x = submit(s.ctx, a, "x", s.afterGate(func(ctx context.Context) { _, _ = y.Wait(ctx) }))
			y = submit(s.ctx, b, "y", s.afterGate(func(ctx context.Context) { _, _ = x.Wait(ctx) }))
		}, "x: a future of b | y: a future of a"},

		{"a key", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4})
			s.start(a, "holder", call(b, "relay", call(a, "next", nop, bobbin.Key(7))), bobbin.Key(7))
		}, "holder: a future of b | relay: a future of a | (next): the key 7"},

		{"both places of a key", func(s *scene) {
			a := s.pool("a", config{Workers: 4, PerKey: 2})
			for range 2 {
				s.start(a, "holder", s.afterGate(call(a, "next", nop, bobbin.Key("k"))), bobbin.Key("k"))
			}
		}, "holder: a future of a | (next): the key k"},

		{"a key whose holder is held", func(s *scene) {
			a, b, db := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4}), bobbin.NewResource("db", 1)
			s.start(a, "user", s.afterGate(call(b, "behind", nop, bobbin.Key("k"))), bobbin.Uses(db, 1))
			s.start(b, "ahead", nop, bobbin.Key("k"), bobbin.Uses(db, 1))
		}, "user: a future of b | (behind): the key k | (ahead): 1 of the resource db, whose size is 1"},

		{"two places of a key, of which the first waits for a share", func(s *scene) {
			a, b, db := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4, PerKey: 2}), bobbin.NewResource("db", 1)
			s.start(a, "user", s.afterGate(call(b, "behind", nop, bobbin.Key("k"))), bobbin.Uses(db, 1))
			s.start(b, "ahead", nop, bobbin.Key("k"), bobbin.Uses(db, 1))
		}, "user: a future of b | (behind): the key k | (ahead): 1 of the resource db, whose size is 1"},

		{"a task that was held when it was first awaited", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
			db := bobbin.Uses(bobbin.NewResource("db", 1), 1)
			s.start(a, "first", call(b, "second", call(a, "third", nop), bobbin.Delay(time.Second), db))
			s.pass(time.Second)
		}, "first: a future of b | second: a future of a | (third): a worker of a"},

		{"a resource", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4})
			host := bobbin.NewResource("hosts", 3).For("x")
			s.start(a, "outer", call(b, "inner", nop, bobbin.Uses(host, 2)), bobbin.Uses(host, 2))
		}, "outer: a future of b | (inner): 2 of the resource hosts[x], whose size is 3"},

		{"full queues", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1, QueueSize: 2}), s.pool("b", config{Workers: 1, QueueSize: bobbin.NoQueue})
			s.start(a, "there", s.afterGate(flood(b, "x", nop)))
			s.start(b, "back", s.afterGate(flood(a, "y", nop)))
		}, "there: room in the queue of b, and so for a worker of b | back: room in the queue of a, and so for a worker of a"},

		{"a queue full of held tasks", func(s *scene) {
			a, b, db := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4}), bobbin.NewResource("db", 1)
			s.start(a, "producer", flood(b, "item", nop, bobbin.Uses(db, 1)), bobbin.Uses(db, 1))
		}, "producer: room in the queue of b | (item): 1 of the resource db, whose size is 1"},

		{"the full line of a key", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4, KeyQueueSize: 2}), s.pool("b", config{Workers: 4})
			s.start(a, "holder", call(b, "producer", flood(a, "item", nop, bobbin.Key("k"))), bobbin.Key("k"))
		}, "holder: a future of b | producer: room in the line of the key k in a | (item): the key k"},

		{"a key that is full with its held holder", func(s *scene) {
			a, b, db := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4, KeyQueueSize: 1}), bobbin.NewResource("db", 1)
			s.start(a, "producer", flood(b, "item", nop, bobbin.Key("k"), bobbin.Uses(db, 1)), bobbin.Uses(db, 1))
		}, "producer: room in the line of the key k in b | (item): 1 of the resource db, whose size is 1"},

		{"groups", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
			s.start(a, "opener", inGroup(b, 1, "member", call(a, "last", nop)))
		}, "opener: the tasks of its group | member: a future of a | (last): a worker of a"},

		{"a group with no pool", func(s *scene) {
			a := s.pool("a", config{Workers: 1})
			s.start(a, "opener", inGroup(nil, 1, "member", call(a, "last", nop)))
		}, "opener: the tasks of its group | member: a future of a | (last): a worker of a"},

		{"a full backlog", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 4})
			s.start(a, "opener", inGroup(b, 2000, "member", call(a, "last", nop), bobbin.Limit(1)))
		}, "opener: room in its group's backlog | (member): a place under its group's Limit of 1 | member: a future of a | (last): a worker of a"},

		{"a task that is helped", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
			s.start(a, "waiter", call(a, "helped", call(b, "relay", call(a, "last", nop))))
		}, "waiter: a task that it runs itself | helped: a future of b | relay: a future of a | (last): a worker of a"},

		{"a task that its submitter runs", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1, QueueSize: bobbin.NoQueue, WhenFull: bobbin.CallerRuns})
			c := s.pool("c", config{Workers: 1})
			s.start(b, "busy", hang)
			s.start(a, "submitter", call(b, "inline", call(c, "relay", call(a, "last", nop))))
		}, "submitter: a task that it runs itself | inline: a future of c | relay: a future of a | (last): a worker of a"},

		{"After", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4})
			var first *bobbin.Future[int]
			first = submit(s.ctx, a, "first", s.afterGate(func(ctx context.Context) { call(b, "second", nop, bobbin.After(first))(ctx) }))
		}, "first: a future of b | (second): the tasks that it is to run after"},

		{"Wait", func(s *scene) {
			a, b := s.pool("a", config{Workers: 4}), s.pool("b", config{Workers: 4})
			s.start(a, "x", s.afterGate(func(ctx context.Context) { _ = b.Wait(ctx) }))
			s.start(b, "y", s.afterGate(func(ctx context.Context) { _ = a.Shutdown(ctx) }))
		}, "x: the tasks of b | y: the tasks of a"},

		{"a deadline that is the task's own", func(s *scene) {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
			s.start(a, "first", call(b, "second", call(a, "third", nop)), bobbin.TaskTimeout(time.Hour))
		}, "first: a future of b | second: a future of a | (third): a worker of a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			play(t, live.Options{}, func(s *scene) {
				c.setUp(s)
				s.look() // gives out IDs in the order of the workers' names
				s.open()
				now := s.look()
				if len(now.Deadlocks) != 1 {
					s.Fatalf("want one deadlock in:\n%s", textOf(s, now))
				}
				if got := cycleOf(now.Deadlocks[0]); got != c.cycle {
					s.Errorf("got  %s\nwant %s", got, c.cycle)
				}
				if first := now.Tasks[0]; !first.Stuck || first.ID != now.Deadlocks[0].Steps[0].Task {
					s.Errorf("the first task is not that of the cycle:\n%s", textOf(s, now))
				}
				s.pass(10 * time.Second)
				want(s, "deadlocks logged", strings.Count(s.log.String(), "bobbin: deadlock"), "1")
				wantText(s, s.log.String(), now.Deadlocks[0].Steps[0].Name)
			})
		})
	}
}

func TestWaitsThatCanEndAreNoDeadlock(t *testing.T) {
	within := func(d time.Duration, use func(inner, own context.Context)) bobbin.Task {
		return func(own context.Context) {
			inner, cancel := context.WithTimeout(own, d)
			defer cancel()
			use(inner, own)
		}
	}
	for name, setUp := range map[string]func(s *scene, a, b *bobbin.Pool){
		"a wait has a deadline": func(s *scene, a, b *bobbin.Pool) {
			s.start(a, "first", call(b, "second", within(time.Hour, func(inner, own context.Context) {
				_, _ = submit(own, a, "third", nop).Wait(inner)
			})))
		},
		"a queued task has a deadline": func(s *scene, a, b *bobbin.Pool) {
			s.start(a, "first", call(b, "second", within(time.Hour, func(inner, own context.Context) {
				_, _ = submit(inner, a, "third", nop).Wait(own)
			})))
		},
		"a submit has a deadline": func(s *scene, a, b *bobbin.Pool) {
			s.start(a, "first", call(b, "second", within(time.Hour, func(inner, _ context.Context) { flood(a, "x", nop)(inner) })))
		},
		"another worker is only busy": func(s *scene, a, b *bobbin.Pool) {
			_ = a.Resize(2)
			s.start(a, "busy", hang)
			s.start(a, "first", call(b, "second", call(a, "third", nop)))
		},
		"another holder is only busy": func(s *scene, a, b *bobbin.Pool) {
			db := bobbin.NewResource("db", 2)
			s.start(s.pool("c", config{}), "busy", hang, bobbin.Uses(db, 1))
			s.start(a, "outer", call(b, "inner", nop, bobbin.Uses(db, 1)), bobbin.Uses(db, 1))
		},
		"another has the key": func(s *scene, _, _ *bobbin.Pool) {
			c := s.pool("c", config{Workers: 4, PerKey: 2})
			s.start(c, "busy", hang, bobbin.Key(1))
			s.start(c, "holder", call(c, "next", nop, bobbin.Key(1)), bobbin.Key(1))
		},
		"one task in a full queue will start": func(s *scene, a, b *bobbin.Pool) {
			db := bobbin.NewResource("db", 1)
			s.start(b, "late", nop, bobbin.Delay(time.Hour))
			s.start(a, "producer", flood(b, "item", nop, bobbin.Uses(db, 1)), bobbin.Uses(db, 1))
		},
		"the pool is paused": func(s *scene, a, b *bobbin.Pool) {
			b.Pause()
			s.start(a, "first", call(b, "second", nop))
		},
		"the waiter will run the task itself": func(s *scene, a, b *bobbin.Pool) {
			db := bobbin.NewResource("db", 1)
			s.start(b, "busy", hang, bobbin.Uses(db, 1))
			s.start(a, "waiter", call(a, "awaited", nop, bobbin.Uses(db, 1)))
		},
		"the opener will run the task itself": func(s *scene, a, b *bobbin.Pool) {
			db := bobbin.NewResource("db", 1)
			s.start(b, "busy", hang, bobbin.Uses(db, 1))
			s.start(a, "opener", inGroup(a, 3, "member", nop, bobbin.Uses(db, 1)))
		},
		"another dependency may fail": func(s *scene, a, b *bobbin.Pool) {
			other := submit(s.ctx, s.pool("c", config{}), "other", hang)
			var first *bobbin.Future[int]
			first = submit(s.ctx, a, "first", s.afterGate(func(ctx context.Context) { call(b, "second", nop, bobbin.After(first, other))(ctx) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, live.Options{}, func(s *scene) {
				setUp(s, s.pool("a", config{Workers: 1, QueueSize: 4}), s.pool("b", config{Workers: 1, QueueSize: 4}))
				s.open()
				s.pass(5 * time.Second)
				now := s.look()
				text := textOf(s, now)
				if len(now.Deadlocks) > 0 || strings.Contains(text, "stuck") || s.log.String() != "" {
					s.Errorf("a false deadlock:\n%s\n%s", text, s.log)
				}
				wantText(s, text, "waits for")
			})
		})
	}
}

// Tasks that go beyond a full queue let a blocked submitter in as they leave it.
func TestAFullQueueThatTasksPassIsNoDeadlock(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		a, b, db := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 2, QueueSize: 2}), bobbin.NewResource("db", 1)
		var tick bobbin.Task
		tick = func(ctx context.Context) {
			time.Sleep(time.Second)
			_ = b.Go(ctx, tick)
		}
		s.start(b, "tick", tick)
		producer := submit(s.ctx, a, "producer", func(ctx context.Context) {
			for range 3 {
				_ = b.Go(ctx, nop, bobbin.Uses(db, 1))
			}
		}, bobbin.Uses(db, 1))
		want(s, "blocked submitters", s.look().Pools[1].Blocked, "1")
		_, err := producer.Wait(s.ctx)
		want(s, "the producer's error", err, "<nil>")
		want(s, "the log", s.log.String(), "")
	})
}

func TestAWaitForAStreamIsShownAndIsNoDeadlock(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
		s.start(a, "reader", func(ctx context.Context) {
			slow := func(ctx context.Context, n int) (int, error) { hang(ctx); return n, nil }
			parallel.Stream(ctx, b, slices.Values([]int{1}), slow)(func(int, error) bool { return true })
		})
		now := s.look()
		wait := taskNamed(s, now, "reader").Wait
		want(s, "its wait, and deadlocks", []any{wait.Kind, wait.For, len(now.Deadlocks)}, "[result a result from its stream 0]")
	})
}

// A tripwire calls a function, if it has one, when it is next asked for its deadline.
type tripwire struct {
	context.Context
	f atomic.Pointer[func()]
}

func (c *tripwire) Deadline() (time.Time, bool) {
	if f := c.f.Swap(nil); f != nil {
		(*f)()
	}
	return c.Context.Deadline()
}

// A snapshot asks a parked task for its deadline after it has seen the tasks, and
// before it counts the workers.
func TestAPoolThatShrinksDuringASnapshotIsNoDeadlock(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		p, other, db := s.pool("p", config{Workers: 2}), s.pool("other", config{}), bobbin.NewResource("db", 1)
		s.start(other, "holder", hang, bobbin.Uses(db, 1))
		s.start(p, "leaver", s.afterGate(nop))
		wire := &tripwire{Context: s.ctx}
		submit(wire, p, "waiter", call(p, "query", nop, bobbin.Uses(db, 1)))
		synctest.Wait()
		wire.f.Store(new(func() {
			want(s, "the error of Resize", p.Resize(1), "<nil>")
			s.open()
			synctest.Wait()
		}))
		want(s, "deadlocks", len(s.look().Deadlocks), "0")
		want(s, "workers", p.Stats().Workers, "1")
	})
}

// A snapshot asks a queued task for its deadline after it has seen the waits that lead there.
func TestAWaitThatEndsDuringASnapshotIsNoDeadlock(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
		wire := &tripwire{Context: s.ctx}
		patience, giveUp := context.WithCancel(s.ctx)
		defer giveUp()
		s.start(a, "first", func(ctx context.Context) {
			second := submit(ctx, b, "second", func(ctx context.Context) { _, _ = submit(wire, a, "third", nop).Wait(ctx) })
			_, _ = second.Wait(patience)
			hang(ctx)
		})
		want(s, "deadlocks before", len(s.look().Deadlocks), "1")
		wire.f.Store(new(func() {
			giveUp()
			synctest.Wait()
		}))
		want(s, "deadlocks", len(s.look().Deadlocks), "0")
	})
}

func TestEachDeadlockIsLoggedOnceAndGoesWhenBroken(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		var pools []*bobbin.Pool
		for range 25 {
			a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 2})
			s.start(a, "first", call(b, "second", call(a, "third", nop)))
			s.pass(time.Second)
			s.start(b, "victim", call(a, "late", nop))
			pools = append(pools, a)
		}
		s.pass(time.Second)
		now := s.look()
		want(s, "deadlocks shown and left out", []int{len(now.Deadlocks), now.OmittedDeadlocks}, "[20 5]")
		wantText(s, textOf(s, now), "and 5 more deadlocks")
		want(s, "the victim is stuck", taskNamed(s, now, "victim").Stuck, "true")
		want(s, "deadlocks logged", strings.Count(s.log.String(), "bobbin: deadlock"), "25")
		for _, p := range pools {
			p.Abort(nil)
		}
		want(s, "deadlocks after the abort", len(s.look().Deadlocks), "0")
	})
}

func TestANewDeadlockOfTheSameTasksIsLogged(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1})
		request, giveUp := context.WithCancel(s.ctx)
		defer giveUp()
		s.start(a, "loop", s.afterGate(func(ctx context.Context) {
			call(b, "first", nop)(request)
			time.Sleep(time.Minute)
			call(b, "second", nop)(ctx)
		}))
		s.start(b, "other", s.afterGate(call(a, "reply", nop)))
		s.open()
		s.pass(time.Second)
		giveUp()
		s.pass(2 * time.Minute)
		want(s, "deadlocks logged", strings.Count(s.log.String(), "bobbin: deadlock"), "2")
	})
}

func TestALongCycleIsCut(t *testing.T) {
	play(t, live.Options{}, func(s *scene) {
		a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1, QueueSize: bobbin.Unlimited})
		s.start(a, "head", func(ctx context.Context) {
			last := submit(ctx, a, "root", nop)
			for range 20_000 {
				last = submit(ctx, b, "link", nop, bobbin.After(last))
			}
			_, _ = last.Wait(ctx)
		})
		d := s.look().Deadlocks[0]
		want(s, "steps shown and left out", []int{len(d.Steps), d.Omitted}, "[100 19902]")
		wantText(s, textOf(s, s.look()), "and 19,902 more")
	})
}

func TestASearchThatIsCutShortSaysSo(t *testing.T) {
	// In each, the only worker of a has db, and waits for n queued tasks of which some need that.
	for name, wait := range map[string]func(ctx context.Context, b *bobbin.Pool, n int, db bobbin.Option){
		"After": func(ctx context.Context, b *bobbin.Pool, n int, db bobbin.Option) {
			var all []*bobbin.Future[int]
			for range n {
				all = append(all, submit(ctx, b, "item", nop, db))
			}
			call(b, "last", nop, bobbin.After(all...))(ctx)
		},
		"Wait": func(ctx context.Context, b *bobbin.Pool, n int, db bobbin.Option) {
			for range n {
				_ = b.Go(ctx, nop, bobbin.Delay(time.Hour))
			}
			_ = b.Go(ctx, nop, db)
			_ = b.Wait(ctx)
		},
		"a full queue": func(ctx context.Context, b *bobbin.Pool, _ int, db bobbin.Option) {
			flood(b, "item", nop, db)(ctx)
		},
		"a group": func(ctx context.Context, b *bobbin.Pool, n int, db bobbin.Option) {
			_ = b.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(member(func(context.Context) {
					for range n {
						g.Go(member(nop), db)
					}
				}))
				return nil
			})
		},
	} {
		for n, cut := range map[int]bool{100: false, 10_000: true} {
			t.Run(fmt.Sprint(name, "/", n), func(t *testing.T) {
				play(t, live.Options{}, func(s *scene) {
					a, b := s.pool("a", config{Workers: 1}), s.pool("b", config{Workers: 1, QueueSize: n + 1})
					db := bobbin.Uses(bobbin.NewResource("db", 1), 1)
					s.start(a, "waiter", func(ctx context.Context) { wait(ctx, b, n, db) }, db)
					now := s.look()
					warns := strings.Contains(textOf(s, now), "a deadlock may have been missed")
					want(s, "Partial and the warning", []bool{now.Partial, warns}, fmt.Sprint([]bool{cut, cut}))
					if !cut {
						want(s, "deadlocks", len(now.Deadlocks), "1")
					}
				})
			})
		}
	}
}
