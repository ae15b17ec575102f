package main

// These tests check what docs/migrating.md says of rill.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/destel/rill"
)

var errThree = errors.New("three")

// rillFailingOnThree is an ordered stage over 0 to 6, two at a time, that counts its calls.
func rillFailingOnThree(ran *atomic.Int64) rill.Stream[int] {
	return rill.OrderedMap(rill.FromSlice([]int{0, 1, 2, 3, 4, 5, 6}, nil), 2, func(i int) (int, error) {
		time.Sleep(time.Second)
		if ran.Add(1); i == 3 {
			return 0, errThree
		}
		return i, nil
	})
}

func TestRillStartsAtOnceStallsAfterNAndGoesOnPastAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran atomic.Int64
		stage := rillFailingOnThree(&ran)
		if time.Sleep(time.Minute); ran.Load() != 2 {
			t.Errorf("%d items ran with no consumer, want 2", ran.Load())
		}
		var got []string
		for batch, err := range rill.ToSeq2(rill.Batch(stage, 2, -1)) {
			got = append(got, fmt.Sprint(batch, err))
		}
		if got, want := strings.Join(got, ", "), "[0 1] <nil>, [2] <nil>, [] three, [4 5] <nil>, [6] <nil>"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestRillDrainsAfterAnEarlyReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran atomic.Int64
		if err := rill.Err(rillFailingOnThree(&ran)); !errors.Is(err, errThree) || ran.Load() == 7 {
			t.Errorf("the sink returned %v after %d items", err, ran.Load())
		}
		if time.Sleep(time.Minute); ran.Swap(0) != 7 {
			t.Error("the rest did not run in the background")
		}
		_, scope := rill.WithContext(t.Context())
		if err := rill.Err(rillFailingOnThree(&ran), scope); !errors.Is(err, errThree) || ran.Load() != 7 {
			t.Errorf("with WithContext the sink returned %v after %d items", err, ran.Load())
		}
	})
}

func TestRillMapIsUnordered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := rill.ToSlice(rill.Map(rill.FromSlice([]time.Duration{2, 1}, nil), 2, func(d time.Duration) (time.Duration, error) {
			time.Sleep(d)
			return d, nil
		}))
		if err != nil || got[0] != 1 {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestRillBatchPanicsOnAZeroTimeout(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	rill.Batch(rill.FromSlice([]int{1}, nil), 2, 0)
}

func TestRillPanicInAStageEndsTheProgram(t *testing.T) {
	if os.Getenv("RILL_PANIC") != "" {
		rill.Discard(rill.Map(rill.FromSlice([]int{1}, nil), 1, func(int) (int, error) { panic(errThree) }))
		time.Sleep(time.Minute)
		return
	}
	child := exec.Command(self(), "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "RILL_PANIC=1")
	if out, err := child.CombinedOutput(); err == nil || !strings.Contains(string(out), "panic: three") {
		t.Errorf("the program ended with %v:\n%s", err, out)
	}
}
