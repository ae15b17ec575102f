package sched

// The jobs that may pass others in a prompt line: one whose scheduler always has a worker. Each group
// with no pool has lines of its own, so a stock may have very many. A share that comes free
// calls only the oldest requests that it could serve, and each review of a line calls more
// if there is room. A call wakes a line, but reserves nothing for it.
//
// Invariants:
//   - A request is in promptRequests.waiting, or else is its line's want.called.
//   - A line whose request has been called is listed, or news for it is on its way.
//     So it will be reviewed.
//
// stock.mu guards all that is here.

import "github.com/bobbin/bobbin/internal/firstfit"

// promptRequests are those for one stock.
type promptRequests struct {
	waiting firstfit.Queue[*request]
	called  int64 // the total need of those that have been called
	ages    int64 // of the newest
}

// A request is a stock's record of such a job.
type request struct {
	line      *shareLine
	age, need int64
	inWaiting firstfit.Entry[*request]
}

// addRequest records that a job of l which passes needs n. The caller must then review l.
func (k *stock) addRequest(l *shareLine, n int64) *request {
	r := &request{line: l, need: n}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.prompt.ages++
	r.age, r.inWaiting.Value = k.prompt.ages, r
	k.prompt.waiting.Set(&r.inWaiting, r.age, r.need)
	return r
}

// removeRequest undoes addRequest. The caller must then review the line.
func (k *stock) removeRequest(r *request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.prompt.waiting.Remove(&r.inWaiting); r.line.called == r {
		k.endCall(r)
	}
}

// callRequests calls those that could pass, and adds their lines to news. It stops at a
// line that has been called already, whose review will go on. It requires k.mu.
func (k *stock) callRequests(news *[]*shareLine) {
	for p := &k.prompt; ; {
		e := p.waiting.First(beyond(k.Size-k.used, k.reserved+p.called))
		if e == nil || e.Value.line.called != nil {
			return
		}
		r := e.Value
		p.waiting.Remove(e)
		r.line.called = r
		p.called += r.need
		*news = append(*news, r.line)
	}
}

// restoreRequest gives back its place to a request of l that was called in vain. It requires k.mu.
func (k *stock) restoreRequest(l *shareLine) {
	if r := l.called; r != nil {
		k.endCall(r)
		k.prompt.waiting.Set(&r.inWaiting, r.age, r.need)
	}
}

// endCall stops counting r, which has been called. It requires k.mu.
func (k *stock) endCall(r *request) {
	r.line.called = nil
	k.prompt.called -= r.need
}
