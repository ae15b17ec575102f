// Package quicksort sorts a slice in place, as tasks that may run in parallel.
//
// A split forks one of its two parts. The first few splits, which would leave
// most workers idle, are themselves cut into stripes. No task waits for
// another: the last task of each step starts the next. Tasks that may overlap
// write disjoint ranges, and outside them read only elements that none writes.
//
// The work done depends on the input alone, not on how the tasks are scheduled,
// so equal elements always end up in the same order.
package quicksort

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"unsafe"
)

// A Task is a piece of a sort. It returns an error only if ctx has ended.
type Task = func(ctx context.Context) error

// A Sorter sorts one slice, once.
type Sorter struct {
	kernel
	n     int
	short int // the kernel's shortLen
	grain int // the fewest elements worth a task
	fork  func(Task)
}

// maxStripes bounds the tasks in flight, and with them the memory of a sort.
const maxStripes = 128

func newSorter(k kernel, n, minGrain int) *Sorter {
	return &Sorter{kernel: k, n: n, short: k.shortLen(), grain: max(n/maxStripes, minGrain)}
}

// Func returns a Sorter that orders s by cmp.
func Func[E any](s []E, cmp func(a, b E) int) *Sorter {
	return newSorter(&funcKernel[E]{elements[E]{s}, cmp}, len(s), 256)
}

// Ordered returns a Sorter that puts s in ascending order, NaNs first.
func Ordered[E cmp.Ordered](s []E) *Sorter {
	if reflect.TypeFor[E]().Kind() == reflect.String {
		// E is string under another name, which the type system cannot be told.
		strs := unsafe.Slice((*string)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
		return newSorter(&stringKernel{funcKernel[string]{elements[string]{strs}, strings.Compare}}, len(s), 1024)
	}
	return newSorter(&numberKernel[E]{funcKernel[E]{elements[E]{s}, cmp.Compare[E]}, networks()}, len(s), 2048)
}

// Start passes the first task to fork, and tasks pass it the others. The slice
// is sorted once they have all returned nil, and is a permutation of the input
// whenever none is running.
func (s *Sorter) Start(fork func(Task)) {
	s.fork = fork
	s.forkSort(newSpan(0, s.n))
}

func (s *Sorter) forkSort(r span) {
	s.fork(func(ctx context.Context) error {
		s.sort(ctx, r)
		return ctx.Err()
	})
}

// sort sorts r, or leaves tasks that will.
func (s *Sorter) sort(ctx context.Context, r span) {
	switch {
	case ctx.Err() != nil:
	case r.len() < s.grain:
		s.sortSerial(ctx, r)
	case r.len() >= minStripes*s.grain && r.stalls < maxStalls:
		s.sortStriped(ctx, r)
	case !s.sortIfMonotonic(r):
		left, right := s.split(ctx, r)
		s.sortBoth(ctx, left, right)
	}
}

func (s *Sorter) sortBoth(ctx context.Context, a, b span) {
	smaller, larger := bySize(a, b)
	if smaller.len() < s.grain/4 {
		s.sortSerial(ctx, smaller)
		s.sort(ctx, larger)
		return
	}
	// The larger part is queued, so that the last tasks to start are short ones.
	s.forkSort(larger)
	s.sort(ctx, smaller)
}
