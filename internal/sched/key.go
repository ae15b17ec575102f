package sched

// Keys. A line lets one job through at a time, and the next once that has started
// and the key has room. So its jobs start in order, and keys take turns.
//
// Invariants:
//   - A line has a key exactly while a job or a blocked submitter refers to it.
//   - The demands in a line have its holder, unless the pool has been aborted or the line is in
//     plans.moved. It stays there only while their waiters have nothing to do about the holder.
//     So as a rule a key moves on at one cost however many tasks wait for it.
//
// Everything here requires Scheduler.mu.

import (
	"slices"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/internal/rank"
)

type keyLine struct {
	key     any
	users   int
	queued  int                 // places taken, of KeyQueueSize
	holders int                 // jobs that have the key
	last    *Job                // the one that got it last, until that is retired
	lastID  uint64              // its ID, which stays
	front   *front              // nil until a demand needs it
	jobs    rank.Queue[source]  // in line, all at one priority
	near    int                 // those at the front of jobs that are near
	counted int                 // its part of plans.near
	far     *rank.Entry[source] // the first of the rest, or nil
	later   rank.Queue[source]  // those that have yet to join the line
	blocked *keyBlocked         // nil while no submitter waits for a place
	target  caller.Target       // what a holder is part of, if it is no future and in no group

	droppable *rank.Queue[*Job] // its part of plans.droppable; nil unless it can be full
	turn      *keptTurn         // from the drop of a holder until that is retired
	open      *openTime         // nil until a job that is traced has been in line
}

// A standing is how far a job has come at its key.
type standing uint8

const (
	near   standing = iota + 1 // it is in line, but PerKey has room for it once those ahead have started
	holder                     // it has the key
)

// keyBlocked is the submitters that wait for a place in a key.
type keyBlocked struct {
	line
	departures uint64 // places given back since the first of them came
}

// A front stands for the head of a line in demands.
type front struct {
	Job
	inMoved list.Link[keyLine]
}

// keyLine returns the line of key. The caller must drop it, or give it to a job.
func (s *Scheduler) keyLine(key any) *keyLine {
	ps := s.planning()
	k := ps.keys.Get(key)
	if k == nil {
		if k = ps.spareKeys.Get(); k == nil {
			k = new(keyLine)
		}
		k.key = key
		ps.keys.Set(key, k)
	}
	k.users++
	return k
}

// drop ends one use of k. After the last it is empty, and may serve another key.
func (k *keyLine) drop(s *Scheduler) {
	if k.users--; k.users > 0 {
		return
	}
	ps := s.plans
	if ps.keys.Delete(k.key); k.front != nil {
		ps.moved.Remove(&k.front.inMoved) // a demand may still refer to k
	} else if ps.spareKeys.Wants() {
		k.key, k.lastID, k.open = nil, 0, nil
		ps.spareKeys.Put(k)
	}
}

func (k *keyLine) full(s *Scheduler) bool { return k.queued >= s.cfg.KeyQueueSize }

// block puts b in line for a place.
func (k *keyLine) block(b *submitter) {
	if k.blocked == nil {
		k.blocked = new(keyBlocked)
	}
	k.blocked.add(b, k.blocked.departures+uint64(k.queued))
}

func (k *keyLine) unblock(b *submitter) {
	if k.blocked.remove(b); k.blocked.len == 0 {
		k.blocked = nil
	}
}

// free gives back a place, which the next blocked submitter takes. Tasks that have gone
// beyond the key's size may keep it full, but cannot make that one wait longer.
func (k *keyLine) free(s *Scheduler) {
	if k.queued--; k.blocked == nil {
		return
	}
	k.blocked.departures++
	for k.blocked != nil && (!k.full(s) || k.blocked.isDue(k.blocked.departures)) {
		b := k.blocked.first()
		s.leaveLine(b)
		k.queued++
		s.joinLine(b)
	}
}

func (k *keyLine) mayGive(s *Scheduler) bool {
	return k.holders < s.cfg.PerKey && (k.last == nil || k.last.Plan.started)
}

func (k *keyLine) join(s *Scheduler, j *Job) {
	if k.jobs.Len() == 0 && k.mayGive(s) {
		k.give(s, j)
		return
	}
	k.jobs.Push(&j.entry, 0)
	if s.move(j, InLine); k.far == nil {
		k.far = &j.entry
	}
	if h := j.held(); h != nil {
		h.open = k.noteOpen(s).total
	}
	k.markNear(s)
}

