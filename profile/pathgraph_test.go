package profile_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
	"github.com/bobbin/bobbin/profile"
)

// A stage is a part of a computation: it asks for some keys, and then works.
type stage struct {
	needs []int
	work  time.Duration
}

// define makes a query "key" whose computations go through their stages.
func define(pool *bobbin.Pool, keys [][]stage) (q *graph.Query[int, int]) {
	q = graph.Define(graph.New(pool), graph.Rule[int, int]{Name: "key", Compute: func(ctx context.Context, key int) (_ int, err error) {
		for _, s := range keys[key] {
			if len(s.needs) == 1 {
				_, err = q.Get(ctx, s.needs[0])
			} else {
				_, err = q.GetAll(ctx, s.needs...)
			}
			if err != nil {
				return 0, err
			}
			time.Sleep(s.work)
		}
		return key, nil
	}})
	return q
}

func computed(t *testing.T, workers int, keys [][]stage) *profile.Profile {
	return onWorkers(t, workers, func(ctx context.Context, pool *bobbin.Pool) {
		_, err := define(pool, keys).Get(ctx, 0)
		ok(t, err)
	})
}

// diamond has two keys that both need key 3, of which key 2 can ask first.
var diamond = [][]stage{
	{{nil, 1 * ms}, {[]int{1, 2}, 2 * ms}},
	{{nil, 9 * ms}, {[]int{3}, 20 * ms}},
	{{nil, 4 * ms}, {[]int{3}, 5 * ms}},
	{{nil, 30 * ms}},
}

func TestPathRunsThroughAGraph(t *testing.T) {
	for _, workers := range []int{1, 2, 16} {
		equal(t, fmt.Sprint("the path on ", workers), course(computed(t, workers, diamond)),
			"key(0) 1ms, submit: key(2) 4ms, submit: key(3) 30ms, wait: key(1) 20ms, wait: key(0) 2ms")
	}
}

func TestPathRunsThroughWhatIsComputedAgain(t *testing.T) {
	for _, workers := range []int{1, 2, 16} {
		p := onWorkers(t, workers, func(ctx context.Context, pool *bobbin.Pool) {
			q := define(pool, diamond)
			for range 2 {
				_, err := q.Get(ctx, 0)
				ok(t, err)
				q.Invalidate(0, 2)
			}
		})
		equal(t, fmt.Sprint("the length on ", workers), p.Path.Length, (57+1+4+5+2)*ms)
	}
}

func TestPathOfAGraphIsAsLongAsARunWithWorkersEnough(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		keys := make([][]stage, 30)
		for key := range keys {
			for range 1 + r.IntN(3) {
				s := stage{work: time.Duration(r.IntN(30)) * ms}
				for n := r.IntN(4); n > 0 && key+1 < len(keys); n-- {
					s.needs = append(s.needs, key+1+r.IntN(len(keys)-key-1))
				}
				keys[key] = append(keys[key], s)
			}
		}
		want := computed(t, bobbin.Unlimited, keys).Wall
		for _, workers := range []int{bobbin.Unlimited, 1, 3} {
			equal(t, fmt.Sprintf("seed %d on %d workers", seed, workers), computed(t, workers, keys).Path.Length, want)
		}
	}
}
