// Package option holds the values behind bobbin's task and group options, so
// that package parallel can read the options that it passes on.
package option

// No option is a bare pointer or function. One that was would make every option
// in a call escape to the heap.

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/sched"
)

// Task is an option that applies to one task.
type Task interface{ taskOption() }

// Group is an option that applies to a group.
type Group interface{ groupOption() }

// TaskOnly makes a Task of the type that embeds it.
type TaskOnly struct{}

// A Policy decides whether a task is tried again.
type Policy = func(ctx context.Context, attempt int, err error) (wait time.Duration, again bool)

type (
	// Name labels a task, or the tasks of a group.
	Name string
	// Priority ranks tasks.
	Priority int
	// Timeout bounds each attempt.
	Timeout time.Duration
	// Uses is a share of a resource.
	Uses struct {
		Resource sched.Resource
		N        int64
	}
	// Retry has a task tried again.
	Retry struct {
		Policy Policy
		_      bool
	}

	// Limit bounds the running tasks of a group.
	Limit int
	// KeepGoing stops a group's errors from cancelling it.
	KeepGoing struct{}
)

func (TaskOnly) taskOption()   {}
func (Name) taskOption()       {}
func (Name) groupOption()      {}
func (Priority) taskOption()   {}
func (Priority) groupOption()  {}
func (Timeout) taskOption()    {}
func (Timeout) groupOption()   {}
func (Uses) taskOption()       {}
func (Uses) groupOption()      {}
func (Retry) taskOption()      {}
func (Retry) groupOption()     {}
func (Limit) groupOption()     {}
func (KeepGoing) groupOption() {}
func (Settings) groupOption()  {}

// Schedule is the sum of the options that a group passes on to its tasks.
type Schedule struct {
	Ranked   bool // a Priority was given
	Priority int
	Timeout  time.Duration // 0 if none was given
	Retry    Policy
	Uses     []Uses // shared once it is merged, and then never changed in place
}

// Given reports whether s has any option.
func (s *Schedule) Given() bool {
	return s.Ranked || s.Timeout > 0 || s.Retry != nil || len(s.Uses) > 0
}

// Add adds o, if that is one of the options that s holds.
func (s *Schedule) Add(o any) {
	// A type switch, unlike a method call, lets the options stay on the caller's stack.
	switch o := o.(type) {
	case Priority:
		s.Ranked, s.Priority = true, int(o)
	case Timeout:
		s.Timeout = time.Duration(o)
	case Retry:
		s.Retry = o.Policy
	case Uses:
		s.Uses = append(s.Uses, o)
	}
}

// Merge leaves the last of the Uses of each resource, in the order of [sched.CompareResources].
// It must follow the last Add.
func (s *Schedule) Merge() {
	uses := s.Uses
	if len(uses) > 1 {
		uses = slices.Clone(uses)
		slices.Reverse(uses)
		slices.SortStableFunc(uses, func(a, b Uses) int { return sched.CompareResources(a.Resource, b.Resource) })
		uses = slices.CompactFunc(uses, func(a, b Uses) bool { return a.Resource == b.Resource })
	}
	s.Uses = slices.Clip(uses)
}

// Settings is the sum of a list of group options. As an option, it stands for that list.
type Settings struct {
	Name      string
	Limit     int // 0 if none was given
	KeepGoing bool
	Schedule

	Implied  bool // Limit was not given: it is how many goroutines a call with no pool has
	RateOnce bool // the group waits for its pool's Rate, and its tasks do not
	Forget   bool // the errors that its tasks return are not kept; it requires KeepGoing
	Items    int  // for a profile: its tasks share out a loop of this many
}

// ForGroup adds up opts. Of two options of one kind, the later wins.
func ForGroup[O Group](opts []O) (s Settings) {
	for _, o := range opts {
		switch o := Group(o).(type) {
		case Name:
			s.Name = string(o)
		case Limit:
			s.Limit = int(o)
		case KeepGoing:
			s.KeepGoing = true
		case Settings:
			s = o
		default:
			s.Add(o)
		}
	}
	s.Merge()
	return s
}
