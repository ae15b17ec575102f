// Package option holds the values behind bobbin's task and group options, so
// that package parallel can read the options that it passes on.
package option

// Task is an option that applies to one task.
type Task interface{ taskOption() }

// Group is an option that applies to a group.
type Group interface{ groupOption() }

type (
	// Name labels a task, or the tasks of a group.
	Name string
	// Limit bounds the running tasks of a group.
	Limit int
	// KeepGoing stops a group's errors from cancelling it.
	KeepGoing struct{}
)

func (Name) taskOption()       {}
func (Name) groupOption()      {}
func (Limit) groupOption()     {}
func (KeepGoing) groupOption() {}

// Settings is the sum of a list of group options.
type Settings struct {
	Name      string
	Limit     int // 0 if none was given
	KeepGoing bool
}

// ForGroup adds up opts. Of two options of one kind, the later wins.
func ForGroup[O Group](opts []O) (s Settings) {
	// A type switch, unlike a method call, lets the options stay on the caller's stack.
	for _, o := range opts {
		switch o := Group(o).(type) {
		case Name:
			s.Name = string(o)
		case Limit:
			s.Limit = int(o)
		case KeepGoing:
			s.KeepGoing = true
		}
	}
	return s
}
