package capacity_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/contrib/internal/capacity"
)

// A gate is a Rate that lets nothing start until it is closed.
type gate chan struct{}

func (g gate) Wait(context.Context) error { <-g; return nil }

func TestRefusalStopsTheIntakeUntilThereIsRoomOrASecondHasPassed(t *testing.T) {
	for _, tt := range []struct {
		queue int
		rated bool
	}{{bobbin.NoQueue, false}, {bobbin.NoQueue, true}, {2, false}, {2, true}} {
		synctest.Test(t, func(t *testing.T) {
			free := make(gate)
			cfg := bobbin.Config{Workers: 1, QueueSize: tt.queue, WhenFull: bobbin.Reject}
			if tt.rated {
				cfg.Rate = free
			}
			p, err := bobbin.NewPool(t.Context(), cfg)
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
					t.Errorf("%+v, %s: the limit is %d, want %d", tt, when, got, limit)
				}
			}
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
