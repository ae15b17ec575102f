package migrating

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// input is in the reverse of the order in which slowly finishes with it.
var input = []int{3, 2, 1}

// slowly takes x seconds to return x, and fails for 2.
func slowly(_ context.Context, x int) (int, error) {
	time.Sleep(time.Duration(x) * time.Second)
	if x == 2 {
		return x, errFirst
	}
	return x, nil
}

func TestResultsWhenOneItemFails(t *testing.T) {
	check := func(library string, want []int, run func() ([]int, error)) {
		bubble(t, library, func(t *testing.T) {
			got, err := run()
			is(t, err, errFirst)
			equal(t, "results", got, want)
		})
	}
	collect := func(p *pool.ResultErrorPool[int]) ([]int, error) {
		for _, x := range input {
			p.Go(func() (int, error) { return slowly(background, x) })
		}
		return p.Wait()
	}
	check("NewWithResults", []int{1, 3}, func() ([]int, error) {
		return collect(pool.NewWithResults[int]().WithErrors())
	})
	check("WithCollectErrored", []int{1, 2, 3}, func() ([]int, error) {
		return collect(pool.NewWithResults[int]().WithErrors().WithCollectErrored())
	})
	check("MapErr", []int{3, 2, 1}, func() ([]int, error) {
		return iter.MapErr(input, func(x *int) (int, error) { return slowly(background, *x) })
	})
	check("Map", nil, func() ([]int, error) {
		return parallel.Map(background, nil, input, slowly)
	})
	check("Map, keep going", []int{3, 0, 1}, func() ([]int, error) {
		return parallel.Map(background, nil, input, slowly, bobbin.KeepGoing())
	})
}

func TestStreamsKeepTheOrderOfTheirInput(t *testing.T) {
	t.Run("conc", func(t *testing.T) { // it pools its channels, so it cannot be in a bubble
		var got []int
		s, g := stream.New().WithMaxGoroutines(2), newGate()
		s.Go(func() stream.Callback { g.pass(); return func() { got = append(got, 1) } })
		s.Go(func() stream.Callback { defer g.open(); return func() { got = append(got, 2) } })
		s.Wait()
		equal(t, "results", got, []int{1, 2})
	})
	bubble(t, "bobbin", func(t *testing.T) {
		var got []bool
		for _, err := range parallel.Stream(background, nil, slices.Values([]int{3, 2, 1, 1}), slowly, bobbin.Limit(3), bobbin.KeepGoing()) {
			got = append(got, err != nil)
		}
		equal(t, "failures", got, []bool{false, true, false, false})
	})
}

func TestItemsAtOnceWithNoLimitGiven(t *testing.T) {
	procs := runtime.GOMAXPROCS(0)
	items := make([]int, procs+5)
	check := func(library string, want int, run func(*gate)) {
		bubble(t, library, func(t *testing.T) {
			g := newGate()
			defer g.open()
			go run(g)
			equal(t, "items started", g.started(), want)
		})
	}
	check("ForEach", procs, func(g *gate) { iter.ForEach(items, func(*int) { g.pass() }) })
	check("NewWithResults", len(items), func(g *gate) {
		p := pool.NewWithResults[int]()
		for range items {
			p.Go(func() int { g.pass(); return 0 })
		}
		p.Wait()
	})
	check("Map", procs, func(g *gate) {
		_, err := parallel.Map(background, nil, items, func(ctx context.Context, _ int) (int, error) { return 0, g.fallible(ctx) })
		is(t, err, nil)
	})
}
