package bobbin_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// A worker that never sleeps must not keep what its past tasks returned or reported to.
func TestBusyWorkerKeepsNothingOfATracedTask(t *testing.T) {
	request := func(ctx context.Context, p *bobbin.Pool, ownTrace bool) (weak.Pointer[bobbin.CycleError], weak.Pointer[bobbin.Trace]) {
		err, trace := new(bobbin.CycleError), new(bobbin.Trace)
		if ownTrace {
			ctx = bobbin.WithTrace(ctx, trace)
		}
		_ = p.Group(ctx, running(failWith(err)))
		return weak.Make(err), weak.Make(trace)
	}
	for name, ownTrace := range map[string]bool{"a profiler": false, "a profiler and a trace": true} {
		bubble(t, name, func(t *testing.T) {
			ctx, profiler := profile.Start(bg, profile.Options{})
			defer profiler.Stop()
			p := poolOf(t, 1)
			var (
				err   weak.Pointer[bobbin.CycleError]
				trace weak.Pointer[bobbin.Trace]
			)
			mustGo(t, p, func(context.Context) { err, trace = request(ctx, p, ownTrace) })
			defer occupy(t, p, 1)()
			synctest.Wait()
			runtime.GC()
			wantEqual(t, "the error is reachable", err.Value() != nil, false)
			wantEqual(t, "the trace is reachable", trace.Value() != nil, false)
		})
	}
}
