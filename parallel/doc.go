// Package parallel runs loops, maps, pipelines, reductions and sorts on every
// core, or on every worker of a pool.
//
//   - [For] calls a function for each index, and [Chunks] for ranges of them.
//   - [Map] turns a slice into a slice, and [Stream] an iterator into an iterator.
//   - [Pipe] and [Batch] chain streams into a pipeline, from a [Source] that can fail.
//   - [Reduce] turns a slice into one value.
//   - [Sort] and [SortFunc] sort in place.
//
// None has a grain size to tune.
//
// # Pools and options
//
// Each call is one [bobbin.Group] on the pool that it is given, and takes a
// group's options. It counts toward the pool's limit, and calls nest to any
// depth on a pool of any size. With a nil pool it runs on goroutines of its
// own: [bobbin.Limit] of them, or else GOMAXPROCS. Those goroutines are outside
// every pool, so if they call back into a pool whose workers are all waiting for
// them, they deadlock. Pass that pool at each level instead.
//
// Every call on a pool takes [bobbin.Priority]. In For, Map, Stream and Pipe,
// [bobbin.TaskTimeout], [bobbin.Retry], [bobbin.Uses] and the pool's Rate apply
// to each item. Chunks, Reduce and the sorts refuse those three options with an
// [errors.ErrUnsupported], and wait for Rate once a call.
//
// # Failure
//
// A call returns only when all the items that it started have ended, and
// returns nil only if every item ran and returned nil. The first error cancels
// the context that the other items see, and no item starts once that context
// has ended. With [bobbin.KeepGoing] an error cancels nothing.
//
// Errors come back as one, in input order, without those that only repeat the
// cancellation. If there are no others, the result is the cancellation's cause.
//
// An item that panics cancels the others. Once they have ended, the call panics
// with a [*bobbin.PanicError]. An item that calls [runtime.Goexit] fails with
// [bobbin.ErrGoexit]. A nil function panics in the caller.
package parallel
