// Package groupctx is all that package parallel knows of a group beyond the
// public API: what its context can do, and what its options add up to.
package groupctx

import (
	"context"

	"github.com/bobbin/bobbin/internal/option"
	"github.com/bobbin/bobbin/internal/tree"
)

// A Group is the context that a group gives to its body and tasks.
type Group interface {
	context.Context

	// Node returns the context's place in the cancellation tree.
	Node() Node

	// Rated reports whether each of the group's tasks waits for its pool's Rate.
	Rated() bool

	// Width returns the most tasks that the group's Limit and its pool's Workers let run at once.
	Width() int

	// Await receives one value from ready, or reports false once the context
	// has ended. In the group's body, inside a pool's task, it meanwhile runs the
	// group's tasks and those of all the pool's groups that were opened below it.
	//
	// If outer is not nil, its body opened this group on the same goroutine.
	// Then the pool's groups opened below outer's tasks are helped too, through
	// any depth of RunGroup.
	Await(ready <-chan struct{}, outer Group) bool
}

// A Node is the end of a group's context. It is no interface, so that a loop can
// ask it before each item without a call.
type Node struct{ base *tree.Base }

// NodeOf is for package bobbin, which implements [Group].
func NodeOf(base *tree.Base) Node { return Node{base} }

// Err is that of the context.
func (n Node) Err() error { return n.base.Err() }

// Ended reports whether the context has ended, unless only Foreign knows that yet.
func (n Node) Ended() bool { return n.base.Ended() }

// Foreign returns the context to ask along with Ended, or nil if there is none.
func (n Node) Foreign() context.Context { return n.base.Foreign() }

// Echoes reports whether err only repeats that the context has ended.
func (n Node) Echoes(err error) bool { return n.base.Echoes(err) }

// Cancel ends the context, which skips the tasks that have not started.
func (n Node) Cancel() { n.base.Cancel(nil) }

// Of returns ctx, which a group gave to its body or a task, as a Group.
func Of(ctx context.Context) Group { return ctx.(Group) }

// Settings is the sum of a list of group options.
type Settings = option.Settings

// Sum adds up opts.
func Sum[O option.Group](opts []O) Settings { return option.ForGroup(opts) }

// Unordered is the option that only streams heed.
type Unordered = option.Unordered
