package graph

import (
	"context"

	"github.com/bobbin/bobbin/internal/funcname"
)

// A Rule says how to compute the value of a key.
type Rule[K comparable, V any] struct {
	// Name names the rule's tasks, as Name(key), in profiles, cycle errors and
	// [Graph.WriteDOT]. The default is the name of Compute. The key is written as by
	// fmt.Print, but a pointer with no String method only as its address.
	Name string

	// Compute may get values from any query of the graph. What it gets with ctx,
	// or with a context made from ctx, becomes a dependency of key. Given the same
	// values it must ask for the same keys and return the same result, until key
	// is invalidated. If it gets a [*bobbin.CycleError], it must return that.
	// A value from another graph is no dependency: when it changes, invalidate key.
	//
	// It may ask from the tasks of the groups that it opens. A goroutine of its own
	// records dependencies too, but the pool does not know of it: its keys need a
	// free worker, and a cycle through it is not found.
	//
	// ctx has the values of the first asker's context, and no deadline. It ends
	// when every asker has given up, or when the pool aborts. After a change, the
	// dependencies are brought up to date before Compute runs, so they get no deadline or
	// value that it would add to ctx. Put a timeout inside the slow key.
	Compute func(ctx context.Context, key K) (V, error)

	// Equal is optional. If a key is computed again and Equal reports true, the
	// new value replaces the old, but what depends on the key is spared. It is
	// not called if either computation failed: that always counts as a change.
	Equal func(old, new V) bool
}

// A Query is a rule and the results that it has given. Make one with [Define].
type Query[K comparable, V any] struct {
	graph *Graph
	rule  Rule[K, V]
	table table[K, V]
}

// Define adds a query to g. It panics if rule.Compute is nil.
func Define[K comparable, V any](g *Graph, rule Rule[K, V]) *Query[K, V] {
	if rule.Compute == nil {
		panic("graph: nil Compute")
	}
	if rule.Name == "" {
		rule.Name = funcname.Of(rule.Compute)
	}
	q := &Query[K, V]{graph: g, rule: rule}
	q.table.init()
	g.addTable(&q.table)
	return q
}

// Get returns what Compute returns for key. However many ask at once, the key is
// computed once, as a task of the pool to which QueueSize and WhenFull do not
// apply. Computations that ask for each other do not deadlock, even on one worker,
// and may nest as deep as a goroutine's stack can grow.
//
// If ctx ends first, Get returns its cause. The computation goes on while anyone
// else wants it, and no asker gets another's cancellation. Inside a task, Get may
// run the computation itself, and then returns only when that has.
//
// An error is kept as a value is. A cancellation, a timeout, a refusal or a drop
// by a pool, a cycle that another wait has met, and a panic are not, nor is anything
// computed from one. Those go to the calls that were in progress, with all that is
// computed for them, and the next call tries again. A panic comes back as a
// [*bobbin.PanicError].
//
// Keys that need each other fail with a [*bobbin.CycleError], in place of what
// their Compute returned. It names a cycle through the key, in order, from the
// least name. It is the same whichever key was asked for first, and a deadline
// does not delay it.
//
// Get panics if key cannot be hashed, or holds a NaN.
func (q *Query[K, V]) Get(ctx context.Context, key K) (V, error) {
	g := q.graph
	by := g.enter(ctx)
	s := slot{node: q.node(key)}
	if !s.peek(g) || by.profiled() {
		s = g.askOne(ctx, by, s.node)
	}
	if by != nil {
		by.record([]slot{s}, s.got.failure)
		by.leave()
	}
	value, _ := s.got.value.(V)
	return value, s.got.failure.error()
}

// GetAll is [Query.Get] for several keys, which are computed side by side. It
// waits for them all, unless ctx ends, and returns the values that it has in the
// order of keys. The errors come in that order too, joined as by
// [cancellation.Summarize].
//
// Each failure is reported once, however many of the keys rest on it: an error
// that only wraps failures which are reported already is left out.
func (q *Query[K, V]) GetAll(ctx context.Context, keys ...K) ([]V, error) {
	g := q.graph
	by := g.enter(ctx)
	a := g.newAsk(ctx, by, len(keys))
	slots := a.slots
	for i, key := range keys {
		slots[i].node = q.node(key)
	}
	a.answerAll()
	values := make([]V, len(keys))
	for i, s := range slots {
		values[i], _ = s.got.value.(V)
	}
	failed := summarize(slots)
	if by != nil {
		by.record(slots, failed)
		by.leave()
	}
	a.recycle()
	return values, failed.error()
}

// Invalidate says that Compute may now give another result for keys, as when a
// file that it reads has changed. Once it returns, no new Get sees a value that
// rests on the old results, even one that was being computed at the time.
//
// It computes nothing. When a key that rests on them is next asked for, its
// dependencies are brought up to date in the order in which it asked, and it is
// computed again only if one has changed or it is on a cycle.
//
// A Get that is in progress may return a result from before or after, but never
// one that rests on a key from before and on that key from after. To that end,
// a computation that an Invalidate overtakes may be done again.
func (q *Query[K, V]) Invalidate(keys ...K) {
	var nodes []*node
	for _, key := range keys {
		if e := q.table.find(key); e != nil {
			nodes = append(nodes, &e.node)
		}
	}
	q.graph.invalidate(nodes) // even none: a Prune may have taken them, and not yet ended the revision
}

func (q *Query[K, V]) node(key K) *node {
	e := q.table.find(key)
	if e == nil {
		e = q.add(key)
	}
	e.need()
	return &e.node
}

func (q *Query[K, V]) add(key K) *entry[K, V] {
	if key != key { // a NaN, which no lookup could find again
		panic("graph: key is not equal to itself")
	}
	return q.table.add(&entry[K, V]{node{typed: q}, key})
}
