package tree

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// A wrapper is a user's context that only passes calls on.
type wrapper struct{ context.Context }

// Random trees of nodes and standard contexts, with one of the latter cancelled.
func TestStandardCancelShowsAtOnceInEveryNodeBelow(t *testing.T) {
	type entry struct {
		ctx   context.Context
		below bool // the context that gets cancelled
	}
	for seed := range uint64(1500) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			timed, stop := context.WithTimeout(bg, 30*time.Minute)
			defer stop()
			owners := []*Node{nil, newOwner(bg, nil), newOwner(timed, nil)}
			shared := make([]Shared, len(owners))
			var cancels []context.CancelFunc
			grow := func(ctx context.Context, kinds int) context.Context {
				cancel := func() {}
				switch o := r.IntN(len(owners)); r.IntN(kinds) {
				case 0:
					ctx = newHooked(ctx, owners[o])
				case 1:
					ctx = newShared(&shared[o], ctx, owners[o])
				case 2:
					ctx = newOwner(ctx, owners[o])
				case 3:
					ctx = newBase(ctx)
				case 4, 5:
					ctx, cancel = context.WithCancel(ctx)
				case 6:
					ctx, cancel = context.WithTimeout(ctx, time.Duration(1+r.IntN(60))*time.Minute)
				case 7:
					ctx = context.WithValue(ctx, valueKey{}, 0)
				default:
					ctx = wrapper{ctx}
				}
				cancels = append(cancels, cancel)
				if r.IntN(3) == 0 {
					ctx.Done()
				}
				return ctx
			}
			const nodeKinds, allKinds = 4, 9

			all := []entry{{ctx: bg}}
			extend := func(n int) {
				for range n {
					parent := all[max(r.IntN(len(all)), r.IntN(2)*(len(all)-1))]
					all = append(all, entry{grow(parent.ctx, allKinds), parent.below})
				}
			}
			extend(r.IntN(4))
			target, cancel := context.WithCancelCause(all[len(all)-1].ctx)
			all = append(all, entry{target, true})
			extend(r.IntN(16))

			cancel(errFirst)
			r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			for _, e := range all {
				ctx := e.ctx
				if backing(ctx) == nil || r.IntN(2) == 0 {
					ctx = grow(ctx, nodeKinds)
				}
				if ended := ctx.Err() != nil; ended != e.below {
					t.Fatalf("seed %d: a node has ended: %t, want %t", seed, ended, e.below)
				} else if ended {
					wantEnded(t, ctx, context.Canceled, errFirst)
				}
			}
			for _, cancel := range cancels {
				cancel()
			}
		})
	}
}

func TestStandardContextsBelowANodeEndInsideTheCancelAbove(t *testing.T) {
	top, cancel := context.WithCancelCause(bg)
	derived, stop := context.WithTimeout(newHooked(newBase(top), newOwner(bg, nil)), time.Hour)
	defer stop()
	before := goroutinesStarted()
	cancel(errFirst)
	wantEnded(t, derived, context.Canceled, errFirst)
	if n := goroutinesStarted() - before; n != 0 {
		t.Errorf("%d goroutines were started", n)
	}
}

func TestOnlyAnArmedNodeHearsOfAForeignEndUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		armed, unarmed := newHooked(ctx, nil), newHooked(ctx, nil)
		armed.Arm()
		cancel()
		synctest.Wait()
		wantCalls(t, armed, 1)
		wantCalls(t, unarmed, 0)
		_ = unarmed.Err()
		synctest.Wait()
		wantCalls(t, unarmed, 1)
	})
}

func TestForeignTellsWhatEndedDoesNot(t *testing.T) {
	if newHooked(bg, nil).Foreign() != nil {
		t.Error("a node with no foreign parent has one to ask")
	}
	top, cancel := context.WithCancel(bg)
	between, stop := context.WithCancel(newOwner(top, nil))
	defer stop()
	near, far := newHooked(top, nil), newHooked(between, nil)
	cancel()
	if near.Foreign().Err() == nil || far.Foreign().Err() == nil {
		t.Error("Foreign missed a cancel")
	}
}

// An asked is a user's context that counts the calls of its Err.
type asked struct {
	context.Context
	calls int
}

func (a *asked) Err() error {
	a.calls++
	return a.Context.Err()
}

// Asking can be linear in the contexts above, and a cancellation has every hook ask.
func TestNodeThatHasEndedDoesNotAskItsForeignParent(t *testing.T) {
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	parent := &asked{Context: ctx}
	n := newHooked(parent, nil)
	n.Cancel(errFirst)
	parent.calls = 0
	if cause := n.Cause(); cause != errFirst || parent.calls != 0 {
		t.Errorf("cause %v after asking %d times; want %v without asking", cause, parent.calls, errFirst)
	}
}

func TestCancelThatRacesAStandardParentAgreesWithItsChildren(t *testing.T) {
	for range 2000 {
		top, cancel := context.WithCancelCause(bg)
		n := newBase(top)
		child, stop := context.WithCancel(n)
		done := make(chan struct{})
		go func() { cancel(errFirst); close(done) }()
		want := errFirst
		if n.Cancel(errSecond) {
			want = errSecond
		}
		wantEnded(t, n, context.Canceled, want)
		wantEnded(t, child, context.Canceled, want)
		<-done
		stop()
	}
}
