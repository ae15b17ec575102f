package graph

// How the untyped side of a graph reaches keys and rules.

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"
)

// An entry is a node with its key.
type entry[K comparable, V any] struct {
	node // must come first
	key  K
}

// keyOf returns the key of one of q's nodes. A pointer back to the entry would add
// a sixth to the size of a small one.
func (q *Query[K, V]) keyOf(n *node) *K { return &(*entry[K, V])(unsafe.Pointer(n)).key }

func (q *Query[K, V]) name(n *node) string {
	rule := q.rule.Name
	switch key := any(q.keyOf(n)).(type) { // fmt would add a tenth to the cost of a small key
	case *string:
		return rule + "(" + *key + ")"
	case *int:
		name := append(append(make([]byte, 0, 64), rule...), '(')
		return string(append(strconv.AppendInt(name, int64(*key), 10), ')'))
	}
	key := any(*q.keyOf(n))
	switch key.(type) {
	case fmt.Stringer, fmt.Formatter, error:
	default:
		// %v would read all that it points to, which another computation may be changing.
		if reflect.ValueOf(key).Kind() == reflect.Pointer {
			return fmt.Sprintf("%s(%p)", rule, key)
		}
	}
	return fmt.Sprintf("%s(%v)", rule, key)
}

func (q *Query[K, V]) compute(ctx context.Context, n *node) (any, error) {
	return q.rule.Compute(ctx, *q.keyOf(n))
}

func (q *Query[K, V]) equal(old, new any) bool {
	a, _ := old.(V) // fails only for a nil interface, which is then the zero V
	b, _ := new.(V)
	return q.rule.Equal != nil && q.rule.Equal(a, b)
}

func (q *Query[K, V]) renew(n *node) *node { return q.node(*q.keyOf(n)) }
