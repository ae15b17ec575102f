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
	Node() *tree.Node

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

// Node is what [Group.Node] returns.
type Node = tree.Node

// Of returns ctx, which a group gave to its body or a task, as a Group.
func Of(ctx context.Context) Group { return ctx.(Group) }

// Settings is the sum of a list of group options.
type Settings = option.Settings

// Sum adds up opts.
func Sum[O option.Group](opts []O) Settings { return option.ForGroup(opts) }

// Unordered is the option that only streams heed.
type Unordered = option.Unordered
