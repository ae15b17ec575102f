//go:build !bobbin_yield

package bobbin_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
)

// neighboursTurns counts how often a goroutine that is always ready gets the
// only processor during f. Goroutines that park hand the processor to each
// other, and leave it about one turn in 61. One that yields gives it a turn
// each time, which a busy neighbour would keep for 10ms.
func neighboursTurns(f func()) (turns int) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var over atomic.Bool
	var neighbour sync.WaitGroup
	neighbour.Go(func() {
		for ; !over.Load(); turns++ {
			runtime.Gosched()
		}
	})
	f()
	over.Store(true)
	neighbour.Wait()
	return turns
}

func TestPoolDoesNotYieldItsProcessorToBusyNeighbours(t *testing.T) {
	const rounds = 2000
	shapes := map[string]func(*bobbin.Pool) error{
		"producer": func(p *bobbin.Pool) error { return p.Go(bg, nop) },
		"nested": func(p *bobbin.Pool) error {
			return await(submit(bg, p, func(ctx context.Context) error { return p.Group(ctx, running(succeed, succeed)) }))
		},
	}
	for name, enter := range entrances {
		shapes[name] = func(p *bobbin.Pool) error { return enter(t.Context(), p, succeed) }
	}
	for name, round := range shapes {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{bobbin.NoQueue, 1} {
				p := newPool(t, bg, bobbin.Config{Workers: 2, QueueSize: size})
				wantBetween(t, "the neighbour's turns", neighboursTurns(func() {
					for range rounds {
						wantErr(t, round(p), nil)
					}
				}), 0, rounds/4)
			}
		})
	}
}

// A goroutine that a group started and did not need must not be left waiting for a
// processor, which the opener and its next groups would pass between them.
func TestRunGroupsInARowLeaveNoGoroutinesBehind(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, opts := range map[string][]bobbin.GroupOption{"plain": nil, "with a plan": {bobbin.TaskTimeout(time.Hour)}} {
		before, most := runtime.NumGoroutine(), 0
		for range 1000 {
			wantEqual(t, name, bobbin.RunGroup(bg, running(succeed, succeed, succeed), opts...), nil)
			most = max(most, runtime.NumGoroutine()-before)
		}
		wantBetween(t, name+": goroutines left", most, 0, 10)
	}
}
