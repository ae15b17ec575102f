package sched

// The jobs of one scheduler that are short of one resource. Their line is a source,
// listed while one of them could take its share.
//
// Everything here requires Scheduler.mu.

import (
	"github.com/bobbin/bobbin/internal/firstfit"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/shrink"
)

type shareLine struct {
	s     *Scheduler
	stock *stock
	want
	countedEntry

	jobs       rank.Queue[source]
	lastEarly  shrink.Map[int, *rank.Entry[source]] // by priority; see putEarly
	passing    firstfit.Queue[*Job]
	awaited    int // how many of passing a task awaits
	dormant    firstfit.Queue[*class]
	wokenFor   int64 // the sum of Wait.wokenFor in this line
	inOpened   list.Link[shareLine]
	inFreed    list.Link[shareLine]
	inReserved list.Link[shareLine]
	reservedIn *list.List[shareLine] // plans.reserved, plans.kept or nil
	open       *openTime             // nil until it has had a job with a Held
	inMissed   list.Link[shareLine]
	missedAt   uint64 // pace.spent, when it joined pace.missed
	limit      keepLimit
	wasted     ticks // by its stock, when its credit began
}

// openLines are those that are listed in Scheduler.ready, which may have very many other sources.
type openLines struct {
	list.List[shareLine]
	len int
}

func (o *openLines) add(l *shareLine) {
	o.PushBack(&l.inOpened, l)
	o.len++
}

func (o *openLines) remove(l *shareLine) {
	o.Remove(&l.inOpened)
	o.len--
}

// miss notes that l has lost its turn at its stock. From now on the rate, if there is
// one, is asked for a permit, so that l can use its next.
func (l *shareLine) miss() {
	if s := l.s; s.cfg.Ask != nil && !l.inMissed.Listed() {
		s.pace.missed.PushBack(&l.inMissed, l)
		l.missedAt = s.pace.spent
	}
}

func (l *shareLine) forgetMiss() {
	if l.inMissed.Listed() {
		l.s.pace.missed.Remove(&l.inMissed)
	}
}

// lineUp puts j, which is listed nowhere, in line for k.
func (s *Scheduler) lineUp(j *Job, k *stock) {
	l := s.plans.lines.Get(k)
	if l == nil {
		l = &shareLine{s: s, stock: k}
		l.entry.Value, l.prompt = l, s.cfg.Transient
		s.plans.lines.Set(k, l)
	}
	terms := j.Plan.Terms
	terms.line = l
	if l.jobs.Push(&j.entry, j.Plan.Priority); j.Plan.stage == Ready && !terms.linedUp {
		l.putEarly(j)
	}
	terms.linedUp = true
	if s.move(j, Short); terms.Held != nil {
		if l.open == nil {
			l.open = new(openTime)
		}
		l.noteOpen()
		terms.Held.open = l.open.total
	}
	l.index(j)
}

// putEarly moves j, which was Ready and has never been in a line, ahead of all in l but its
// like. It is older than l, since a job that finds a line for any of its shares joins one.
func (l *shareLine) putEarly(j *Job) {
	if last := l.lastEarly.Get(j.Plan.Priority); last != nil {
		j.entry.MoveBefore(last.Behind())
	} else {
		l.jobs.Advance(&j.entry)
	}
	l.lastEarly.Set(j.Plan.Priority, &j.entry)
}

// forgetEarly is for a job that is about to leave its place in l.
func (l *shareLine) forgetEarly(j *Job) {
	switch priority := j.Plan.Priority; {
	case l.lastEarly.Get(priority) != &j.entry:
	case j.entry.Ahead() != nil:
		l.lastEarly.Set(priority, j.entry.Ahead())
	default:
		l.lastEarly.Delete(priority)
	}
}

// served records that j, the head of l, has taken its share.
func (l *shareLine) served(j *Job) {
	l.forgetEarly(j)
	l.jobs.Served(&j.entry)
	l.s.plans.overdue.served(&l.countedEntry)
	l.forgetMiss()
	l.handOnLimit(j)
}

// index acts on whether j, which is in l, passes.
func (l *shareLine) index(j *Job) {
	switch terms, sh := j.Plan.Terms, j.shareOf(l.stock); {
	case !j.passes(sh):
		l.unindex(j)
	case terms.passing == nil:
		terms.passing = &firstfit.Entry[*Job]{Value: j}
		if l.passing.Set(terms.passing, l.s.plans.nextAge(), sh.N); l.prompt {
			terms.request = l.stock.addRequest(l, sh.N)
		}
	}
	l.noteAwaited(j.Plan.Terms, j.awaited())
	l.review()
}

