package bobbin

import (
	"fmt"

	"github.com/bobbin/bobbin/internal/option"
)

// A TaskOption applies to one task: an [Option], or [Key], [Delay], [After] or
// [OnDone]. See Scheduling in the package's documentation for how they combine.
type TaskOption interface{ option.Task }

// A GroupOption applies to a group: an [Option], [Limit] or [KeepGoing]. Of two of
// one kind, the later wins.
type GroupOption interface{ option.Group }

// An Option applies to a task: [Name], [Priority], [Uses], [TaskTimeout] or [Retry].
// On a group, it is the default for the group's tasks.
type Option interface {
	TaskOption
	GroupOption
}

// Name names a task in profiles, traces and reports. On a group, it names the
// tasks that have no name of their own. The default is the function's name.
func Name(name string) Option { return option.Name(name) }

// Limit lets at most n of a group's tasks be started and unfinished at once,
// those that a waiter runs included. A task that is between the attempts of a [Retry]
// gives its place back. Limit panics if n is below 1.
func Limit(n int) GroupOption {
	if n < 1 {
		panic(fmt.Sprintf("bobbin: Limit(%d) is below 1", n))
	}
	return option.Limit(n)
}

// KeepGoing makes an error cancel nothing: every task of the group runs, and
// all their errors come back, so a group that lives long keeps every one. A panic
// still cancels the group.
func KeepGoing() GroupOption { return option.KeepGoing{} }

// nameIn returns the name that opts give, or else fallback, and whether they give
// nothing else.
func nameIn(opts []TaskOption, fallback string) (_ string, plain bool) {
	plain = true
	for _, o := range opts {
		if name, ok := o.(option.Name); ok {
			fallback = string(name)
		} else {
			plain = false
		}
	}
	return fallback, plain
}
