package caller

// Which owners wait for a goroutine. A group's tasks run elsewhere, so they
// inherit that from the group's opener.

// A tie binds a task to an owner that cannot end before it has. Ties form lists
// that never change.
type tie struct {
	owner *Owner
	task  bool // through one of its tasks, which may go on adding work while it drains
	next  *tie
}

func (list *tie) with(owner *Owner, task bool) *tie {
	for t := list; t != nil; t = t.next {
		if t.owner == owner && t.task == task {
			return list
		}
	}
	return &tie{owner, task, list}
}

// within returns the first owner in the list that is o or lies below it, or nil.
func (list *tie) within(o *Owner, taskOnly bool) *Owner {
	for t := list; t != nil; t = t.next {
		if (t.task || !taskOnly) && t.owner.Within(o) {
			return t.owner
		}
	}
	return nil
}

func (c *Caller) inherited() *tie {
	if c.top == nil {
		return nil
	}
	return c.top.ties
}

// bequest returns the ties for the tasks of a group that c opens on pool, which
// may be nil.
func (c *Caller) bequest(pool *Owner) (ties *tie) {
	for ; c != nil; c = c.outer {
		if ties == nil {
			ties = c.inherited()
		} else {
			for t := c.inherited(); t != nil; t = t.next {
				ties = ties.with(t.owner, t.task)
			}
		}
		if c.Owner != nil && c.Owner != pool {
			ties = ties.with(c.Owner, c.top != nil)
		}
	}
	return ties
}

// WorksBelow reports whether the goroutine is in a task of o or of a pool below
// it, or in a task of a group that such a task opened.
func (c *Caller) WorksBelow(o *Owner) bool {
	for ; c != nil; c = c.outer {
		if c.top != nil && (c.Owner.Within(o) || c.top.ties.within(o, true) != nil) {
			return true
		}
	}
	return false
}

// Standing reports whether the end of o waits for the goroutine, and if so
// whether that is simply inside one of its tasks.
func (c *Caller) Standing(o *Owner) (tied, inTask bool) {
	for ; c != nil; c = c.outer {
		if c.Owner.Within(o) {
			return true, c.top != nil && c.top.Aside == 0
		}
		tied = tied || c.inherited().within(o, false) != nil
	}
	return tied, false
}
