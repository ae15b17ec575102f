package sched

// The awaited jobs of prompt lines: those whose scheduler always has a worker. Each group
// with no pool has lines of its own, so a stock may have very many. A share that comes free
// calls only the oldest requests that it could serve, and their lines pass on what is left.
//
// Invariants:
//   - A request is in promptRequests.waiting, or else in its line's want.called.
//   - A line with a request that has been called is listed, or news for it is on its way.
//     So it will be reviewed.
//
// family.mu guards all that is here.

import (
	"github.com/bobbin/bobbin/internal/firstfit"
	"github.com/bobbin/bobbin/internal/list"
)

// promptRequests are those for one stock.
type promptRequests struct {
	waiting firstfit.Queue[*request]
	called  int64 // what the others need
	ages    int64 // of the newest
}

// A request is a stock's record of such a job.
type request struct {
	line      *shareLine
	age, need int64
	inWaiting firstfit.Entry[*request]
	inCalled  list.Link[request]
}

// addRequest records that an awaited job of l needs n. The caller must then review l.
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
	if k.prompt.waiting.Remove(&r.inWaiting); r.inCalled.Listed() {
		r.line.called.Remove(&r.inCalled)
		k.prompt.called -= r.need
	}
}

// callRequests calls those that could pass, and adds their lines to news. It requires k.mu.
func (k *stock) callRequests(news *[]*shareLine) {
	for p := &k.prompt; ; {
		e := p.waiting.First(k.Size - k.used - k.reserved - p.called)
		if e == nil {
			return
		}
		r := e.Value
		if r.line.called.Empty() {
			*news = append(*news, r.line)
		}
		p.waiting.Remove(e)
		r.line.called.PushBack(&r.inCalled, r)
		p.called += r.need
	}
}

// restoreRequests gives back their places to those of l that were called in vain. It requires k.mu.
func (k *stock) restoreRequests(l *shareLine) {
	for r := range l.called.All() {
		l.called.Remove(&r.inCalled)
		k.prompt.called -= r.need
		k.prompt.waiting.Set(&r.inWaiting, r.age, r.need)
	}
}
