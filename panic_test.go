package bobbin_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func explode(context.Context) error { panic(errBoom) }

func exitGoroutine(context.Context) error {
	runtime.Goexit()
	return nil
}

func TestOnPanicGetsContextNameAndStackAndTheWorkerLivesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		p := newPool(t, bg, bobbin.Config{Workers: 1, QueueSize: bobbin.NoQueue, OnPanic: func(ctx context.Context, err *bobbin.PanicError) {
			wantErr(t, err, errBoom)
			wantText(t, string(err.Stack), "explode")
			j.add(fmt.Sprint(ctx.Value(ctxKey{}), ":", err.Task))
		}})
		start, ctx := time.Now(), context.WithValue(bg, ctxKey{}, "request")
		wantErr(t, p.Go(ctx, detached(explode), bobbin.Name("go")), nil)
		wantPanicError(t, await(submit(ctx, p, explode, bobbin.Name("future"))), errBoom)
		inTask(t, p, func(ctx context.Context) {
			w, _ := bobbin.WorkerOf(ctx)
			j.add(w.Name)
		})
		j.want(t, "request:go request:future pool-1")
		wantEqual(t, "delay", time.Since(start), 0)
		wantErr(t, p.Close(), nil)
	})
}

func TestUnhandledPanicEndsTheProgram(t *testing.T) {
	wantExplosion(t, func() {
		p := poolOf(t, 1)
		mustGo(t, p, detached(explode))
		_ = p.Close()
	})
}

func TestPanicInWorkerStartEndsTheProgramWithNoWorkerEnd(t *testing.T) {
	wantExplosion(t, func() {
		p := newPool(t, bobbin.WithTrace(bg, &bobbin.Trace{
			WorkerStart: func(*bobbin.WorkerInfo) { _ = explode(bg) },
			WorkerEnd:   func(*bobbin.WorkerInfo) { os.Exit(0) },
		}), bobbin.Config{Workers: 1})
		mustGo(t, p, nop)
		_ = p.Close()
	})
}

// wantExplosion runs program in a child process, which the panic of explode must end.
func wantExplosion(t *testing.T, program func()) {
	const child = "BOBBIN_TEST_CRASH"
	if os.Getenv(child) != "" {
		program()
		time.Sleep(10 * time.Second) // The crash comes first.
		return
	}
	if testing.Short() || runtime.GOARCH == "wasm" {
		t.Skip("needs a child process")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	wantText(t, fmt.Sprint(err, string(out)), "exit status 2", "panic: ", "boom", "explode")
}

func TestPanicOfAFutureIsLoggedUnderItsFunctionsName(t *testing.T) {
	var log journal
	p := newPool(t, bg, bobbin.Config{Logger: log.logger()})
	f := bobbin.Submit(bg, p, panicWithText)
	wantErr(t, p.Close(), nil)
	wantText(t, log.String(), "just text", "panicWithText")
	wantText(t, wantPanicError(t, await(f), "just text"), "panicWithText")
	wantErr(t, errors.Unwrap(await(f)), nil)
}

func panicWithText(context.Context) (int, error) { panic("just text") }

func TestGroupJoinsThenPanicsInItsCallerWithoutWrappingTwice(t *testing.T) {
	eachGroupKind(t, func(t *testing.T, group groupFunc) {
		for _, opts := range [][]bobbin.GroupOption{nil, {bobbin.KeepGoing()}} {
			var j journal
			got := recovered(func() {
				_ = group(bg, running(slowToCancel(&j), func(ctx context.Context) error {
					time.Sleep(time.Second)
					return group(ctx, running(explode))
				}), opts...)
			})
			wantText(t, wantPanicError(t, got, errBoom), "explode")
			j.want(t, "joined")
		}
	})
}

func TestPanicThatAGroupCannotRaiseGoesToOnPanic(t *testing.T) {
	late := func(ctx context.Context) error { <-ctx.Done(); panic(errOther) }
	for name, first := range map[string]func(*bobbin.Group){
		"after another task's": func(g *bobbin.Group) { g.Go(explode) },
		"after the body's":     func(*bobbin.Group) { panic(errBoom) },
	} {
		bubble(t, name, func(t *testing.T) {
			var j journal
			p := newPool(t, bg, bobbin.Config{Workers: 2, OnPanic: func(_ context.Context, err *bobbin.PanicError) { j.add(err.Value) }})
			raised, _ := recovered(func() {
				_ = p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
					g.Go(late)
					synctest.Wait()
					first(g)
					return nil
				})
			}).(error)
			wantErr(t, raised, errBoom)
			j.want(t, "other")
		})
	}
}

func TestPanicThroughAGroupReachesAFutureUnwrapped(t *testing.T) {
	p := poolOf(t, 1)
	err := await(submit(bg, p, func(ctx context.Context) error { return p.Group(ctx, running(explode)) }))
	wantPanicError(t, err, errBoom)
}

func TestHelpedFuturesPanicStaysInTheFuture(t *testing.T) {
	p := poolOf(t, 1)
	inTask(t, p, func(ctx context.Context) { wantPanicError(t, await(submit(ctx, p, explode)), errBoom) })
}

func TestGoexitEndsTheTaskAndCostsNoCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		p := newPool(t, bg, bobbin.Config{Workers: 2, Logger: log.logger()})
		for range 3 {
			mustGo(t, p, detached(exitGoroutine))
			wantErr(t, await(submit(bg, p, exitGoroutine)), bobbin.ErrGoexit)
			wantErr(t, p.Group(bg, running(exitGoroutine)), bobbin.ErrGoexit)
		}
		wantErr(t, bobbin.RunGroup(bg, running(exitGoroutine, succeed), bobbin.Limit(1), bobbin.KeepGoing()), bobbin.ErrGoexit)
		occupy(t, p, 2)()
		wantErr(t, p.Close(), nil)
		wantEqual(t, "Panicked", p.Stats().Panicked, 9)
		wantText(t, log.String(), "Goexit")
	})
}

func TestGoexitEndsEveryTaskOnTheGoroutineAfterJoiningTheirGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(t, 2)
		var j journal
		var inner *bobbin.Future[int]
		outer := submit(bg, p, func(ctx context.Context) error {
			return p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				g.Go(slowToCancel(&j))
				time.Sleep(time.Second) // The other worker takes it, so this one must help.
				inner = submit(bg, p, exitGoroutine)
				_ = await(inner)
				t.Error("the waiter outlived its goroutine")
				return nil
			})
		})
		wantErr(t, await(outer), bobbin.ErrGoexit)
		j.want(t, "joined")
		wantErr(t, await(inner), bobbin.ErrGoexit)
		occupy(t, p, 2)
	})
}
