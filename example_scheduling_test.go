package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
)

func ExamplePriority() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}

	pool.Pause() // so that all three are queued before one starts
	err = errors.Join(
		pool.Go(ctx, func(context.Context) { fmt.Println("reindex") }, bobbin.Priority(-1)),
		pool.Go(ctx, func(context.Context) { fmt.Println("report") }),
		pool.Go(ctx, func(context.Context) { fmt.Println("alert") }, bobbin.Priority(10)),
	)
	pool.Resume()

	if err := errors.Join(err, pool.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// alert
	// report
	// reindex
}

// The tasks of one key run one after another, so an account needs no lock.
func ExampleKey() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 4})
	if err != nil {
		log.Fatal(err)
	}

	type account struct{ history []int }
	var checking, savings account
	for amount := 1; amount <= 5; amount++ {
		for _, a := range []*account{&checking, &savings} {
			err := pool.Go(ctx, func(context.Context) { a.history = append(a.history, amount) }, bobbin.Key(a))
			if err != nil {
				log.Fatal(err)
			}
		}
	}

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(checking.history, savings.history)
	// Output: [1 2 3 4 5] [1 2 3 4 5]
}

// A delayed task takes up no worker, and its future can call it off.
func ExampleDelay() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	remind := func(context.Context) (string, error) { return "your cart is waiting", nil }

	reminder := bobbin.Submit(ctx, pool, remind, bobbin.Delay(time.Hour))
	fmt.Println(pool.Stats().Held, "held")
	reminder.Cancel(errors.New("the order was placed"))

	_, err = reminder.Wait(ctx)
	fmt.Println(err)
	fmt.Println(pool.Close())
	// Output:
	// 1 held
	// the order was placed
	// <nil>
}

func ExampleAfter() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}
	compile := func(name string) func(context.Context) (string, error) {
		return func(context.Context) (string, error) { return name + ".o", nil }
	}

	lexer := bobbin.Submit(ctx, pool, compile("lexer"))
	parser := bobbin.Submit(ctx, pool, compile("parser"))
	link := bobbin.Submit(ctx, pool, func(ctx context.Context) (string, error) {
		a, errA := lexer.Wait(ctx) // both have succeeded, so neither call waits
		b, errB := parser.Wait(ctx)
		return "ld " + a + " " + b, errors.Join(errA, errB)
	}, bobbin.After(lexer, parser))

	fmt.Println(link.Wait(ctx))
	fmt.Println(pool.Close())
	// Output:
	// ld lexer.o parser.o <nil>
	// <nil>
}

// An exampleGauge records the most that was in use at once.
type exampleGauge struct {
	mu        sync.Mutex
	now, peak int64
}

func (g *exampleGauge) use(n int64) error {
	g.add(n)
	time.Sleep(time.Millisecond)
	g.add(-n)
	return nil
}

func (g *exampleGauge) add(n int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}

func ExampleUses() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 8})
	if err != nil {
		log.Fatal(err)
	}
	type file struct {
		host string
		size int64
	}
	files := []file{{"a.example", 600 << 20}, {"a.example", 700 << 20}, {"b.example", 500 << 20}, {"a.example", 1 << 20}}
	var inMemory exampleGauge
	download := func(_ context.Context, f file) error { return inMemory.use(f.size) }

	memory := bobbin.NewResource("memory", 1<<30)
	hosts := bobbin.NewResource("connections", 2)
	err = pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
		for _, f := range files {
			g.Go(func(ctx context.Context) error { return download(ctx, f) },
				bobbin.Uses(memory, f.size), bobbin.Uses(hosts.For(f.host), 1))
		}
		return nil
	})

	fmt.Println("within a GiB:", inMemory.peak <= 1<<30, errors.Join(err, pool.Close()))
	// Output: within a GiB: true <nil>
}

func ExampleRetry() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}
	calls := 0
	fetch := func(context.Context) (string, error) {
		if calls++; calls < 3 {
			return "", errors.New("connection reset")
		}
		return "a page", nil
	}

	page := bobbin.Submit(ctx, pool, fetch,
		bobbin.TaskTimeout(10*time.Second),
		bobbin.Retry(bobbin.Backoff(5, time.Millisecond, time.Minute)))

	fmt.Println(page.Wait(ctx))
	fmt.Println(pool.Close(), pool.Stats().Retried, "retries")
	// Output:
	// a page <nil>
	// <nil> 2 retries
}

