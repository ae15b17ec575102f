package stress

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin"
)

// A scope's Stop reaches its pools one by one. Here the first falls quiet as soon
// as it is reached, long before the last has said that it is busy.
func TestScopeDoesNotDrainWhileItsStopIsSpreading(t *testing.T) {
	for range 10 {
		synctest.Test(t, func(t *testing.T) {
			ctx, scope := bobbin.NewScope(t.Context(), "app")
			pools := make([]*bobbin.Pool, 200)
			for i := range pools {
				var err error
				if pools[i], err = bobbin.NewPool(ctx, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue}); err != nil {
					t.Fatal(err)
				}
			}
			first, last := pools[0], pools[len(pools)-1]
			reached, stopped := make(chan struct{}), make(chan struct{})
			handedOn := false
			err := errors.Join(
				first.Go(ctx, func(context.Context) { <-reached }),
				last.Go(ctx, func(ctx context.Context) {
					<-stopped
					_ = first.Go(ctx, func(context.Context) { handedOn = true })
				}),
			)
			go func() {
				defer close(reached)
				_ = first.Go(ctx, func(context.Context) {}) // blocks until the stop refuses it
			}()
			synctest.Wait()
			scope.Stop()
			synctest.Wait()
			close(stopped)
			if err := errors.Join(err, scope.Close()); err != nil || !handedOn {
				t.Fatalf("got error %v; the task that was handed on ran: %v", err, handedOn)
			}
		})
	}
}
