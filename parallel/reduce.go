package parallel

import (
	"context"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/chunk"
	"github.com/bobbin/bobbin/internal/funcname"
	"github.com/bobbin/bobbin/internal/groupctx"
)

// Reduce transforms each element of in and combines the results, in input
// order, starting from identity. For an empty input it returns identity. With
// an error it returns the zero value.
//
// The operation must be associative, but need not be commutative. The brackets
// depend on len(in) alone, so the result has the same bits at any number of
// workers, even for floats. It may differ from that of a plain loop by rounding.
//
// Every value, identity included, is passed to combine once. So combine may
// modify and return one of its arguments, as append does, provided that the
// results of transform share no memory.
//
// It takes options, and waits for the pool's Rate, as [Chunks] does.
func Reduce[T, R any](ctx context.Context, p *bobbin.Pool, in []T, transform func(T) R, identity R, combine func(R, R) R, opts ...bobbin.GroupOption) (R, error) {
	refuseNil(transform == nil || combine == nil)
	var zero R
	pl := newPlan(p, funcname.Of(transform), opts)
	if err := pl.asWhole("Reduce"); err != nil {
		return zero, err
	}
	if len(in) == 0 {
		return identity, nil
	}
	cut := chunk.Cut{Hi: len(in), Count: min(len(in), chunkCount)}
	tree := make(reduction[R], cut.Count)
	l := new(loop)
	err := l.each(ctx, pl, cut.Count, func(ctx context.Context, i int) error {
		lo, hi := cut.Bounds(i)
		sum, from := tree[i].value, lo+tree[i].done
		if from == lo {
			if sum, from = transform(in[lo]), lo+1; i == 0 {
				sum = combine(identity, sum)
			}
		}
		node, rings := groupctx.Of(ctx).Node(), l.alarm.rings.Load()
		if l.takeTurns && from < hi {
			l.setAlarm()
		}
		for j, x := range in[from:hi] {
			if err := node.Err(); err != nil {
				return err
			}
			if sum = combine(sum, transform(x)); l.alarm.rings.Load() != rings {
				tree[i].value, tree[i].done = sum, from+j+1-lo
				return errGaveWay
			}
		}
		tree.add(i, sum, combine)
		return nil
	})
	if err != nil {
		return zero, err
	}
	return tree[0].value, nil
}

// A reduction combines the results of chunks in a fixed binary tree. A subtree
// keeps its value in the element of its first chunk.
type reduction[R any] []struct {
	value R   // owned by whoever finished the subtree that starts here
	done  int // elements of this chunk that were in value when it last gave way
	// halfDone is set by the first to finish of the two subtrees that meet just
	// before this chunk. The second combines them.
	halfDone atomic.Bool
}

// add records the result of chunk i, and combines the subtrees that it completes.
func (t reduction[R]) add(i int, value R, combine func(R, R) R) {
	t[i].value = value
	for width := 1; width < len(t); width *= 2 {
		left, right := i&^width, i|width
		if right >= len(t) {
			continue
		}
		if !t[right].halfDone.Swap(true) {
			return
		}
		var zero R
		t[left].value, t[right].value = combine(t[left].value, t[right].value), zero
		i = left
	}
}
