package bobbin_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

// A shareAdder submits a task that notes its name and keeps a resource of size 1 for a second.
type shareAdder = func(name string, opts ...bobbin.TaskOption)

// eachShareAdder runs test on a pool of one worker, once for its queue and once for a group.
func eachShareAdder(t *testing.T, want string, test func(t *testing.T, p *bobbin.Pool, add shareAdder)) {
	for _, into := range []string{"queue", "group"} {
		bubble(t, into, func(t *testing.T) {
			var j journal
			p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				test(t, p, func(name string, opts ...bobbin.TaskOption) {
					task := func(context.Context) error { j.add(name); time.Sleep(time.Second); return nil }
					if opts = append(opts, share); into == "group" {
						g.Go(task, opts...)
					} else {
						mustGo(t, p, detached(task), opts...)
					}
				})
				return nil
			}), nil)
			wantErr(t, p.Close(), nil)
			j.want(t, want)
		})
	}
}

func TestTasksAcceptedWhileAShareWasFreeStayAheadOfLaterOnes(t *testing.T) {
	for _, priority := range []bobbin.TaskOption{bobbin.Priority(0), bobbin.Priority(3)} {
		eachShareAdder(t, "a b c d e f", func(t *testing.T, p *bobbin.Pool, add shareAdder) {
			release := occupy(t, p, 1)
			for _, name := range []string{"a", "b", "c", "d"} {
				add(name, priority)
			}
			release()
			synctest.Wait()
			add("e", priority)
			add("f", priority)
		})
	}
}

func TestTasksAcceptedWhileAShareWasFreeKeepTheirOrderInEachPriority(t *testing.T) {
	eachShareAdder(t, "A B C D a b c", func(t *testing.T, p *bobbin.Pool, add shareAdder) {
		release, urgent := occupy(t, p, 1), bobbin.Priority(1)
		add("a")
		add("A", urgent)
		add("b")
		add("B", urgent)
		add("C", urgent)
		release()
		synctest.Wait()
		add("c")
		add("D", urgent)
	})
}

func TestTasksAcceptedDuringAWaitForRateKeepTheirOrderAtAResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		gate, share := newRateGate(0), bobbin.Uses(bobbin.NewResource("host", 1), 1)
		p := newPool(t, bg, bobbin.Config{Workers: 8, Rate: gate})
		for i := range 6 {
			if i == 3 {
				gate.allow(1)
			}
			mustGo(t, p, func(context.Context) { j.add(i); time.Sleep(time.Second) }, share)
		}
		gate.allow(10)
		wantErr(t, p.Close(), nil)
		j.want(t, "0 1 2 3 4 5")
	})
}

func TestSkippedTaskLeavesTheOrderAtAResourceAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, other, share := poolOf(t, 1), poolOf(t, 1), bobbin.Uses(bobbin.NewResource("disk", 1), 1)
		release := occupy(t, p, 1)
		mustGo(t, p, j.task("a"), share)
		skipped := submit(bg, p, mustNotRun(t), share)
		mustGo(t, p, detached(sleepFor(time.Second))) // the worker reaches b only after this
		mustGo(t, p, j.task("b"), share)
		launch(other, sleepFor(time.Minute), share)
		mustGo(t, p, j.task("c"), share)
		release()
		synctest.Wait()
		skipped.Cancel(errBoom)
		wantErr(t, p.Close(), nil)
		j.want(t, "a b c")
	})
}

func TestTaskThatALimitSentOutOfOneLineDoesNotPassAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p, host, memory := poolOf(t, 8), bobbin.NewResource("host", 1), bobbin.NewResource("memory", 2)
		launch(p, sleepFor(time.Second), bobbin.Uses(host, 1))
		launch(p, sleepFor(time.Minute), bobbin.Uses(memory, 1))
		mustGo(t, p, j.task("large"), bobbin.Uses(memory, 2))
		wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
			g.Go(sleepFor(2 * time.Second)) // it has the only place when the host comes free
			g.Go(j.step("small"), bobbin.Uses(host, 1), bobbin.Uses(memory, 1))
			return nil
		}, bobbin.Limit(1)), nil)
		j.want(t, "large small")
	})
}
