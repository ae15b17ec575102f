package live

// What the goroutine that samples writes to the log.

import (
	"slices"
	"strings"
)

// logDeadlocks follows only the waits that have lasted since an earlier sample, so it
// takes no pool's lock while all is moving.
func (m *Monitor) logDeadlocks(s *sample) {
	for _, t := range s.tasks {
		if t.Park == 0 && t.above == nil { // it has got free, so another deadlock would be news
			t.history.loggedDeadlock = false
		}
	}
	parkedLong := func(t *task) bool { return t.parkedLong }
	if !slices.ContainsFunc(s.tasks, parkedLong) {
		return
	}
	g := newGraph(s, parkedLong)
	for _, cycle := range g.deadlocks() {
		news := false
		for _, n := range cycle {
			if t := n.running; t != nil && !t.history.loggedDeadlock {
				t.history.loggedDeadlock, news = true, true
			}
		}
		if news {
			m.logger().Error("bobbin: deadlock", "cycle", strings.Join(g.describeDeadlock(cycle).lines(), "; "))
		}
	}
}

func (m *Monitor) logSlow(s *sample) {
	var slow []*task
	for _, t := range s.tasks {
		if m.opts.SlowAfter > 0 && t.age >= m.opts.SlowAfter && !t.history.loggedSlow {
			slow, t.history.loggedSlow = append(slow, t), true
		}
	}
	for i, stack := range stacksOf(slow) {
		t := slow[i]
		args := []any{"task", nameText(t.Label)}
		if key := keyText(t.jobView().Key); key != "" {
			args = append(args, "key", key)
		}
		if pool := poolName(t.in); pool != "" {
			args = append(args, "pool", pool, "worker", t.caller.Name)
		}
		m.logger().Warn("bobbin: slow task", append(args, "age", t.age, "stack", stack)...)
	}
}
