package cancellation_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/cancellation"
)

func TestSubtreeIsMarkedBeforeAnyCallbackRuns(t *testing.T) {
	var j journal
	root := newRoot()
	child := cancellation.New(root)
	leaf := cancellation.New(context.WithValue(child, key("a"), 1))
	youngest := cancellation.New(root)
	standard, cancel := context.WithCancel(leaf)
	defer cancel()
	register(t, root, func(cause error) {
		for _, ctx := range []context.Context{root, child, leaf, youngest, standard} {
			wantEnded(t, ctx, context.Canceled, errFirst)
		}
		j.note("root")(cause)
	})
	root.Cancel(errFirst)
	j.want(t, "root")
}

func TestCallbacksRunOwnFirstThenChildrenOldestFirst(t *testing.T) {
	var j journal
	root := newRoot()
	older := cancellation.New(root)
	younger := cancellation.New(context.WithValue(root, key("a"), 1))
	adopted := cancellation.New(newRoot(), root)
	grandchild := cancellation.New(older)
	register(t, adopted, j.note("adopted"))
	register(t, younger, j.note("younger"))
	register(t, grandchild, j.note("grandchild"))
	register(t, older, j.note("older 1"))
	register(t, root, j.note("root 1"))
	removed := register(t, root, j.note("removed"))
	register(t, context.WithValue(root, key("a"), 1), j.note("root 2"))
	register(t, older, j.note("older 2"))
	removed.Deregister()
	register(t, root, j.note("root 3"))

	root.Cancel(errFirst)

	j.want(t, "root 1", "root 2", "root 3", "older 1", "older 2", "grandchild", "younger", "adopted")
}

func TestTokenReachedTwiceRunsItsCallbacksOnce(t *testing.T) {
	var j journal
	root := newRoot()
	left, right := cancellation.New(root), cancellation.New(root)
	diamond := cancellation.New(right, left, root, root)
	register(t, diamond, j.note("diamond"))
	root.Cancel(errFirst)
	j.want(t, "diamond")
	for _, token := range []*cancellation.Token{root, left, right, diamond} {
		wantState(t, token, cancellation.Canceled)
	}
}

func TestOtherCancelsReturnAtOnceWhileCallbacksRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		root := newRoot()
		child := cancellation.New(root)
		register(t, child, j.note("child"))
		_, release := holdCallback(t, root)
		first := spawn(func() { root.Cancel(errFirst) })
		synctest.Wait()

		if root.Cancel(errSecond) || child.Cancel(errSecond) {
			t.Error("a later Cancel returned true")
		}
		j.want(t)
		wantState(t, root, cancellation.Canceling)
		wantState(t, child, cancellation.Canceling)
		if isClosed(first) {
			t.Error("Cancel returned before its callback")
		}

		release()
		<-first
		j.want(t, "child")
		wantState(t, root, cancellation.Canceled)
	})
}

func TestParentIsCancelingUntilAChildEndedByAnotherCallFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		root := newRoot()
		middle, second := cancellation.New(root), newRoot()
		child := cancellation.New(middle, second)
		_, release := holdCallback(t, child)
		register(t, child, j.note("child"))
		go child.Cancel(errFirst)
		synctest.Wait()

		root.Cancel(errSecond)
		second.Cancel(errSecond)
		j.want(t) // The child's callbacks belong to the call that ended it.
		parents := []*cancellation.Token{root, middle, second}
		for _, token := range parents {
			wantState(t, token, cancellation.Canceling)
		}

		release()
		for _, token := range parents {
			if err := token.Wait(t.Context()); err != nil {
				t.Error(err)
			}
			j.want(t, "child")
			wantState(t, token, cancellation.Canceled)
		}
	})
}

func TestFinishedChildIsCanceledBeforeItsSiblingsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := newRoot()
		older, younger := cancellation.New(root), cancellation.New(root)
		register(t, older, func(error) {})
		_, release := holdCallback(t, younger)
		go root.Cancel(errFirst)
		synctest.Wait()
		wantState(t, older, cancellation.Canceled)
		wantState(t, younger, cancellation.Canceling)
		wantState(t, root, cancellation.Canceling)
		release()
	})
}

func TestCallbackMayCancelRegisterAndDeregister(t *testing.T) {
	var j journal
	root, other := newRoot(), newRoot()
	token := cancellation.New(root)
	child := cancellation.New(token)
	var later, ofChild *cancellation.Callback
	register(t, root, j.note("root"))
	register(t, token, func(error) {
		if token.Cancel(errSecond) || child.Cancel(errSecond) {
			t.Error("Cancel of an ended token returned true")
		}
		if _, err := cancellation.Register(token, j.note("too late")); err != errFirst {
			t.Errorf("Register on the ended token = %v", err)
		}
		wantEnded(t, cancellation.New(token), context.Canceled, errFirst)
		if !later.Deregister() || !ofChild.TryDeregister() {
			t.Error("could not remove a callback that had not started")
		}
		register(t, other, j.note("other"))
		if !other.Cancel(errSecond) || !root.Cancel(errThird) {
			t.Error("Cancel of a live token returned false")
		}
	})
	later = register(t, token, j.note("later"))
	ofChild = register(t, child, j.note("child"))
	register(t, token, j.note("last"))

	token.Cancel(errFirst)

	j.want(t, "other", "root", "last")
	wantState(t, token, cancellation.Canceled)
	wantState(t, root, cancellation.Canceled)
}

func TestBrokenCallbackDoesNotStopTheRest(t *testing.T) {
	explode := func(error) { panic(errThird) }
	exit := func(error) { runtime.Goexit() }
	for _, tc := range []struct {
		name          string
		first, second func(error)
		wantPanic     any
	}{
		{"panic", explode, func(error) {}, errThird},
		{"panic in a child", func(error) {}, explode, errThird},
		{"two panics", explode, explode, errThird},
		{"Goexit", exit, func(error) {}, nil},
		{"two Goexits", exit, exit, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var j journal
				root := newRoot()
				older, younger := cancellation.New(root), cancellation.New(root)
				broken := register(t, root, tc.first)
				register(t, root, j.note("root"))
				register(t, older, tc.second)
				register(t, older, j.note("older"))
				register(t, younger, j.note("younger"))

				<-spawn(func() {
					defer func() {
						if got := recover(); got != tc.wantPanic {
							t.Errorf("Cancel's caller recovered %v, want %v", got, tc.wantPanic)
						}
						j.want(t, "root", "older", "younger")
						for _, token := range []*cancellation.Token{root, older, younger} {
							wantState(t, token, cancellation.Canceled)
						}
					}()
					root.Cancel(errFirst)
					t.Error("Cancel returned")
				})
				if broken.Deregister() {
					t.Error("Deregister of a callback that ran returned true")
				}
			})
		})
	}
}
