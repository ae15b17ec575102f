package capacity_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

func TestRefusalStopsTheIntakeUntilThereIsRoomOrASecondHasPassed(t *testing.T) {
	for _, queue := range []int{bobbin.NoQueue, 2} {
		synctest.Test(t, func(t *testing.T) {
			p, err := bobbin.NewPool(t.Context(), bobbin.Config{Workers: 1, QueueSize: queue, WhenFull: bobbin.Reject})
			if err != nil {
				t.Fatal(err)
			}
			g, err := capacity.New(p)
			if err != nil {
				t.Fatal(err)
			}
			want := func(when string, limit int) {
				t.Helper()
				synctest.Wait()
				if got := g.Limit(0); got != limit {
					t.Errorf("queue %d, %s: the limit is %d, want %d", queue, when, got, limit)
				}
			}
			free := make(chan struct{})
			for p.Go(t.Context(), func(context.Context) { <-free }) == nil {
				synctest.Wait()
			}
			want("full", 1)
			g.Refused()
			want("after a refusal", 0)
			time.Sleep(time.Second)
			want("a second later", 1)
			g.Refused()
			close(free)
			want("with room again", 1)
			if err := p.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}
