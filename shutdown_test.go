package bobbin_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestEveryCallerOfShutdownWaitsForTasksHooksAndCleanups(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		after := func(d time.Duration, event string) { time.Sleep(d); j.add(event) }
		p := open(bg, bobbin.Config{
			Workers:    1,
			OnPanic:    func(context.Context, *bobbin.PanicError) { after(time.Second, "OnPanic") },
			WorkerInit: onWorkerExit(func() error { after(time.Second, "cleanup"); return errOther }),
		})
		mustGo(t, p.Pool, func(context.Context) { after(time.Second, "task"); panic(errBoom) })
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				wantErr(t, p.owner.Shutdown(bg), errOther)
				j.want(t, "task OnPanic cleanup")
				wantEqual(t, "Done", isClosed(p.owner.Done()) && isClosed(p.Done()), true)
			})
		}
		callers.Wait()
	})
}

func TestShutdownWaitsForAFutureThatIsBeingSkipped(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		var j journal
		traced := bobbin.WithTrace(bg, &bobbin.Trace{TaskEnd: func(_ context.Context, task bobbin.TaskInfo) {
			if task.Outcome == bobbin.OutcomeSkipped {
				time.Sleep(time.Second)
				j.add("hook")
			}
		}})
		p := open(traced, bobbin.Config{Workers: 1})
		release := occupy(t, p.Pool, 1)
		f := submit(bg, p.Pool, mustNotRun(t))
		go f.Cancel(errBoom)
		synctest.Wait()
		release()
		wantErr(t, p.owner.Close(), nil)
		j.want(t, "hook")
		wantEqual(t, "settled at the join", isClosed(f.Done()), true)
		wantErr(t, await(f), errBoom)
	})
}

func TestShutdownWaitsForOnDropOnAnotherGoroutine(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		for _, abort := range []bool{false, true} {
			var j journal
			p := open(bg, bobbin.Config{Workers: 1, QueueSize: 1, WhenFull: bobbin.DropNewest,
				OnDrop: func(context.Context, bobbin.Dropped) { time.Sleep(time.Hour); j.add("OnDrop") }})
			release := occupy(t, p.Pool, 1)
			mustGo(t, p.Pool, nop)
			if abort {
				go p.owner.Abort(errAbort)
			} else {
				go mustGo(t, p.Pool, nop)
			}
			synctest.Wait()
			release()
			wantEqual(t, "Close reports lost work", p.owner.Close() != nil, abort)
			j.want(t, "OnDrop")
		}
	})
}
