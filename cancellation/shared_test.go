package cancellation_test

import (
	"context"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/cancellation"
)

func TestSharedChildHasEndedWhenEitherCancelReturns(t *testing.T) {
	for i := 0; i < 2000 && !t.Failed(); i++ {
		a, b := cancellation.New(t.Context()), cancellation.New(t.Context())
		standard, cancel := context.WithCancel(cancellation.New(cancellation.New(a, b)))
		var wg sync.WaitGroup
		for _, parent := range []*cancellation.Token{a, b} {
			wg.Go(func() {
				if parent.Cancel(nil) && standard.Err() == nil {
					t.Error("Cancel returned before a standard context below it had ended")
				}
			})
		}
		wg.Wait()
		cancel()
	}
}

func TestSharedChildIsDoneWhenEitherParentsCancelReturns(t *testing.T) {
	first, second := cancellation.New(context.Background()), cancellation.New(context.Background())
	for range 20000 {
		cancellation.New(first).Done() // older children, which the cancellation reaches first
	}
	shared := cancellation.New(first, second)
	standard, cancel := context.WithCancel(shared)
	defer cancel()
	firstDone, returned := first.Done(), make(chan struct{})
	go func() { defer close(returned); first.Cancel(nil) }()
	<-firstDone
	second.Cancel(nil)
	if standard.Err() == nil {
		t.Error("a standard context below the token is live after Cancel has returned")
	}
	<-returned
}
