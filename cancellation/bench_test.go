package cancellation_test

import (
	"context"
	"testing"

	"github.com/bobbin/bobbin/cancellation"
)

func BenchmarkToken(b *testing.B) {
	for name, parent := range map[string]context.Context{"token": newRoot(), "standard": b.Context()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				token := cancellation.New(parent)
				sink = token
				token.Cancel(errFirst)
			}
		})
		b.Run(name+" with Done", func(b *testing.B) {
			for b.Loop() {
				token := cancellation.New(parent)
				sink = token
				token.Done()
				token.Cancel(errFirst)
			}
		})
	}
}
