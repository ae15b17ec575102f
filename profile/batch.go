package profile

// Tasks on their way to the ledger. The lock of a batch's shard guards it.

import (
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/edge"
)

const batchSize = 128

// A kind is what decides which records a task counts toward.
type kind struct {
	name   string
	phase  string // a ScopeInfo would keep the scope and its context alive
	pool   *bobbin.PoolInfo
	worker int // index in Profile.Workers, None or unfollowed
}

// A note is the rest of what is known of a task. It has no pointers, so it is quick
// to write and needs no clearing.
type note struct {
	start, wait, run, busy time.Duration
	id, submitter          edge.ID
	group                  edge.ID // zero while it runs, as is items: a loop's mean item is not known yet
	items                  int
	outcome                bobbin.Outcome
	unstarted              bool // it was skipped, dropped, or cut short between attempts
	held                   bool // its batch has a hold for it
}

// An origin is what is known of a task when it starts.
type origin struct {
	kind
	note
	hold hold
}

// A hold is what is kept of an [edge.Hold].
type hold struct {
	times    [edge.Reasons]time.Duration
	resource string
}

// A batch mostly repeats one kind of task, whose account is then found and credited once.
type batch struct {
	len    int
	notes  [batchSize]note
	series []series
	holds  *[batchSize]hold // made for the first task that needs it

	epoch   time.Time     // of the last task; a pointer would keep that task's traces alive
	epochAt time.Duration // that, in the profile's time
}

// A series is the notes of one kind that follow each other, from an index on.
type series struct {
	kind
	from int
}

func phaseName(task *bobbin.TaskInfo) string {
	if task.Scope == nil {
		return noScopeName
	}
	return task.Scope.Name
}

// originOf takes the time at which the profile began.
func originOf(task *bobbin.TaskInfo, worker int, began time.Time) origin {
	o := origin{kind: kind{task.Name, phaseName(task), task.Pool, worker}}
	o.begin(task, edge.In(task).Epoch.Sub(began))
	if h := edge.In(task).Hold; h != nil {
		o.hold = hold{h.For, h.Resource}
	}
	return o
}

// begin fills in n field by field, which is much quicker here than copying a value.
func (n *note) begin(task *bobbin.TaskInfo, epochAt time.Duration) {
	edges := edge.In(task)
	n.start, n.wait, n.held = epochAt+edges.Started, task.Wait, false
	n.id, n.submitter = edges.ID, edges.Submitter
}

// add begins a note for a task. There must be room.
func (b *batch) add(task *bobbin.TaskInfo, worker int, began time.Time) *note {
	phase := phaseName(task)
	if b.len == 0 || !b.series[len(b.series)-1].is(task, phase, worker) {
		b.series = append(b.series, series{kind{task.Name, phase, task.Pool, worker}, b.len})
	}
	if epoch := edge.In(task).Epoch; *epoch != b.epoch { // Equal would be a call for each task
		b.epoch, b.epochAt = *epoch, epoch.Sub(began)
	}
	n := &b.notes[b.len]
	n.begin(task, b.epochAt)
	b.len++
	return n
}

func (k *kind) is(task *bobbin.TaskInfo, phase string, worker int) bool {
	return k.worker == worker && k.pool == task.Pool && k.name == task.Name && k.phase == phase
}

// addHold copies what held the task of the last note.
func (b *batch) addHold(h *edge.Hold) {
	if b.holds == nil {
		b.holds = new([batchSize]hold)
	}
	b.holds[b.len-1], b.notes[b.len-1].held = hold{h.For, h.Resource}, true
}

// flush empties b into l, whose lock the caller holds too.
func (b *batch) flush(l *ledger) {
	var at account
	for i := range b.series {
		s, to := &b.series[i], b.len
		if i+1 < len(b.series) {
			to = b.series[i+1].from
		}
		if i == 0 || !s.samePlace(&b.series[i-1].kind) {
			at = l.account(&s.kind, &b.notes[s.from])
		} else {
			l.setName(&at, s.name)
		}
		l.record(&at, b, s.from, to)
	}
	clear(b.series) // or it would keep closed pools alive
	b.len, b.series = 0, b.series[:0]
}

func (k *kind) samePlace(other *kind) bool {
	return k.phase == other.phase && k.pool == other.pool && k.worker == other.worker
}
