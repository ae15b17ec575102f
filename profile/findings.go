package profile

// docs/profiling.md lists the findings with their thresholds.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

const maxFindings = 5

// A finding is something in the figures that is worth a look.
type finding struct {
	text   string
	weight time.Duration // roughly the wall time at stake, to rank findings by
}

// findings returns the weightiest findings, or says that there are none.
func (r *report) findings() []string {
	var all []finding
	add := func(weight time.Duration, text string) {
		if text != "" {
			all = append(all, finding{text, weight})
		}
	}
	add(r.Wall, r.pathFinding())
	for i := range r.Holds {
		add(min(r.Holds[i].Time, r.Wall), r.heldFinding(&r.Holds[i]))
	}
	for i := range r.Phases {
		// A phase that is a twentieth of the run or less cannot be what is slow.
		if phase := &r.Phases[i]; phase.Wall > r.Wall/20 && phase.Name != otherName {
			add(phase.Wall, r.noTasks(i))
			add(phase.Wall, r.straggler(i))
			add(phase.Wall, r.offCPU(i))
			for _, u := range r.uses[i] {
				add(phase.Wall, r.idleWorkers(i, u))
			}
		}
	}
	for i := range r.Pools {
		pool := &r.Pools[i]
		add(pool.Wall, dropped(pool))
		add(pool.Wall/2, ranByCallers(pool))
		add(pool.Wall/2, cmp.Or(tinyTasks(pool), r.longQueue(i)))
	}
	add(r.Process.GCPause, r.longPauses())

	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(b.weight, a.weight) })
	var texts []string
	for _, f := range all[:min(len(all), maxFindings)] {
		texts = append(texts, f.text)
	}
	switch {
	case len(texts) > 0:
		return texts
	case r.total.Tasks == 0 && r.total.Retried == 0:
		return []string{"No task ran. Only pools, groups and scopes made from the profiler's context are profiled."}
	}
	return []string{"Nothing stands out."}
}

func quoted(name string) string { return `"` + display.Text(name) + `"` }

// subject names a phase in a sentence.
func (r *report) subject(phase int) string {
	if name := r.Phases[phase].Name; name != noScopeName {
		return "Phase " + quoted(name)
	}
	return "The work outside any scope"
}

func (r *report) noTasks(i int) string {
	phase := &r.Phases[i]
	if r.total.Tasks == 0 || r.below[i].Tasks > 0 || len(r.children[i]) > 0 || phase.Wall < r.Wall/5 {
		return ""
	}
	return fmt.Sprintf("%s ran no tasks in its %s, which is %s of the run.",
		r.subject(i), display.Duration(phase.Wall), display.Percent(float64(phase.Wall)/float64(max(r.Wall, phase.Wall))))
}

func (r *report) straggler(i int) string {
	phase := &r.Phases[i]
	others := phase.Tasks - 1
	if others < 1 || phase.LongestBusy <= phase.Wall/2 {
		return ""
	}
	mean := max(phase.Busy-phase.LongestBusy, 0) / time.Duration(others)
	// A long task holds nothing up if the others kept the workers busy meanwhile.
	if mean > phase.LongestBusy/4 || phase.Utilization != nil && *phase.Utilization >= 0.8 {
		return ""
	}
	return fmt.Sprintf("%s was kept waiting by one task: %s took %s of its %s, against %s on average for the rest.",
		r.subject(i), quoted(phase.Longest), display.Duration(phase.LongestBusy), display.Duration(phase.Wall), display.Duration(mean))
}

