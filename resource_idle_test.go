package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// saturate keeps r in use, a share at a time and with more in line, until the test ends.
func saturate(t *testing.T, r *bobbin.Resource, each time.Duration) {
	p := poolOf(t, 4)
	for range 4 {
		go func() {
			for await(submit(t.Context(), p, sleepFor(each), bobbin.Uses(r, 1))) == nil {
			}
		}()
	}
	pass(each / 3)
}

// The readers have db, and cannot end until the writers have had disk.
func TestTaskThatUsesBothEndsOfAPipelineDoesNotStopIt(t *testing.T) {
	const readers, writesEach, writeTime = 100, 20, 70 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		began, disk, db := time.Now(), bobbin.NewResource("disk", 1), bobbin.NewResource("db", 1)
		read, write := poolOf(t, 2), newPool(t, t.Context(), bobbin.Config{Workers: 2, QueueSize: 4})
		for range readers {
			launch(read, func(ctx context.Context) (err error) {
				for i := 0; i < writesEach && err == nil; i++ {
					err = write.Go(ctx, detached(sleepFor(writeTime)), bobbin.Uses(disk, 1))
				}
				return err
			}, bobbin.Uses(db, 1))
		}
		pass(time.Second)
		both := launch(poolOf(t, 1), succeed, bobbin.Uses(disk, 1), bobbin.Uses(db, 1))
		wantErr(t, awaitWith(within(t, bg, 30*time.Second), both), nil)
		wantErr(t, errors.Join(read.Wait(within(t, bg, time.Hour)), write.Wait(within(t, bg, time.Hour))), nil)
		wantBetween(t, "time lost", time.Since(began)-readers*writesEach*writeTime, 0, 3*time.Second)
	})
}

// The worker that the share is kept for sends to tasks that need it, which no pool can see.
func TestShareThatIsKeptForAWorkerDoesNotStopTheTasksThatItWaitsFor(t *testing.T) {
	const items = 300
	synctest.Test(t, func(t *testing.T) {
		began, uses, ch := time.Now(), bobbin.Uses(bobbin.NewResource("r", 1), 1), make(chan int)
		senders, receivers := poolOf(t, 1), poolOf(t, 1)
		for i := range items {
			mustGo(t, receivers, func(context.Context) { <-ch; time.Sleep(time.Second) }, uses)
			mustGo(t, senders, func(context.Context) { ch <- i })
		}
		pass(time.Second / 2)
		launch(senders, succeed, uses)
		wantErr(t, receivers.Wait(within(t, bg, 24*time.Hour)), nil)
		wantBetween(t, "time", time.Since(began), items*time.Second, 3*items*time.Second)
	})
}

func TestWorkerInitMayWaitForATaskThatNeedsTheShareOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, r, first := poolOf(t, 2), bobbin.NewResource("r", 1), true
		cold := newPool(t, bg, bobbin.Config{Workers: 1, IdleTimeout: time.Second, WorkerInit: func(context.Context) (any, func() error, error) {
			if first {
				first = false
				return nil, nil, nil
			}
			done := make(chan struct{})
			mustGo(t, other, func(context.Context) { close(done) }, bobbin.Uses(r, 1))
			<-done
			return nil, nil, nil
		}})
		pass(time.Minute)
		release := take(t, other, r)
		f := launch(cold, succeed, bobbin.Uses(r, 1))
		release()
		wantErr(t, awaitWith(within(t, bg, 3*time.Second), f), nil)
	})
}

// feed keeps four tasks of g unfinished until ran is closed.
func feed(g *bobbin.Group, each time.Duration, ran, giveUp <-chan struct{}) error {
	unfinished := make(chan struct{}, 4)
	for {
		select {
		case <-ran:
			return nil
		case <-giveUp:
			return errors.New("it starved")
		case unfinished <- struct{}{}:
			g.Go(func(context.Context) error { time.Sleep(each); <-unfinished; return nil })
		}
	}
}

func TestUnluckyTaskStartsHoweverLongTheOthersTake(t *testing.T) {
	for _, each := range []time.Duration{time.Millisecond, time.Second, 10 * time.Minute} {
		for _, lacks := range []string{"a worker", "a place", "a place with no pool", "a place and a share", "a share"} {
			bubble(t, fmt.Sprint(lacks, ", tasks of ", each), func(t *testing.T) {
				a, b := bobbin.NewResource("a", 2), bobbin.NewResource("b", 1)
				saturate(t, a, each*701/1000)
				saturate(t, b, each*907/1000)
				open, limit, uses := poolOf(t, 8).Group, 2, []bobbin.TaskOption{bobbin.Uses(a, 2)}
				switch lacks {
				case "a worker":
					open, limit = poolOf(t, 2).Group, bobbin.Unlimited
				case "a place with no pool":
					open = bobbin.RunGroup
				case "a place and a share":
					uses = append(uses, bobbin.Uses(b, 1))
				case "a share":
					limit, uses = bobbin.Unlimited, append(uses, bobbin.Uses(b, 1))
				}
				wantErr(t, open(bg, func(_ context.Context, g *bobbin.Group) error {
					ran := make(chan struct{})
					g.Go(func(context.Context) error { close(ran); return nil }, uses...)
					return feed(g, each, ran, within(t, bg, 200*each).Done())
				}, bobbin.Limit(limit)), nil)
			})
		}
	}
}

func TestNoShareLiesIdleForALimitedGroupWhoseTasksStartInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uses, wantElapsed := bobbin.Uses(bobbin.NewResource("r", 2), 1), stopwatch(t)
		p := poolOf(t, 8)
		others := spawn(func() error { return p.Group(bg, repeating(350, sleepFor(time.Second)), uses) })
		wantErr(t, poolOf(t, 8).Group(bg, repeating(50, sleepFor(time.Second)), uses, bobbin.Limit(1)), nil)
		wantErr(t, <-others, nil)
		wantElapsed(200 * time.Second)
	})
}