// A policy of your own can leave the arithmetic to Backoff.
func ExampleBackoff() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}

	backoff := bobbin.Backoff(bobbin.Unlimited, time.Millisecond, time.Minute)
	policy := func(ctx context.Context, attempt int, err error) (time.Duration, bool) {
		select {
		case <-bobbin.Stopping(ctx):
			return 0, false // or Close would wait for ever
		default:
			wait, again := backoff(ctx, attempt, err)
			return wait, again && !errors.Is(err, os.ErrPermission)
		}
	}

	answers := []error{os.ErrDeadlineExceeded, os.ErrPermission, nil}
	_, err = bobbin.Submit(ctx, pool, func(context.Context) (_ struct{}, err error) {
		err, answers = answers[0], answers[1:]
		return
	}, bobbin.Retry(policy)).Wait(ctx)
	fmt.Println(err)
	fmt.Println(pool.Close())
	// Output:
	// permission denied
	// <nil>
}

// OnDone hears of every submit, also of one whose task never runs.
func ExampleOnDone() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}
	handle := func(context.Context) {}
	ack, nack := func() { fmt.Println("ack") }, func() { fmt.Println("nack") }

	settle := bobbin.OnDone(func(err error) {
		if err == nil {
			ack()
		} else {
			nack() // refused, dropped or panicked
		}
	})

	_ = pool.Go(ctx, handle, settle) // settle hears of a refusal too
	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	_ = pool.Go(ctx, handle, settle)
	// Output:
	// ack
	// nack
}

func ExamplePool_Pause() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{})
	if err != nil {
		log.Fatal(err)
	}
	reload := func() {
		err := pool.Go(ctx, func(context.Context) { fmt.Println("a task that came meanwhile") })
		fmt.Println("reloading:", err)
	}

	pool.Pause()
	if err := pool.Wait(ctx); err == nil { // no task is running now
		reload()
	}
	pool.Resume()

	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// reloading: <nil>
	// a task that came meanwhile
}

// With one worker and no spare, the first task would wait for ever.
func ExampleBlocking() {
	ctx := context.Background()
	reply := make(chan string)

	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 1, Spares: 8})
	if err != nil {
		log.Fatal(err)
	}
	err = pool.Go(ctx, func(ctx context.Context) {
		var text string
		bobbin.Blocking(ctx, func() { text = <-reply }) // another task computes meanwhile
		fmt.Println(text)
	})

	err = errors.Join(err, pool.Go(ctx, func(context.Context) { reply <- "computed meanwhile" }))
	if err := errors.Join(err, pool.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: computed meanwhile
}

// A Kubernetes controller reconciles each object on one worker at a time, merges
// the changes that come meanwhile, and backs off after a failure.
func Example_controller() {
	ctx := context.Background()
	started, proceed := make(chan struct{}), make(chan struct{})
	rounds := 0
	reconcile := func(_ context.Context, name string) error {
		rounds++
		fmt.Println("reconcile", name)
		switch rounds {
		case 1:
			close(started)
			<-proceed
		case 2:
			return errors.New("conflict")
		}
		return nil
	}

	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		Workers:      4,
		QueueSize:    bobbin.Unlimited,  // so that only a key's own line can be full
		KeyQueueSize: 1,                 // one waiting task stands for every change
		WhenFull:     bobbin.DropNewest, // and the others are merged into it
	})
	if err != nil {
		log.Fatal(err)
	}
	retry := bobbin.Retry(bobbin.Backoff(10, 5*time.Millisecond, time.Minute))
	enqueue := func(name string) { // the informer's handlers call this
		bobbin.Submit(ctx, pool, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, reconcile(ctx, name)
		}, bobbin.Key(name), retry)
	}

	enqueue("default/web")
	<-started
	for range 100 {
		enqueue("default/web")
	}
	close(proceed)
	fmt.Println(pool.Close(), pool.Stats().Dropped, "merged")
	// Output:
	// reconcile default/web
	// reconcile default/web
	// reconcile default/web
	// <nil> 99 merged
}

func TestSchedulingPageQuotesTheseExamples(t *testing.T) {
	page, errPage := os.ReadFile("docs/scheduling.md")
	source, errSource := os.ReadFile("example_scheduling_test.go")
	if err := errors.Join(errPage, errSource); err != nil {
		t.Fatal(err)
	}
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	blocks := regexp.MustCompile("(?s)```go(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Error("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(words(source), words(block[1])) {
			t.Errorf("no example has this code:%s", block[1])
		}
	}
}