func (r *report) idleWorkers(i int, u use) string {
	phase := &r.Phases[i]
	// A pool that does a small part of a phase's work is meant to idle.
	if u.pool == None || u.workers == 0 || u.busy < r.below[i].Busy/2 {
		return ""
	}
	pool := &r.Pools[u.pool]
	parallel := float64(u.busy) / float64(phase.Wall)
	switch {
	case pool.Limit < 2 || parallel > float64(pool.Limit)/2:
		return ""
	case pool.Wall > 0 && float64(pool.Busy)/float64(pool.Wall) > 0.9*float64(pool.Limit) && pool.Busy > u.busy:
		return "" // the workers were busy with other phases
	case u.workers <= pool.Limit/2 && !u.merged:
		return fmt.Sprintf("%s used %s of %s in pool %s for %s.",
			r.subject(i), display.Plural(u.workers, "worker"), display.Count(pool.Limit), quoted(pool.Name), display.Duration(phase.Wall))
	}
	return fmt.Sprintf("%s kept on average %.1f of the %s workers of pool %s busy for %s.",
		r.subject(i), parallel, display.Count(pool.Limit), quoted(pool.Name), display.Duration(phase.Wall))
}

// offCPU finds tasks that look parallel and are not, as when they share a lock.
func (r *report) offCPU(i int) string {
	phase := &r.Phases[i]
	// CPU time comes in ticks of up to 16 ms, so a short phase's says little.
	if !r.realClock() || phase.Process == nil || phase.Process.CPU == nil || phase.Wall < 100*time.Millisecond {
		return ""
	}
	parallel := float64(phase.Busy) / float64(phase.Wall)
	cores := float64(phase.Process.CPU.Total) / float64(phase.Wall)
	if possible := min(parallel, float64(r.GOMAXPROCS)); possible < 1.5 || cores > 0.6*possible {
		return ""
	}
	return fmt.Sprintf("%s had %.1f tasks busy on average, but the whole process used only %.1f cores: they waited for I/O, a lock or a processor.",
		r.subject(i), parallel, cores)
}

// realClock reports whether Wall can be compared with what the OS and the runtime
// measure. The clock of a synctest bubble, which starts in 2000, cannot.
func (p *Profile) realClock() bool { return p.Start.Year() > 2000 }

func (r *report) longQueue(i int) string {
	pool := &r.Pools[i]
	if pool.Wait == nil || pool.Run == nil {
		return ""
	}
	queued := pool.Wait.Mean
	if r.holds[i] { // then some of its tasks' waits were not for a worker
		queued = min(queued, r.queued[i]/time.Duration(max(pool.Tasks+pool.Retried, 1)))
	}
	if queued < time.Millisecond || queued/10 < pool.Run.Mean {
		return ""
	}
	return fmt.Sprintf("Tasks of pool %s queued far longer than they ran: %s against %s on average.",
		quoted(pool.Name), display.Duration(queued), display.Duration(pool.Run.Mean))
}

func tinyTasks(pool *Pool) string {
	if pool.Run == nil || pool.Tasks < 10_000 || pool.Run.Mean >= time.Microsecond {
		return ""
	}
	return fmt.Sprintf("Tasks of pool %s ran for only %s on average, so handing them out is much of the cost. Give each more work.",
		quoted(pool.Name), display.Duration(pool.Run.Mean))
}

func ranByCallers(pool *Pool) string {
	if pool.ByCallers <= pool.Tasks/10 {
		return ""
	}
	return fmt.Sprintf("Pool %s was full, so callers ran %s of its %s themselves.",
		quoted(pool.Name), display.Count(pool.ByCallers), display.Plural(pool.Tasks, "task"))
}

func dropped(pool *Pool) string {
	if pool.Dropped == 0 {
		return ""
	}
	return fmt.Sprintf("Pool %s dropped %s.", quoted(pool.Name), display.Plural(pool.Dropped, "task"))
}

func (r *report) longPauses() string {
	if !r.realClock() || r.Process.GCPause <= r.Wall/20 {
		return ""
	}
	return fmt.Sprintf("The garbage collector stopped the whole process for %s of %s, in %s.",
		display.Duration(r.Process.GCPause), display.Duration(r.Wall), display.Plural(r.Process.GCs, "collection"))
}
