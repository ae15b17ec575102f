package parallel_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

func viaReduce(ctx context.Context, p *bobbin.Pool, n int, f itemFunc, opts ...bobbin.GroupOption) error {
	_, err := parallel.Reduce(ctx, p, slices.Collect(upTo(n)), func(i int) error { return f(ctx, i) },
		nil, func(a, _ error) error { return a }, opts...)
	return err
}

func TestLoopWhoseItemsTurnSlowGivesWayWithinAFew(t *testing.T) {
	for name, loop := range map[string]loopFunc{"For": parallel.For, "Map": viaMap, "Stream": viaStream, "Reduce": viaReduce} {
		for _, quick := range []int{0, 1, 3, 7, 20, 35, 36, 100, 1024, 5000} {
			t.Run(name+"/"+strconv.Itoa(quick), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := newPool(t, 1)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					ran := 0
					err := loop(ctx, p, 100_000, func(context.Context, int) error {
						if ran++; ran == quick+1 {
							wantErr(t, p.Go(ctx, func(context.Context) { cancel() }), nil)
						}
						if ran > quick {
							time.Sleep(time.Second)
						}
						return nil
					})
					if wantErr(t, err, context.Canceled); ran-quick > 6 {
						t.Errorf("the other task waited for %d slow items", ran-quick)
					}
				})
			})
		}
	}
}

func TestLoopThatTurnsSlowHeedsAResizeWithinAFewItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		var ran, running, crowded atomic.Int64
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantErr(t, parallel.For(ctx, p, 100_000, func(context.Context, int) error {
			n := ran.Add(1)
			if n < 10_000 {
				return nil
			}
			if n == 10_000 {
				wantErr(t, p.Resize(1), nil)
			}
			if running.Add(1) > 1 {
				crowded.Add(1)
			}
			time.Sleep(time.Second)
			running.Add(-1)
			return nil
		}), context.DeadlineExceeded)
		if n := crowded.Load(); n > 4*4 {
			t.Errorf("%d slow items started beside another", n)
		}
	})
}

func TestReduceThatGivesWayCombinesEachElementOnceAndInOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		in := strings.Split(strings.Repeat("abcdefg", 1000), "")
		got, err := parallel.Reduce(t.Context(), s.pool, in, func(x string) []byte {
			if x < "d" {
				time.Sleep(3 * time.Millisecond)
			}
			return []byte(x)
		}, []byte(">"), func(a, b []byte) []byte { return append(a, b...) }, s.opts()...)
		if wantErr(t, err, nil); string(got) != ">"+strings.Join(in, "") {
			t.Errorf("got %.50s…, of length %d", got, len(got))
		}
	})
}
