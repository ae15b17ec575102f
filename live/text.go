package live

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/display"
)

// WriteText writes the snapshot for a terminal: the deadlocks, the tasks, and then
// each pool. Characters in names and keys that could steer a terminal are escaped.
func (s *Snapshot) WriteText(w io.Writer) error {
	var b text
	b.line(0, "%s", s.summary())
	if s.Partial {
		b.line(0, "Too many tasks are queued to follow every wait, so a deadlock may have been missed.")
	}
	for _, d := range s.Deadlocks {
		b.heading("Deadlock: each task waits for the next, and the last for the first")
		for _, line := range d.lines() {
			b.line(1, "%s", line)
		}
	}
	b.omitted(0, s.OmittedDeadlocks, "deadlock")
	if len(s.Tasks) > 0 {
		b.heading("Running tasks, with ages that are lower bounds")
	}
	for i := range s.Tasks {
		b.task(&s.Tasks[i])
	}
	b.omitted(1, s.OmittedTasks, "task")
	for i := range s.Pools {
		b.pool(&s.Pools[i])
	}
	b.omitted(0, s.OmittedPools, "pool")
	if len(s.Backlog.Counts) > 0 {
		b.heading("Groups with no watched pool")
		b.tally("queued", s.Backlog)
	}
	if len(s.Scopes) > 0 {
		b.heading("Scopes")
	}
	for _, scope := range s.Scopes {
		b.line(1, "%s%s", scope.Name, when(scope.Stopping, ", stopping"))
	}
	b.omitted(1, s.OmittedScopes, "scope")
	_, err := io.WriteString(w, b.String())
	return err
}

func (s *Snapshot) clock() string { return s.Time.UTC().Format("2006-01-02 15:04:05 UTC") }

func (s *Snapshot) summary() string {
	return fmt.Sprintf("%s: %s, %s running, %s", s.clock(), display.Plural(len(s.Pools)+s.OmittedPools, "pool"),
		display.Plural(len(s.Tasks)+s.OmittedTasks, "task"), display.Plural(len(s.Deadlocks)+s.OmittedDeadlocks, "deadlock"))
}

// totals says how the pool's tasks have ended so far.
func (p Pool) totals() string {
	count := func(n uint64) string { return display.Count(int64(n)) }
	text := count(p.Completed) + " completed" + when(p.Failed > 0, " ("+count(p.Failed)+" failed)")
	for i, n := range [...]uint64{p.Panicked, p.Skipped, p.Dropped, p.Rejected, p.Retried} {
		text += when(n > 0, ", "+count(n)+" "+[...]string{"panicked", "skipped", "dropped", "rejected", "retried"}[i])
	}
	return text
}

func ageText(age time.Duration) string { return display.Duration(age.Truncate(time.Millisecond)) }

func limitText(workers int) string {
	return cmp.Or(when(workers == bobbin.Unlimited, "unlimited"), display.Count(workers))
}

func (d Deadlock) lines() (lines []string) {
	for _, step := range d.Steps {
		who := title(step.Task, step.Name, step.Key) + when(step.Task == 0, ", queued") + when(step.Pool != "", " in "+step.Pool)
		lines = append(lines, who+when(step.Task == 0, ",")+" waits for "+step.WaitsFor)
	}
	if d.Omitted > 0 {
		lines = append(lines, "and "+display.Plural(d.Omitted, "more task"))
	}
	return lines
}

func title(id uint64, name, key string) string {
	return when(id != 0, idText(id)+" ") + name + when(key != "", " (key "+key+")")
}

func idText(id uint64) string { return "#" + strconv.FormatUint(id, 10) }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

type text struct{ strings.Builder }

func (b *text) line(depth int, format string, args ...any) {
	b.WriteString(strings.Repeat("  ", depth) + display.Text(fmt.Sprintf(format, args...)) + "\n")
}

func (b *text) heading(heading string) {
	b.WriteByte('\n')
	b.line(0, "%s", heading)
}

func (b *text) omitted(depth, n int, noun string) {
	if n > 0 {
		b.line(depth, "and %s", display.Plural(n, "more "+noun))
	}
}

func (b *text) task(t *Task) {
	b.line(1, "%s%s, %s%s", title(t.ID, t.Name, t.Key), when(t.Worker != "", " on "+t.Worker),
		ageText(t.Age), when(t.Stuck, ", stuck"))
	for _, share := range t.Uses {
		b.line(2, "has %d of the resource %s", share.N, share.Resource)
	}
	if w := t.Wait; w != nil {
		var ids []string
		for _, id := range w.Tasks {
			ids = append(ids, idText(id))
		}
		b.line(2, "waits for %s%s", w.For, when(ids != nil, ": see "+strings.Join(ids, ", ")))
	}
	for line := range strings.Lines(t.Stack) {
		b.line(3, "%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

func (b *text) pool(p *Pool) {
	b.heading("Pool " + p.Name + when(p.Paused, ", paused") + when(p.Stopping, ", stopping"))
	b.line(1, "%s busy of %s, %s parked, %s queued, %s held, %s", display.Count(p.Busy), limitText(p.MaxWorkers), display.Count(p.Parked),
		display.Count(p.Queued), display.Count(p.Held), display.Plural(p.Blocked, "blocked submitter"))
	b.line(1, "%s", p.totals())
	for _, hold := range p.HeldBy {
		b.line(1, "held: %s for %s", display.Count(hold.Tasks), hold.Reason.words(""))
	}
	b.tally("queued", p.Waiting)
	b.tally("blocked", p.Submitters)
	for _, key := range p.Keys {
		b.line(1, "key %s: %s running, %s waiting", key.Key, display.Count(key.Running), display.Count(key.Waiting))
	}
}

func (b *text) tally(state string, t Tally) {
	for _, c := range t.Counts {
		b.line(1, "%s: %s × %s, for %s", state, display.Count(c.Tasks), title(0, c.Name, c.Key), c.Reason.words(c.Resource))
	}
	if t.Omitted > 0 {
		b.line(1, "%s: %s more", state, display.Count(t.Omitted))
	}
}
