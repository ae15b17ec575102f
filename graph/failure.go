package graph

// Which errors are new, and which only pass on those of dependencies. The work
// for a key never looks inside an error that it was given, since errors that wrap
// each other along every path of a graph take exponential time to unwrap.

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/sameerr"
)

// A failure is an error and where it came from.
type failure struct {
	err    error
	origin *origin
}

// An origin is one thing that went wrong, or several. Failures that only pass
// another on share its origin.
type origin struct {
	at    *node // the key that added an error of its own to parts, or nil
	parts []*origin
	cycle *bobbin.CycleError // if it is a cycle of keys

	firstCycle *origin // the first cycle of keys that it is or rests on, or nil
}

// failureAt returns a failure that n is the first to have.
func failureAt(n *node, err error) *failure { return &failure{err, &origin{at: n}} }

func (f *failure) error() error {
	if f == nil {
		return nil
	}
	return f.err
}

func joinOrigins(at *node, parts []*origin) *origin {
	if parts = slices.Compact(parts); at == nil && len(parts) == 1 {
		return parts[0]
	}
	o := &origin{at: at, parts: parts}
	for _, part := range parts {
		o.firstCycle = cmp.Or(o.firstCycle, part.firstCycle)
	}
	return o
}

// addTo adds o to seen, and reports whether any key's own error was new to it.
func (o *origin) addTo(seen map[*origin]bool) bool {
	if seen[o] {
		return false
	}
	seen[o] = true
	news := o.at != nil
	for _, part := range o.parts {
		news = part.addTo(seen) || news
	}
	return news
}

// summarize joins the failures of slots, less those that add nothing.
func summarize(slots []slot) *failure {
	var failed []slot
	for _, s := range slots {
		if s.got.failure != nil {
			failed = append(failed, s)
		}
	}
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return failed[0].got.failure
	}

	// The key at which a failure began tells it best, so those choose first.
	seen, chosen := map[*origin]bool{}, make([]bool, len(failed))
	for _, first := range []bool{true, false} {
		for i, s := range failed {
			if o := s.got.failure.origin; first == (o.at == s.node && len(o.parts) == 0) {
				chosen[i] = o.addTo(seen)
			}
		}
	}
	var errs []error
	var parts []*origin
	for i, s := range failed {
		if f := s.got.failure; chosen[i] {
			errs, parts = append(errs, f.err), append(parts, f.origin)
		}
	}
	if len(errs) == 1 {
		return &failure{errs[0], parts[0]}
	}
	return &failure{cancellation.Summarize(errs...), joinOrigins(nil, parts)}
}

// received holds the errors that Get and GetAll have returned to a computation, by [sameerr.Key].
type received map[any]*origin

// blame traces err, which the computation of n returned, to its origins. It also
// reports whether n added an error that another try might not meet.
func (got received) blame(n *node, err error) (f *failure, transient bool) {
	var at *node
	var parts []*origin
	var cycles cycleSearch
	var visit func(err error)
	visit = func(err error) {
		if from := got[sameerr.Key(err)]; from != nil {
			parts = append(parts, from)
			return
		}
		if cycle, ok := err.(*bobbin.CycleError); ok { //nolint:errorlint // this unwraps
			if from := cycles.find(cycle, got); from != nil {
				parts = append(parts, from)
				return
			}
			transient = true // it is another wait's, and may pass through what an asker holds
		}
		inner := sameerr.Unwrap(err)
		for _, err := range inner {
			visit(err)
		}
		if mishap := isTransient(err); mishap || len(inner) == 0 {
			at, transient = n, transient || mishap
		}
	}
	visit(err)
	return &failure{err, joinOrigins(at, parts)}, transient
}

// A cycleSearch goes through the origins of one computation's errors, nearest first. They
// can be many and deep, so it stops at a match, and goes on from there for the next.
// The cycle that [errors.As] finds is as a rule the first of one, and needs no descent.
type cycleSearch struct {
	work  []*origin
	seen  map[*origin]bool
	found map[*bobbin.CycleError]*origin
}

// find returns the origin of cycle, or nil if no error in got rests on it.
func (s *cycleSearch) find(cycle *bobbin.CycleError, got received) *origin {
	if s.seen == nil {
		s.seen, s.found = map[*origin]bool{}, map[*bobbin.CycleError]*origin{}
		for _, o := range got {
			s.add(o)
		}
	}
	for ; s.found[cycle] == nil && len(s.work) > 0; s.work = s.work[1:] {
		for _, part := range s.work[0].parts {
			s.add(part)
		}
	}
	return s.found[cycle]
}

func (s *cycleSearch) add(o *origin) {
	if first := o.firstCycle; first != nil && !s.seen[o] {
		s.seen[o], s.found[first.cycle], s.work = true, first, append(s.work, o)
	}
}

var transientErrors = []error{
	context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
	bobbin.ErrStopped, bobbin.ErrFull, bobbin.ErrDropped, bobbin.ErrGoexit,
}

// isTransient looks at err itself, and not at what it wraps.
func isTransient(err error) bool {
	switch err := err.(type) { //nolint:errorlint // the caller unwraps
	case *bobbin.PanicError:
		return true
	case interface{ Is(error) bool }:
		if slices.ContainsFunc(transientErrors, err.Is) {
			return true
		}
	}
	return slices.Contains(transientErrors, err)
}
