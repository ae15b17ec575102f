package main

import (
	"context"
	"errors"
	"sync"

	"github.com/bobbin/bobbin/cancellation"
)

func init() {
	standard := func(run func(*trial)) []contender { return []contender{{name: "context", run: run}} }
	addTable(table{order: 30, title: "Cancellation", rows: []row{
		{
			name: "token made and cancelled under a token", size: 300_000, target: faster(2.5),
			bobbin: tokens(tokenParent, false), peers: standard(contexts(false)),
		},
		{
			name: "token made and cancelled, Done called", size: 200_000, target: within(2),
			bobbin: tokens(tokenParent, true), peers: standard(contexts(true)),
		},
		{
			name: "token made and cancelled under a standard parent", size: 200_000, target: within(2),
			bobbin: tokens(standardParent, false), peers: standard(contexts(false)),
		},
		{
			name: "token made and cancelled under a standard parent, Done called", size: 100_000, target: faster(0.7),
			bobbin: tokens(standardParent, true), peers: standard(contexts(true)),
		},
		{
			name: "token made and cancelled under a standard parent, Done called, 1 to a parent", size: 50_000, target: faster(0.7),
			bobbin: families(1, tokenChild), peers: standard(families(1, context.WithCancelCause)),
		},
		{
			name: "token made and cancelled under a standard parent, Done called, 100 to a parent", size: 50_000, target: faster(0.7),
			bobbin: families(100, tokenChild), peers: standard(families(100, context.WithCancelCause)),
		},
		{
			name: "Register and Deregister", size: 300_000, target: faster(2.5),
			bobbin: registerAndDeregister, peers: standard(afterFuncAndStop),
		},
		{
			name: "cancelling 10,000 callbacks", size: 10_000, target: faster(10),
			bobbin: fireCallbacks, peers: standard(fireAfterFuncs),
		},
	}})
}

var errOver = errors.New("over")

// escaped is assigned each context made, as handing it to a callee would, so
// that none is kept on the stack.
var escaped context.Context

func tokenParent() (context.Context, func()) {
	parent := cancellation.New(context.Background())
	return parent, func() { parent.Cancel(nil) }
}

func standardParent() (context.Context, func()) {
	return context.WithCancel(context.Background())
}

func tokens(newParent func() (context.Context, func()), callDone bool) func(*trial) {
	return func(t *trial) {
		parent, cancelParent := newParent()
		defer cancelParent()
		t.measure(func() {
			for range t.n {
				token := cancellation.New(parent)
				escaped = token
				if callDone {
					escaped.Done()
				}
				token.Cancel(errOver)
				t.tick()
			}
		})
	}
}

func contexts(callDone bool) func(*trial) {
	return func(t *trial) {
		parent, cancelParent := standardParent()
		defer cancelParent()
		t.measure(func() {
			for range t.n {
				ctx, cancel := context.WithCancelCause(parent)
				escaped = ctx
				if callDone {
					escaped.Done()
				}
				cancel(errOver)
				t.tick()
			}
		})
	}
}

func tokenChild(parent context.Context) (context.Context, context.CancelCauseFunc) {
	token := cancellation.New(parent)
	return token, func(cause error) { token.Cancel(cause) }
}

// families gives each new standard parent that many children at once, as a
// request would, and then cancels them one by one.
func families(children int, newChild func(context.Context) (context.Context, context.CancelCauseFunc)) func(*trial) {
	return func(t *trial) {
		cancels := make([]context.CancelCauseFunc, children)
		t.measure(func() {
			for range t.n / children {
				parent, cancelParent := standardParent()
				for i := range cancels {
					escaped, cancels[i] = newChild(parent)
					escaped.Done()
				}
				for _, cancel := range cancels {
					cancel(errOver)
					t.tick()
				}
				cancelParent()
			}
		})
	}
}

func registerAndDeregister(t *trial) {
	ctx, cancel := tokenParent()
	defer cancel()
	t.measure(func() {
		for range t.n {
			if must(cancellation.Register(ctx, func(error) {})).Deregister() {
				t.tick()
			}
		}
	})
}

func afterFuncAndStop(t *trial) {
	ctx, cancel := standardParent()
	defer cancel()
	t.measure(func() {
		for range t.n {
			if stop := context.AfterFunc(ctx, func() {}); stop() {
				t.tick()
			}
		}
	})
}

// fireCallbacks needs no WaitGroup, as Cancel returns after the callbacks.
func fireCallbacks(t *trial) {
	ctx, cancel := tokenParent()
	for range t.n {
		must(cancellation.Register(ctx, func(error) { t.tick() }))
	}
	t.measure(cancel)
}

func fireAfterFuncs(t *trial) {
	ctx, cancel := standardParent()
	var wg sync.WaitGroup
	wg.Add(t.n)
	for range t.n {
		context.AfterFunc(ctx, func() { t.tick(); wg.Done() })
	}
	t.measure(func() {
		cancel()
		wg.Wait()
	})
}
