package sched

// What a scheduler does when a resource has freed or reserved a share for one of its
// lines of jobs: it reviews the line, and gives back a reservation that it cannot use.
// plans.news lists such lines. Those of another scheduler are told once the lock is released.
//
// Everything here but hearOf requires Scheduler.mu. hearOf takes it.

import (
	"slices"

	"github.com/bobbin/bobbin/internal/list"
)

// reviewLines acts on the news for the scheduler's own lines, and declines the
// reservations that it is not about to use. It leaves the news for other schedulers.
func (s *Scheduler) reviewLines() {
	ps := s.plans
	for !ps.keepers.Empty() && !s.mayKeep() {
		s.returnShares(ps.keepers.Front().Value, false)
	}
	for seen := 0; ; {
		for ; seen < len(ps.news); seen++ {
			if l := ps.news[seen]; l != nil && l.s == s {
				ps.news[seen] = nil
				l.noteFreed()
				l.review()
			}
		}
		if (!ps.reserved.Empty() || !ps.kept.Empty()) && !s.aboutToClaim() {
			if !s.mayKeep() || s.lacksPermit() {
				s.decline(&ps.kept)
			}
			s.decline(&ps.reserved)
		}
		if seen == len(ps.news) {
			return
		}
	}
}

// reviewListedLines follows a pause, in which lines stay listed though others take their shares.
func (s *Scheduler) reviewListedLines() {
	if ps := s.plans; ps != nil {
		ps.news = slices.AppendSeq(ps.news, ps.opened.All())
	}
}

// decline tells the stocks of these lines that no worker is coming.
func (s *Scheduler) decline(lines *list.List[shareLine]) {
	for l := range lines.All() {
		kept := l.stock.decline(l, l.mayKeep(l.head()), &s.plans.news)
		l.noteReservation(kept, kept)
	}
}

// giveUp lets others have what is reserved for l. It keeps its turn.
func (l *shareLine) giveUp() {
	l.stock.decline(l, false, &l.s.plans.news)
	l.noteReservation(false, false)
}

// noteReservation lists l in plans.reserved, plans.kept or neither.
func (l *shareLine) noteReservation(reserved, kept bool) {
	var to *list.List[shareLine]
	if ps := l.s.plans; kept {
		to = &ps.kept
	} else if reserved {
		to = &ps.reserved
	}
	if l.reservedIn == to {
		return
	}
	if l.reservedIn != nil {
		l.reservedIn.Remove(&l.inReserved)
	}
	if l.reservedIn = to; to != nil {
		to.PushBack(&l.inReserved, l)
	}
}

// takeNews returns the lines of other schedulers that must be told.
func (ps *plans) takeNews() (lines []*shareLine) {
	for _, l := range ps.news {
		if l != nil {
			lines = append(lines, l)
		}
	}
	clear(ps.news)
	ps.news = ps.news[:0]
	return lines
}

// hearOf has s review l, which is one of its lines. The caller must hold no lock.
func (s *Scheduler) hearOf(l *shareLine) {
	s.lock()
	s.plans.news = append(s.plans.news, l)
	s.unlock()
}
