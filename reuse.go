package bobbin

// The job of a task of Go is used again once a worker has run it, if the scheduler has
// let go of it. Allocating one for each task would cost a tenth to a third as much again.
//
// Invariant: a job is reused only when nothing else can reach it. So its submitter
// leaves it alone once it is queued, unless it has dependencies; then it is not reused.

import (
	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/spare"
)

// A jobWithTerms has room for those, and for one share.
type jobWithTerms struct {
	plannedJob
	terms terms
	share [1]sched.Share
}

type spareJobs struct {
	noTerms   spare.Stack[sched.Job] // each still points to its plan
	withTerms spare.Stack[jobWithTerms]
}

// get returns an empty job with an empty plan, and room for terms if it needs any.
func (s *spareJobs) get(needsTerms bool) (*sched.Job, *sched.Plan, *terms) {
	if !needsTerms {
		if j := s.noTerms.Get(); j != nil {
			return j, j.Plan, nil
		}
		j := new(plannedJob)
		return &j.Job, &j.plan, nil
	}
	j := s.withTerms.Get()
	if j == nil {
		j = new(jobWithTerms)
	}
	j.terms.Shares, j.terms.home = j.share[:0], j
	return &j.Job, &j.plan, &j.terms
}

// put takes back j if it can. j came from get, and the scheduler has let go of it.
func (s *spareJobs) put(j *sched.Job) {
	switch t := termsOfJob(j); {
	case t == nil && s.noTerms.Wants():
		plan := j.Plan
		*j = sched.Job{}
		*plan = sched.Plan{}
		j.Plan = plan
		s.noTerms.Put(j)
	case t != nil && len(t.after) == 0 && s.withTerms.Wants():
		home := t.home
		*home = jobWithTerms{}
		s.withTerms.Put(home)
	}
}
