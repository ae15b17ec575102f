package live_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
	"github.com/bobbin/bobbin/live"
)

// Under the race detector, this catches a snapshot that reads a job which has been reused.
func TestSnapshotsBesideJobsThatAreReused(t *testing.T) {
	r := bobbin.NewResource("r", 2)
	for name, option := range map[string]func(i int) bobbin.TaskOption{
		"a share":   func(int) bobbin.TaskOption { return bobbin.Uses(r, 1) },
		"a new key": func(i int) bobbin.TaskOption { return bobbin.Key(i) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, m := live.Start(t.Context(), live.Options{})
			defer m.Close()
			p, _ := bobbin.NewPool(ctx, config{Workers: 2, QueueSize: 4})
			var flooding sync.WaitGroup
			defer flooding.Wait()
			defer func() { _ = p.Close() }()
			flooding.Go(func() {
				task := func(context.Context) { runtime.Gosched() }
				for i := 0; p.Go(ctx, task, bobbin.Name("task"), option(i)) == nil; i++ {
				}
			})
			for seen := 0; seen < 300; runtime.Gosched() {
				for _, task := range m.Snapshot().Tasks {
					want(t, "name", task.Name, "task")
					seen++
				}
			}
		})
	}
}

// A slowKey holds up the snapshot that prints it.
type slowKey struct{ pause *func() }

func (k slowKey) String() string { (*k.pause)(); return "slow" }

// Under the race detector, this catches a snapshot that reads a future which a graph has reused.
func TestASnapshotThatOutlastsItsMonitor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unwatched, _ := bobbin.NewPool(t.Context(), config{Workers: 1, QueueSize: 1})
		defer func() { _ = unwatched.Close() }()
		goOn, end := make(chan struct{}), make(chan struct{})
		var q *graph.Query[int, int]
		q = graph.Define(graph.New(unwatched), graph.Rule[int, int]{Name: "q", Compute: func(ctx context.Context, k int) (int, error) {
			switch k {
			case 0:
				_, _ = q.GetAll(ctx, 2, 1)
				<-end
			case 1:
				<-goOn // with 2 in the queue
			}
			return k, nil
		}})
		go func() { _, _ = q.Get(t.Context(), 0) }()
		synctest.Wait()

		ctx, m := live.Start(t.Context(), live.Options{})
		defer m.Close()
		p, _ := bobbin.NewPool(ctx, config{Workers: 3})
		defer func() { _ = p.Close() }()
		defer close(end)
		paused := false
		pause := sync.OnceFunc(func() {
			paused = true
			m.Close()
			close(goOn)
			time.Sleep(time.Second) // unlike synctest.Wait, it orders nothing for the race detector
		})
		key := bobbin.Key(slowKey{&pause})
		_ = p.Go(ctx, func(context.Context) { <-end }, key)
		synctest.Wait()
		_ = p.Go(ctx, call(p, "in line", nop, key))
		synctest.Wait()
		_ = p.Go(ctx, func(ctx context.Context) { _ = unwatched.Go(ctx, nop) })
		synctest.Wait()
		want(t, "tasks", len(m.Snapshot().Tasks), "3")
		want(t, "the monitor closed meanwhile", paused, "true")
	})
}
