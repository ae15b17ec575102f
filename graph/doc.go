// Package graph runs computations that ask for each other's results, once each,
// and again only when their inputs change. It is for compilers, build tools and
// language servers, where what a computation needs is found by running it.
//
// [Define] turns a function from key to value into a [Query]. The function gets
// what it needs from other queries, or from its own, with [Query.Get] and
// [Query.GetAll], and the graph remembers what it asked for. When an input changes,
// [Query.Invalidate] says so, and the next Get redoes only what the change reaches.
//
// Each computation is a task of a [bobbin.Pool], and each wait is a wait for a
// [bobbin.Future]. So the pool bounds how many run, stops them, and shows them in
// its profiles.
package graph
