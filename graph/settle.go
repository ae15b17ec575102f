package graph

// How a run ends, and what becomes of its outcome. See run.go for the invariants.
// Every function here requires Graph.mu, unless it takes it or says otherwise.

import "context"

// want counts a slot of a among those that need r.
func (a *ask) want(r *run) {
	if a.wants++; a.wants == 1 && a.by != nil {
		a.by.asks.PushBack(&a.byLink, a)
		a.by.strayed = a.by.strayed || a.by.abandoned.Load()
	}
	if r.wanted++; r.component != nil && !a.by.sharesCycleWith(r) {
		r.component.wanted++
	}
}

// release undoes want. It appends to abandoned the runs that nobody wants now,
// which the caller must pass to [Graph.cancel].
func (a *ask) release(r *run, abandoned []*run) []*run {
	if a.wants--; a.wants == 0 && a.by != nil {
		a.by.asks.Remove(&a.byLink)
	}
	if r.node.run != r {
		return abandoned
	}
	if r.wanted--; a.by.sharesCycleWith(r) {
		return abandoned
	}
	if r.deserted = true; r.component != nil {
		return r.component.release(abandoned)
	}
	if r.wanted == 0 {
		return r.abandon(abandoned)
	}
	return abandoned
}

func (r *run) abandon(abandoned []*run) []*run {
	r.shared = true
	r.abandoned.Store(true)
	if p := r.phase(); p == queued || p == crashed {
		r.end(&outcome{failure: failureAt(r.node, context.Canceled)}, true)
	}
	return append(abandoned, r)
}

// cancel cancels the tasks of runs, and of those that only they wanted. No lock may be held.
func (g *Graph) cancel(runs []*run) {
	for ; len(runs) > 0; runs = runs[1:] {
		r := runs[0]
		if !r.submitted.Load() {
			continue // submit will cancel it
		}
		if r.future.Cancel(); r.ctx != nil { // no task begins once it is abandoned
			r.ctx.cancel()
		}
		g.mu.Lock()
		for a := range r.asks.All() {
			if a.endsWithAsker() {
				runs = a.releaseAll(runs)
			}
		}
		g.mu.Unlock()
	}
}

// finish ends r, whose task is about to return.
func (g *Graph) finish(r *run, o *outcome, transient bool) {
	idle := r.close()
	g.mu.Lock()
	defer g.mu.Unlock()
	r.shared = r.shared || !idle
	r.end(o, transient)
}

// noteCrash is deferred by the task of r, and lets any panic go on to the pool.
func (g *Graph) noteCrash(r *run) {
	if r.phase() == over {
		return
	}
	r.close()
	g.mu.Lock()
	defer g.mu.Unlock()
	r.shared = true
	r.setPhase(crashed)
	r.crashedAt = g.unkept.Add(1) // a call that begins after now must try again
	if r.abandoned.Load() {
		r.abandon(nil)
	}
}

// lose ends r, whose future has settled with err, unless it has ended.
func (g *Graph) lose(r *run, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch r.phase() {
	case queued:
		// A stopped pool refuses some askers and not others, so each tries for itself.
		r.setPhase(over)
		r.outcome, r.refused = &outcome{failure: failureAt(r.node, err), changed: never}, true
		r.detach()
	case crashed:
		r.end(&outcome{failure: failureAt(r.node, err)}, true)
	}
}

// end gives r its outcome, and settles it unless it must wait for its cycle.
func (r *run) end(o *outcome, transient bool) {
	// It may have failed for want of an answer, and has no edge to that key.
	transient = transient || o.failure != nil && (r.forsook || !r.asks.Empty())
	r.mu.Lock()
	r.setPhase(over)
	r.outcome, r.tainted = o, r.tainted || transient
	r.mu.Unlock()

	switch stats := &r.graph.stats; {
	case r.computed:
		if stats.Computed++; o.failure != nil {
			stats.Failed++
		}
	case !r.tainted:
		stats.Reused++
	}
	if r.component != nil {
		r.component.settleIfOver()
		return
	}
	o.since, o.until = r.holds()
	if r.cutShort() || o.since > o.until { // or its inputs never held all at once
		r.detach()
	} else {
		r.publish()
	}
}

// cutShort reports whether the outcome may rest on the askers' having given up.
func (r *run) cutShort() bool { return r.tainted && r.abandoned.Load() }

// holds returns the revisions in which all of r's inputs are known to hold. They can
// begin before r did. Otherwise a key that is computed anew for each call would never
// hold together with an earlier answer while any other key kept changing.
func (r *run) holds() (since, until revision) {
	since, until = max(r.base, r.since), r.graph.now()
	if r.node.readRare().invalidated > r.start {
		return since, r.start
	}
	for i := range r.deps {
		if e := &r.deps[i]; e.seen < until && !e.holds() {
			until = e.seen
		}
	}
	// An answer that holds again now may have been different in between.
	for i := range r.deps {
		if e := &r.deps[i]; e.seen < until {
			since = max(since, e.to.current.Load().since)
		}
	}
	return since, until
}

func (r *run) detach() {
	r.node.run = nil
	r.graph.stats.Pending--
}

// publish leaves r's outcome in its node, for the askers to find.
func (r *run) publish() {
	r.detach()
	g, n, o := r.graph, r.node, r.outcome
	if r.profiled() || r.tainted || n.rare != nil {
		rare := n.writeRare()
		rare.task, rare.unkept = r.id, nil
	}
	if r.tainted {
		o.changed, n.rare.unkept, n.rare.unkeptAt = never, o, r.crashedAt
		if r.crashedAt == 0 {
			n.rare.unkeptAt = g.unkept.Add(1)
		}
		return
	}
	if o.changed == 0 {
		o.changed = max(r.start, o.since)
	}
	n.last = o
	if n.setDeps(r.deps); o.until == g.now() {
		n.current.Store(o)
	}
}
