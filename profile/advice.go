package profile

// The findings that come of the critical path, and of what held tasks.

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

// pathFinding says whether to add workers or to shorten a chain. A path of one
// task is no chain, and other findings cover it.
func (r *report) pathFinding() string {
	if !r.hasPath() || r.Path.Tasks < 2 {
		return ""
	}
	path, gain := r.Path, display.Factor(r.Path.Gain)
	if path.Gain < 2 {
		return fmt.Sprintf("More workers can gain at most %s, since the critical path is %s of %s. %s",
			gain, display.Duration(path.Length), r.pathStretch(), r.pathAdvice())
	}
	var queued, held time.Duration
	for _, q := range r.Queues {
		if r.Pools[q.Pool].reachedLimit() {
			queued = sum(queued, q.Time)
		}
	}
	for i := range r.Holds {
		if r.Holds[i].advice() != "" {
			held = sum(held, r.Holds[i].Time)
		}
	}
	// Unless tasks mostly waited for workers, the time off the path went on something else.
	if queued < max(held, (r.Wall-path.Start-path.Length)/2) {
		return ""
	}
	return fmt.Sprintf("Tasks queued for %s in all, and the critical path is only %s of %s. Add workers: with processors to match, they can gain up to %s.",
		display.Duration(queued), display.Duration(path.Length), r.pathStretch(), gain)
}

// reachedLimit is false for a pool whose tasks queued for something else, such as Slots.
func (p *Pool) reachedLimit() bool { return p.Limit > 0 && p.PeakWorkers >= p.Limit }

// pathAdvice names what makes up most of the path.
func (r *report) pathAdvice() string {
	const mostNames, enough = 3, 0.75
	share := func(d time.Duration) float64 { return float64(d) / float64(r.Path.Length) }
	var names []string
	var tasks int64
	var length time.Duration
	var idle Part // the longest part in which no task ran
	for _, part := range r.Path.Parts {
		switch {
		case part.Kind != kindNames[taskNode] && part.Kind != kindNames[itemNode]:
			idle = cmp.Or(idle, part)
		case len(names) < mostNames && share(length) < enough:
			names, tasks, length = append(names, quoted(part.Name)), tasks+part.Tasks, sum(length, part.Length)
		}
	}
	percent := display.Percent(share(max(length, idle.Length)))
	switch {
	case share(max(length, idle.Length)) < 0.25:
		return "No few tasks make up much of it: let fewer of them wait for each other."
	case idle.Length >= length && idle.Kind == kindNames[outsideNode]:
		return percent + " of it lies outside any task: shorten that, or move it into tasks."
	case idle.Length >= length:
		return fmt.Sprintf("%s of it is the %s of %s: shorten that.", percent, display.Text(idle.Kind), quoted(idle.Name))
	case tasks == 1:
		return fmt.Sprintf("The task %s is %s of it: shorten or split that.", names[0], percent)
	case tasks == int64(len(names)):
		return fmt.Sprintf("The tasks %s are %s of it: shorten or split those.", listed(names, "and"), percent)
	}
	return fmt.Sprintf("%s named %s are %s of it: shorten them, or let fewer of them wait for each other.",
		display.Plural(tasks, "task"), listed(names, "or"), percent)
}

func listed(items []string, conjunction string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// holdAdvice lacks Delay, After and Pause, which hold a task only as the program asks.
var holdAdvice = map[string]string{
	"resource": "make it larger, or have them use less of it",
	"key":      "use finer keys, or raise PerKey",
	"backoff":  "find why they fail, or back off less",
	"rate":     "raise the rate, or do more in each task",
	"limit":    "raise the limit",
}

func (h *Hold) advice() string {
	reason, _, _ := strings.Cut(h.Reason, " ")
	return holdAdvice[reason]
}

// heldFinding needs a tenth both of the run and of the tasks' busy time, since
// the waits of many tasks add up.
func (r *report) heldFinding(h *Hold) string {
	whose, busy := "Tasks", r.total.Busy
	if h.Pool != None {
		whose, busy = "Tasks of pool "+quoted(r.Pools[h.Pool].Name), r.Pools[h.Pool].Busy
	}
	if h.advice() == "" || h.Time <= max(r.Wall, busy)/10 {
		return ""
	}
	return fmt.Sprintf("%s were held %s in all by %s, and up to %s each. More workers will not help that: %s.",
		whose, display.Duration(h.Time), display.Holder(h.Reason), display.Duration(h.Longest), h.advice())
}
