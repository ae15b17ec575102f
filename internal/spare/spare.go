// Package spare keeps records for reuse. It holds them weakly, so the next collection
// frees those of a burst. A [sync.Pool] would keep them until the one after.
package spare

// Invariant: a stack never has a record that a monitor may be holding.
//
// Stack.mu is a leaf lock.

import (
	"sync"
	"sync/atomic"
	"weak"
)

// Enough is how many records make a stack full. Without a bound, draining a long
// queue would pay to keep every job, though nobody asks for one.
const Enough = 4096

// A Stack holds records of one type. Its zero value is empty.
type Stack[T any] struct {
	full atomic.Bool // written under mu

	mu      sync.Mutex
	records weak.Pointer[[]*T] // guarded by mu, as is the slice
}

// Get returns the record that was put last, or nil.
func (s *Stack[T]) Get() (record *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full.Load() {
		s.full.Store(false)
	}
	if records := s.records.Value(); records != nil && len(*records) > 0 {
		last := len(*records) - 1
		record, (*records)[last] = (*records)[last], nil
		*records = (*records)[:last]
	}
	return record
}

// Wants reports whether a record whose use has ended may be cleared and put on s.
func (s *Stack[T]) Wants() bool { return !s.full.Load() && !Looking() }

// Put adds a record, after [Stack.Wants]. Nothing else may use it any more.
func (s *Stack[T]) Put(record *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := s.records.Value()
	if records == nil {
		records = new([]*T)
		s.records = weak.Make(records)
	}
	if *records = append(*records, record); len(*records) >= Enough {
		s.full.Store(true)
	}
}

var looks atomic.Int32

// Looking reports whether a monitor may be holding records that it saw in use.
// If not, one whose use had ended before the call may be reused.
func Looking() bool { return looks.Load() > 0 }

// Look makes [Looking] true until the matching call of EndLook.
func Look() { looks.Add(1) }

// EndLook undoes Look.
func EndLook() { looks.Add(-1) }
