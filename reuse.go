package bobbin

// The job of a task of Go that has terms is used again once a worker has run it. It is
// large, and allocating one for each task would cost over a third as much again.
//
// Invariant: a job is reused only when nothing else can reach it. So its submitter
// leaves it alone once it is queued, unless it has dependencies; then it is not reused.
//
// spareJobs.mu is a leaf lock.

import (
	"sync"
	"weak"

	"github.com/bobbin/bobbin/internal/sched"
	"github.com/bobbin/bobbin/internal/watch"
)

// A reusableJob has room for terms, and for one share.
type reusableJob struct {
	plannedJob
	terms terms
	share [1]sched.Share
	next  *reusableJob // guarded by spareJobs.mu
}

// spareJobs holds a pool's jobs weakly, so the next collection frees those of a
// burst. A sync.Pool would keep them until the one after.
type spareJobs struct {
	mu    sync.Mutex
	stack weak.Pointer[jobStack] // guarded by mu, as is the stack
}

type jobStack struct{ top *reusableJob }

// newJob returns an empty job for q, and room for its terms if it needs any.
func (p *Pool) newJob(q *request, traced bool) (*plannedJob, *terms) {
	if !q.needsTerms(traced) {
		return new(plannedJob), nil
	}
	j := p.spare.pop()
	if j == nil {
		j = new(reusableJob)
	}
	j.terms.Shares, j.terms.home = j.share[:0], j
	return &j.plannedJob, &j.terms
}

// reuse takes back j if it can. j came from newJob, and the scheduler has let go of it.
func (p *Pool) reuse(j *sched.Job) {
	if t := termsOfJob(j); len(t.after) == 0 && !watch.Looking() {
		home := t.home
		*home = reusableJob{}
		p.spare.push(home)
	}
}

func (s *spareJobs) pop() (j *reusableJob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stack := s.stack.Value(); stack != nil && stack.top != nil {
		j = stack.top
		stack.top, j.next = j.next, nil
	}
	return j
}

func (s *spareJobs) push(j *reusableJob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stack := s.stack.Value()
	if stack == nil {
		stack = new(jobStack)
		s.stack = weak.Make(stack)
	}
	stack.top, j.next = j, stack.top
}
