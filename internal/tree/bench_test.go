package tree

import (
	"context"
	"testing"
)

var escaped context.Context

func BenchmarkDoneUnderStandardParent(b *testing.B) {
	b.Run("node", func(b *testing.B) {
		for b.Loop() {
			n := new(Node)
			n.Init(b.Context(), nil, nil, nil)
			escaped = n
			n.Done()
			n.Close()
		}
	})
	b.Run("owned", func(b *testing.B) {
		owner := newOwner(b.Context(), nil)
		for b.Loop() {
			n := new(Node)
			n.Init(b.Context(), nil, owner, nil)
			escaped = n
			n.Done()
			n.Close()
		}
	})
	b.Run("context", func(b *testing.B) {
		for b.Loop() {
			ctx, cancel := context.WithCancelCause(b.Context())
			escaped = ctx
			ctx.Done()
			cancel(nil)
		}
	})
}

// The nodes are reused: their memory is part of a future's.
func BenchmarkShared(b *testing.B) {
	for name, outstanding := range map[string]int{"one": 1, "100000": 100_000} {
		b.Run(name, func(b *testing.B) {
			var s Shared
			ctx, owner := b.Context(), newOwner(b.Context(), nil)
			nodes, next := make([]Node, outstanding), 0
			for b.Loop() {
				nodes[next].InitShared(&s, ctx, nil, owner, nil)
				if next++; next == outstanding {
					for i := range nodes {
						nodes[i].Close()
					}
					clear(nodes)
					next = 0
				}
			}
		})
	}
	b.Run("new parent", func(b *testing.B) {
		var s Shared
		owner := newOwner(b.Context(), nil)
		for b.Loop() {
			ctx, cancel := context.WithCancel(context.Background())
			n := new(Node)
			n.InitShared(&s, ctx, nil, owner, nil)
			n.Close()
			cancel()
		}
	})
}