func (l *shareLine) noteAwaited(terms *Terms, awaited bool) {
	if terms.awaited {
		l.awaited--
	}
	if terms.awaited = awaited; awaited {
		l.awaited++
	}
}

func (l *shareLine) unindex(j *Job) {
	terms := j.Plan.Terms
	if terms.passing == nil {
		return
	}
	if l.passing.Remove(terms.passing); l.prompt {
		l.stock.removeRequest(terms.request)
	}
	terms.passing, terms.request = nil, nil
}

// noteOpen brings l.open up to date.
func (l *shareLine) noteOpen() {
	if l.open != nil {
		l.open.set(l.entry.Listed(), l.s.readClocks())
	}
}

func (l *shareLine) remove(j *Job) {
	if h := j.held(); h != nil {
		l.noteOpen()
		h.leave(l.stock.Name, l.open)
	}
	l.forgetEarly(j)
	l.jobs.Remove(&j.entry)
	l.unindex(j)
	l.noteAwaited(j.Plan.Terms, false)
	if j.Plan.Terms.line = nil; l.jobs.Len() == 0 {
		l.s.plans.lines.Delete(l.stock)
		l.stock.addWaste(l.limit.idle)
		l.forgetMiss()
	}
	l.review()
}

// head returns the job whose turn it is, or nil. A line with a reservation has one.
func (l *shareLine) head() *Job {
	if e := l.jobs.Next(); e != nil {
		return e.Value.(*Job)
	}
	return nil
}

// review lists l if it has a job that could take its share, and returns that job.
func (l *shareLine) review() (next *Job) {
	s, ps, head := l.s, l.s.plans, l.head()
	var need int64
	if head != nil {
		need = head.shareOf(l.stock).N
	}
	paused := s.paused() && l.awaited == 0 // a waiter runs what it awaits even then
	mayKeep := l.mayKeep(head)
	chance := l.stock.review(l, need, l.passing.Least(), mayKeep, paused, &ps.news)
	if chance.missed {
		l.miss()
	}
	if l.noteReservation(chance.reserved, chance.kept); chance.reserved && !mayKeep && s.aboutToClaim() {
		l.giveUp() // the worker that it was reserved for has retired, and another would be slow to start
	}
	priority := 0
	if chance.first {
		next, priority = head, l.jobs.Highest().Priority() // a lower one whose turn it is holds up the rest
	} else if chance.passing > 0 {
		next = l.passing.First(chance.passing).Value
		priority = next.Plan.Priority
	}
	switch listed := l.entry.Listed(); {
	case listed && next == nil:
		s.ready.Remove(&l.entry)
		ps.overdue.note(&l.countedEntry)
		ps.opened.remove(l)
	case listed && priority != l.entry.Priority():
		s.ready.Move(&l.entry, priority)
		ps.overdue.note(&l.countedEntry)
	case !listed && next != nil:
		s.ready.Push(&l.entry, priority)
		ps.overdue.note(&l.countedEntry)
		ps.opened.add(l)
		l.noteFreed()
	}
	l.noteOpen()
	return next
}

func (l *shareLine) runnable(*Scheduler) int {
	if l.review() == nil {
		return 0
	}
	return 1
}

func (l *shareLine) claim(s *Scheduler, t *Task) bool {
	if j := l.review(); j != nil && s.start(j, t) {
		return true
	}
	s.plans.overdue.note(&l.countedEntry)
	return false
}

// fitting counts the jobs in line whose shares are free: the first of each line that is
// listed, and as many of those behind as a short look finds.
func (s *Scheduler) fitting() int {
	n, budget := s.plans.opened.len, 1024
	if n == 0 || s.crew.count[starting] > 0 { // a line gets one worker started at a time
		return n
	}
	for l := range s.plans.opened.All() {
		more := max(l.fitting(budget)-1, 0)
		if n, budget = n+more, budget-more-1; budget <= 0 {
			break
		}
	}
	return n
}

// fitting counts, up to most, the first jobs of l's highest priority that could all take
// their shares and are sure to lack nothing else.
func (l *shareLine) fitting(most int) (n int) {
	free := l.stock.free()
	for e := l.jobs.Highest(); e != nil && n < most; e = e.Behind() {
		j := e.Value.(*Job)
		if free -= j.shareOf(l.stock).N; free < 0 || j.limited() || len(j.shares()) > 1 {
			break
		}
		n++
	}
	return n
}
