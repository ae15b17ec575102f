package caller_test

import (
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestWhichOwnersWaitForAGoroutine(t *testing.T) {
	scope := new(caller.Owner)
	pool, other, stranger := &caller.Owner{Parent: scope}, new(caller.Owner), new(caller.Owner)
	task := func() *caller.Caller { return running(pool, "task", nil) }
	member := func(opener *caller.Caller, on *caller.Owner) *caller.Caller {
		return running(on, "member", open(opener, on))
	}
	stack := func(outer, inner *caller.Caller) *caller.Caller {
		outer.Do(func() { inner.Do(func() {}) })
		return inner
	}
	aside := task()
	aside.Frame().Aside++
	for name, c := range map[string]struct {
		caller              *caller.Caller
		works, tied, inTask bool
	}{
		"a task":                             {task(), true, true, true},
		"a task of its own pool's group":     {member(task(), pool), true, true, true},
		"a task in a group's body":           {aside, true, true, false},
		"a hook on top of a task":            {stack(task(), &caller.Caller{Owner: pool}), true, true, false},
		"another pool's task on top of one":  {stack(task(), running(other, "inline", nil)), true, true, true},
		"a worker between tasks":             {newRunner(pool), false, true, false},
		"a task of another pool":             {running(other, "task", nil), false, false, false},
		"a task's group with no pool":        {member(task(), nil), true, true, false},
		"a task's group on another pool":     {member(task(), other), true, true, false},
		"groups three deep":                  {member(member(member(task(), nil), other), nil), true, true, false},
		"a hook's group":                     {member(&caller.Caller{Owner: pool}, nil), false, true, false},
		"a group opened on top of a member":  {member(stack(member(task(), nil), member(running(other, "task", nil), nil)), nil), true, true, false},
		"a group opened outside of any task": {member(nil, other), false, false, false},
	} {
		for _, o := range []*caller.Owner{pool, scope} {
			tied, inTask := c.caller.Standing(o)
			if works := c.caller.WorksBelow(o); works != c.works || tied != c.tied || inTask != c.inTask {
				t.Errorf("%s: works below, tied, in task = %v, %v, %v, want %v, %v, %v", name, works, tied, inTask, c.works, c.tied, c.inTask)
			}
		}
		if tied, _ := c.caller.Standing(stranger); tied || c.caller.WorksBelow(stranger) {
			t.Errorf("%s is tied to a stranger", name)
		}
	}
}

func TestTiesDoNotGrowWithNesting(t *testing.T) {
	pools := [...]*caller.Owner{{}, {}, nil}
	c := running(pools[0], "task", nil)
	for i := range 10 {
		c = running(pools[i%3], "member", open(c, pools[i%3]))
	}
	var group caller.Target
	if n := testing.AllocsPerRun(10, func() { group.Open(c, nil); group.Close() }); n != 0 {
		t.Errorf("%v allocations to open a group whose ties are all known", n)
	}
}