// markNear finds the jobs that enough free workers would start at once, so that reports
// do not take them for held. It stops at one that may lack something else.
func (k *keyLine) markNear(s *Scheduler) {
	for k.far != nil && k.holders+k.near < s.cfg.PerKey {
		j := k.far.Value.(*Job)
		if j.contends() || k.last != nil && k.last.contends() {
			break
		}
		if h := j.held(); h != nil {
			h.discount(InLine, k.noteOpen(s))
			h.note(s, InLine)
		}
		k.far, j.Plan.atKey = k.far.Behind(), near
		k.near++
	}
	k.countNear(s)
}

// countNear brings plans.near up to date. Behind a job that has been withdrawn, and has
// yet to be retired, nothing can start.
func (k *keyLine) countNear(s *Scheduler) {
	n := k.near
	if n > 0 && k.last != nil && k.last.Plan.stage == withdrawn {
		n = 0
	}
	s.plans.near, k.counted = s.plans.near+n-k.counted, n
}

// remove takes j out of line.
func (k *keyLine) remove(s *Scheduler, j *Job) {
	if j.Plan.atKey == near {
		j.held().note(s, Ready)
		j.Plan.atKey = 0
		k.near--
		k.countNear(s)
	} else {
		if h := j.held(); h != nil {
			h.discount(InLine, k.noteOpen(s))
		}
		if k.far == &j.entry {
			k.far = j.entry.Behind()
		}
	}
	k.jobs.Remove(&j.entry)
}

func (k *keyLine) give(s *Scheduler, j *Job) {
	if h := j.held(); h != nil && s.cfg.PerKey == 1 {
		h.Ahead, k.lastID = k.lastID, j.ID
	}
	k.holders++
	if k.last, j.Plan.atKey = j, holder; j.Target == nil && j.Go != nil && s.cfg.PerKey == 1 {
		j.Target = &k.target
	}
	if f := k.front; f != nil && !f.inMoved.Listed() {
		s.plans.moved.PushBack(&f.inMoved, k)
	}
	if s.makeReady(j); k.turn != nil {
		k.turn.giveTo(j)
	}
}

// catchUp gives k's holder to the demands in its line, unless an abort is about to end them.
func (k *keyLine) catchUp(s *Scheduler) {
	if f := k.front; f != nil && f.inMoved.Listed() {
		if s.plans.moved.Remove(&f.inMoved); !s.cfg.Owner.Node.Ended() {
			s.changed(&f.Job)
		}
	}
}

// catchUpLines calls catchUp on every line, if a parked waiter may have to run a task
// once that many more workers are occupied.
func (s *Scheduler) catchUpLines(claiming int) {
	moved := &s.plans.moved
	if moved.Empty() {
		return
	}
	free := s.hasFreeWorker() && s.crew.count[occupied]+claiming < s.allowed()
	prompt := free && s.aboutToClaim() && !s.cfg.SlowStart
	for !moved.Empty() && (!prompt && !s.helpers.Empty() || !free && !s.offers.Empty()) {
		moved.Front().Value.catchUp(s)
	}
}

// forget has the demands in a line let go of j, which was its holder.
func (f *front) forget(s *Scheduler, j *Job) {
	for dj := range j.inDemands.All() {
		if by := dj.demand.jobs.Get(&f.Job); by != nil && slices.Contains(by.needs, dj) {
			by.needs = nil
			s.dropDemanded(dj)
		}
	}
}

// heldUp returns the front of the line whose key j has, or nil.
func (j *Job) heldUp() *front {
	if p := j.Plan; p != nil && p.key != nil && p.key.last == j {
		return p.key.front
	}
	return nil
}

func (k *keyLine) advance(s *Scheduler) {
	if e := k.jobs.Highest(); e != nil && k.mayGive(s) {
		j := e.Value.(*Job)
		k.remove(s, j)
		k.give(s, j)
	}
	k.markNear(s)
}

func (k *keyLine) retire(s *Scheduler, j *Job) {
	if j.Plan.key = nil; j.Plan.atKey == holder {
		if k.holders--; k.last == j {
			if k.last = nil; k.front != nil {
				k.front.forget(s, j)
			}
		}
		if k.open != nil {
			k.noteOpen(s)
		}
	}
	if k.advance(s); j.Plan.atKey == holder && !j.Plan.started {
		k.turn = nil
	}
	k.drop(s)
}

// ahead returns what j, which is in line, waits for, or nil. It requires a PerKey of 1.
// All wait for k.front, and that for the holder. So a demand's size does not depend on
// the line's, and it has one record to update when the key moves on.
func (k *keyLine) ahead(j *Job) *Job {
	if k.front == nil {
		k.front = &front{Job: Job{Plan: &Plan{stage: InLine, key: k}}}
	}
	if j == &k.front.Job {
		return k.last
	}
	return &k.front.Job
}
