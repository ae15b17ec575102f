package sched_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/sched"
)

// servedByHand leaves it to the test to claim a backlog's tasks.
type servedByHand struct{}

func (servedByHand) Serve() {}

func TestTasksOfABacklogKeepTheirOrderAndOrigins(t *testing.T) {
	for seed := range uint64(300) {
		var (
			rnd    = rand.New(rand.NewPCG(seed, 0))
			b      = &sched.Backlog{Group: servedByHand{}}
			queued []sched.Origin
			next   sched.Origin
			last   sched.Task
			taken  int
		)
		b.Open(new(sched.Solo).Lane(b), sched.Unlimited)
		check := func(got *sched.Task) {
			if id := got.Func(t.Context()).Error(); got.Origin != queued[0] || id != fmt.Sprint(taken) {
				t.Fatalf("seed %d: task %d is task %s with %+v, want %+v", seed, taken, id, got.Origin, queued[0])
			}
			queued, taken = queued[1:], taken+1
		}
		for adding, changing := 45+rnd.IntN(40), 1+rnd.IntN(60); taken+len(queued) < 100; {
			if len(queued) > 0 && rnd.IntN(100) >= adding {
				b.Next(&last, new(sched.Stride))
				check(&last)
				continue
			}
			if rnd.IntN(changing) == 0 {
				next = sched.Origin{Name: "abc"[:rnd.IntN(4)], Queued: time.Duration(rnd.IntN(5) / 4), Parent: rnd.Uint64N(5) / 4}
			}
			id := fmt.Errorf("%d", taken+len(queued))
			b.Add(func(context.Context) error { return id }, &next, sched.Always)
			queued = append(queued, next)
		}
		seen, _ := b.Census(len(queued))
		for i, origin := range queued {
			if seen[i].Label.Name != origin.Name {
				t.Fatalf("seed %d: the census names task %d %q, want %q", seed, taken+i, seen[i].Label.Name, origin.Name)
			}
		}
		b.Flush(func(lost []sched.Task) {
			for i := range lost {
				check(&lost[i])
			}
		})
		if len(queued) > 0 {
			t.Fatalf("seed %d: %d tasks are missing", seed, len(queued))
		}
	}
}
