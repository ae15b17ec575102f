package limitclock_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/limitclock"
)

func TestHeldAgreesWithACountOfEveryInstant(t *testing.T) {
	for limit := 1; limit <= 3; limit++ {
		random := rand.New(rand.NewPCG(1, uint64(limit)))
		c, running := limitclock.New(limit), 0
		var starts []time.Duration
		total := []time.Duration{0} // by each instant
		for now := range time.Duration(100 * limitclock.Kept) {
			since := now - time.Duration(random.Int64N(int64(now)+1)>>random.IntN(16))
			got, want := c.Held(since, now), total[now]-total[since]
			remembered := len(starts) < limitclock.Kept || since >= starts[len(starts)-limitclock.Kept]
			if got > want || remembered && got != want {
				t.Fatalf("limit %d: Held(%d, %d) = %d, want %d", limit, since, now, got, want)
			}
			switch step := random.IntN(3); {
			case step == 0 && running > 0:
				c.End(now)
				running--
			case step == 1 && running < limit:
				if held := c.Start(since, now); held != got {
					t.Fatalf("limit %d: Start(%d, %d) = %d, want %d", limit, since, now, held, got)
				}
				if running++; running == limit {
					starts = append(starts, now)
				}
			}
			if total = append(total, total[now]); running == limit {
				total[now+1]++
			}
		}
		if len(starts) < 4*limitclock.Kept {
			t.Fatalf("limit %d: %d periods are too few for any to be forgotten", limit, len(starts))
		}
	}
}

func TestWaitFromBeforeTheFirstPeriodIsExactHoweverManyFollow(t *testing.T) {
	const periods = 10 * limitclock.Kept
	c := limitclock.New(1)
	for i := range time.Duration(periods) {
		c.Start(0, 10*i+5)
		c.End(10*i + 8)
	}
	if got := c.Held(0, 10*periods); got != 3*periods {
		t.Fatalf("Held = %d, want %d", got, 3*periods)
	}
}

func TestClockStopsGrowing(t *testing.T) {
	c := limitclock.New(1)
	allocated := func() uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 10 * limitclock.Kept {
			c.Start(0, 0)
			c.End(0)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	allocated() // takes it to its full size
	// The count includes the runtime's own small allocations. To grow at all would take more.
	if bytes := allocated(); bytes >= 32*limitclock.Kept {
		t.Fatalf("%d bytes allocated", bytes)
	}
}

func TestTimesThatArriveOutOfOrderAreNotCountedTwice(t *testing.T) {
	c := limitclock.New(1)
	c.Start(0, 0)
	c.End(10)
	c.Start(0, 8)
	c.End(20)
	if got := c.Held(0, 20); got != 20 {
		t.Fatalf("Held = %d, want 20", got)
	}
}
