package sched

// Taking a job's shares and giving them back. A job takes all its shares or none,
// as it is claimed, so one that lacks a worker has none.
//
// Everything here requires Scheduler.mu.

func (j *Job) shareOf(k *stock) *Share {
	shares := j.shares()
	for i := range shares {
		if shares[i].stock == k {
			return &shares[i]
		}
	}
	return nil
}

// smallestFirst returns a priority that ranks j by its share of k.
func (j *Job) smallestFirst(k *stock) int { return -int(min(j.shareOf(k).N, Unlimited)) }

// shortOf returns a stock that j could not take its share of, or nil.
func (s *Scheduler) shortOf(j *Job) *stock {
	for _, sh := range j.shares() {
		if s.plans.lines.Get(sh.stock) != nil || !sh.stock.has(sh.N) {
			return sh.stock
		}
	}
	return nil
}

// takeShares takes all the shares of j, or else none and returns the stock that it lacks.
func (s *Scheduler) takeShares(j *Job) (short *stock) {
	shares := j.shares()
	if len(shares) == 0 {
		return nil
	}
	ps, terms := s.plans, j.Plan.Terms
	if terms.line != nil {
		j.shareOf(terms.line.stock).hadTurn = true
	}
	betweenTries := len(shares) > 1 && terms.keep.misses >= patience && !terms.mayTry(s)
	for i := range shares {
		sh := &shares[i]
		l := ps.lines.Get(sh.stock)
		behind := l != nil && l.head() != j
		if behind {
			l = nil
		}
		// What may not be kept for j must be used now, or jobs that lack
		// only each other's turns would swap lines without end.
		pass := j.passes(sh) || i > 0 && betweenTries && sh.hadTurn
		// One that is in line for another share has had its wait.
		if (!behind || pass || sh.kept || j.Plan.stage == Short) && sh.stock.take(sh, l, pass, &ps.news) {
			if sh.hadTurn = true; l != nil {
				l.served(j)
			}
			continue
		}
		reorder := sh.kept && terms.keep.lose()
		keep := i > 0 && j.miss() && !betweenTries && !reorder
		for at := range shares {
			if other := &shares[at]; at < i || other.kept {
				other.stock.give(other, at < i, at < i && keep, &ps.news)
			}
		}
		if keep {
			s.beginKeep(j)
		} else {
			s.endKeep(j)
		}
		if short = sh.stock; reorder {
			terms.takeFirst(terms.line.stock)
		}
		return short
	}
	s.endKeep(j)
	return nil
}

// returnShares gives back what j has taken, if it has, or what is kept for it.
func (s *Scheduler) returnShares(j *Job, taken bool) {
	shares := j.shares()
	if len(shares) > 0 {
		s.endKeep(j)
	}
	for i := range shares {
		if sh := &shares[i]; taken || sh.kept {
			sh.stock.give(sh, taken, false, &s.plans.news)
		}
	}
}
