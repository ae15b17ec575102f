package stress

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	soak       = flag.Duration("soak", 0, "run TestSoak for at least this long")
	soakTasks  = flag.Int64("soak-tasks", 0, "run TestSoak until at least this many tasks have run")
	scheduling = flag.Bool("scheduling", false, "run only programs that use the scheduling options, and not every other one")
	monitored  = flag.Bool("monitored", false, "put a monitor on every program, and not on one in four")
	seed       = flag.Uint64("seed", 0, "the program for TestSeed")
	repeat     = flag.Int("repeat", 20000, "how often TestSeed runs its program")
)

// patience is how long a program may take by the real clock. A bubble cannot
// tell that a goroutine spins, or waits for a mutex, for ever.
const patience = time.Minute

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // scopes and RunGroup log the programs' failures
	m.Run()
}

func TestRandomPrograms(t *testing.T) {
	if testing.Short() {
		exploreFor(t, time.Second/2, 0)
	} else {
		exploreFor(t, 2*time.Second, 0)
	}
}

func TestSoak(t *testing.T) {
	if *soak == 0 && *soakTasks == 0 {
		t.Skip("needs -soak or -soak-tasks")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny
	exploreFor(t, *soak, *soakTasks)
}

// exploreFor runs new programs until both the time and the tasks are reached.
func exploreFor(t *testing.T, length time.Duration, tasks int64) {
	first, start := rand.Uint64N(1e12), time.Now()
	r := explore(t, func(r *totals) (uint64, bool) {
		if time.Since(start) >= length && r.ran.Load() >= tasks {
			return 0, false
		}
		n := uint64(r.programs.Add(1))
		if *scheduling {
			return (first + 2*n) | 1, true
		}
		return first + n, true
	})
	t.Logf("%d programs from seed %d in %v: %d tasks ran, of which %d crashed; %d retries; %d skipped, %d dropped, %d refused; %d inspections, %d snapshots",
		r.programs.Load(), first+1, time.Since(start).Round(time.Second), r.ran.Load(), r.crashed.Load(), r.retried.Load(),
		r.skipped.Load(), r.dropped.Load(), r.refused.Load(), r.inspections.Load(), r.snapshots.Load())
}

func TestSeed(t *testing.T) {
	if *seed == 0 {
		t.Skip("needs -seed")
	}
	explore(t, func(r *totals) (uint64, bool) { return *seed, r.programs.Add(1) <= int64(*repeat) })
}

// totals adds up what the programs did.
type totals struct {
	programs, inspections, snapshots                 atomic.Int64
	ran, crashed, retried, skipped, dropped, refused atomic.Int64
}

// explore runs programs, several at once, until next has no more or one fails.
func explore(t *testing.T, next func(*totals) (seed uint64, ok bool)) *totals {
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1") // so that a stack shows its seed
	var (
		sum   totals
		lanes sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) + 1 { // one more, as a program with threads often waits for the OS
		lanes.Go(func() {
			for !t.Failed() {
				seed, ok := next(&sum)
				if !ok {
					return
				}
				runProgram(t, seed, &sum)
			}
		})
	}
	lanes.Wait()
	return &sum
}

func runProgram(t *testing.T, seed uint64, sum *totals) {
	w := newProgram(seed)
	defer w.startWatchdog()()
	returned := false
	defer func() {
		if v := recover(); v != nil { // the bubble's own complaint
			w.failf("goroutines were left behind: %v", v)
		} else if !returned {
			w.failf("the race detector reported a race while this program, among others, was running")
		}
		if w.failed.Load() {
			t.Error(w.report())
		}
	}()
	synctest.Test(t, func(*testing.T) {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("program", w.name)))
		w.run(sum)
	})
	returned = true
}

// startWatchdog panics if w outlasts patience. Its report tells a program that
// hangs from one that is only slow, as the longest are on an overloaded machine.
func (w *program) startWatchdog() (stop func()) {
	var startedEarly atomic.Int64
	halfway := time.AfterFunc(patience/2, func() { startedEarly.Store(w.tasksStarted()) })
	end := time.AfterFunc(patience, func() {
		w.failf("still running after %v; %d tasks started in the second half of that time",
			patience, w.tasksStarted()-startedEarly.Load())
		debug.SetTraceback("all") // the goroutines of timers and of Rate have no label
		panic(w.report())
	})
	return func() {
		halfway.Stop()
		end.Stop()
	}
}

func (w *program) tasksStarted() int64 {
	n := w.unpooled.started.Load()
	for _, p := range w.allPools() {
		n += p.started.Load()
	}
	return n
}

// failf records a broken guarantee. Only the first is kept, as others follow from it.
func (w *program) failf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed.Swap(true) {
		return
	}
	var b strings.Builder
	fmt.Fprintf(&b, format+"\n", args...)
	fmt.Fprintf(&b, "odds %+v\n", w.odds)
	for _, p := range w.pools {
		fmt.Fprintln(&b, p.description)
	}
	fmt.Fprintf(&b, "stopping %b, aborting %b, joined %b\n", w.stopping.Load(), w.aborting.Load(), w.joined.Load())
	dump := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		if header, _, _ := strings.Cut(stack, "\n"); strings.Contains(header, w.name) && b.Len() < 1<<16 {
			fmt.Fprintf(&b, "\n%s\n", stack)
		}
	}
	w.failure = b.String()
}

func (w *program) report() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprintf("seed %d: %s\nrerun: go test -tags bobbin_yield ./internal/stress -run TestSeed -seed %[1]d", w.seed, w.failure)
}
