package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

func ExamplePool() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 4})
	if err != nil {
		log.Fatal(err)
	}

	var sum atomic.Int64
	for i := range int64(100) {
		if err := pool.Go(ctx, func(context.Context) { sum.Add(i + 1) }); err != nil {
			log.Fatal(err)
		}
	}

	// Close finishes every accepted task.
	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum.Load(), "from", pool.Stats().Completed, "tasks")
	// Output: 5050 from 100 tasks
}

// Groups nest to any depth, even on one worker: a task that waits for a group
// runs that group's tasks itself.
func ExampleGroup() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}

	var fib func(ctx context.Context, n int) (int, error)
	fib = func(ctx context.Context, n int) (int, error) {
		if n < 2 {
			return n, nil
		}
		var a, b int
		err := pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(func(ctx context.Context) (err error) { a, err = fib(ctx, n-1); return err })
			g.Go(func(ctx context.Context) (err error) { b, err = fib(ctx, n-2); return err })
			return nil
		})
		return a + b, err
	}
	fmt.Println(fib(ctx, 10))

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 55 <nil>
}

// The first failure cancels the other tasks. The caller gets that failure,
// and not the cancellations that it caused.
func ExampleRunGroup() {
	err := bobbin.RunGroup(context.Background(), func(_ context.Context, g *bobbin.Group) error {
		g.Go(func(ctx context.Context) error {
			<-ctx.Done()
			return fmt.Errorf("download: %w", ctx.Err())
		})
		g.Go(func(context.Context) error { return errors.New("disk full") })
		return nil
	})
	fmt.Println(err)
	// Output: disk full
}

func ExampleFuture() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}

	answer := bobbin.Submit(ctx, pool, func(context.Context) (int, error) { return strconv.Atoi("42") })
	fmt.Println(answer.Wait(ctx))

	endless := bobbin.Submit(ctx, pool, func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, context.Cause(ctx)
	})
	endless.Cancel(errors.New("no longer needed"))
	fmt.Println(endless.Wait(ctx))

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 42 <nil>
	// 0 no longer needed
}

// A scope drains its pools as one, so work that passes between them is not
// lost, and cleans up after the last task.
func ExampleScope() {
	err := bobbin.RunScope(context.Background(), "import", func(ctx context.Context, s *bobbin.Scope) error {
		s.Defer(func() error {
			fmt.Println("database closed")
			return nil
		})
		store, err := bobbin.NewPool(ctx, bobbin.Config{Name: "store", Workers: 1})
		if err != nil {
			return err
		}
		parse, err := bobbin.NewPool(ctx, bobbin.Config{Name: "parse"})
		if err != nil {
			return err
		}
		return parse.Go(ctx, func(ctx context.Context) {
			err := store.Go(ctx, func(ctx context.Context) {
				worker, _ := bobbin.WorkerOf(ctx)
				fmt.Println("stored by", worker.Name)
			})
			if err != nil {
				fmt.Println("not stored:", err)
			}
		})
	})
	fmt.Println(err)
	// Output:
	// stored by import-store-1
	// database closed
	// <nil>
}

func ExampleTrace() {
	ctx := bobbin.WithTrace(context.Background(), &bobbin.Trace{
		TaskEnd: func(_ context.Context, task bobbin.TaskInfo) { fmt.Println(task.Name, task.Outcome) },
	})
	err := bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
		g.Go(func(context.Context) error { return nil }, bobbin.Name("compile"))
		g.Go(func(context.Context) error { return errors.New("undefined: main") }, bobbin.Name("link"))
		return nil
	}, bobbin.Limit(1))
	fmt.Println(err)
	// Output:
	// compile completed
	// link failed
	// undefined: main
}

// Drain for a while, report what is stuck, and then abort it.
func ExamplePool_Shutdown() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "mail", Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	started := make(chan struct{})
	err = pool.Go(ctx, func(ctx context.Context) {
		close(started)
		<-ctx.Done() // a server that never answers
	}, bobbin.Name("send invoice"))
	if err != nil {
		log.Fatal(err)
	}
	<-started

	budget, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if stuck, ok := errors.AsType[*bobbin.StuckError](pool.Shutdown(budget)); ok {
		for _, task := range stuck.Tasks {
			fmt.Println(task.Task, "is stuck on", task.Worker) // task.Stack says where
		}
		pool.Abort(errors.New("out of time"))
	}
	fmt.Println(pool.Close())
	// Output:
	// send invoice is stuck on mail-1
	// out of time
}
