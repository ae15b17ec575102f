package profile

import (
	"cmp"
	"slices"
	"time"
)

// A draft is a copy of a ledger on its way to being a Profile. It shares
// nothing with the ledger, so it can be finished with no lock held.
type draft struct {
	Profile
	spans      []packedSpan
	spanLimit  int
	queueSizes []int // of the pools

	links     []link
	linksLost bool
	linksFrom time.Duration
}

// draft copies the ledger as of now, and adds to the copy what has not ended.
func (l *ledger) draft(now time.Duration, unfinished []origin, alive []*liveWorker) *draft {
	accounts, tallies := make([]account, len(unfinished)), make([]tally, len(unfinished))
	for i := range unfinished {
		accounts[i], tallies[i] = l.account(&unfinished[i].kind, &unfinished[i].note), newTally()
		tallies[i].add(&unfinished[i].note, 0)
		l.cover(&accounts[i], &tallies[i])
	}
	for info := range l.limits {
		i := l.pool(info, now)
		l.readLimit(i, info)
		l.pools[i].gauge.read(info)
	}
	last := l.process.read()

	d := &draft{Profile: l.book, spanLimit: l.spanLimit, links: l.links.values(0), linksLost: l.linksLost, linksFrom: l.linksFrom}
	d.Wall = now
	d.Process = *(*Process)(nil).plus(l.process.first, last)
	d.Shares, d.Holds = slices.Clone(d.Shares), slices.Clone(d.Holds)
	d.Pauses = l.process.pauses.values(0)
	d.Bands = l.bands.values(len(l.phases))
	d.OmittedBands = l.bands.added - int64(len(d.Bands))
	d.spans = l.spans.values(len(unfinished))
	d.OmittedSpans = l.spans.added - int64(len(d.spans))
	d.copyPhases(l, last)
	d.copyPools(l)
	d.copyWorkers(alive)
	d.Names = slices.Clone(d.Names)

	slowest := l.slowest
	soFar := map[int]*taskTimes{} // by name
	for i := range unfinished {
		at, n := &accounts[i], &unfinished[i].note
		d.credit(at, &tallies[i])
		var span packedSpan
		span.set(at, n)
		l.addHold(&d.Profile, at.pool, &unfinished[i].hold, &span)
		d.spans = append(d.spans, span)
		slowest.add(&span, l.spans.added+1+int64(i))
		if soFar[at.name] == nil {
			soFar[at.name] = new(taskTimes)
		}
		soFar[at.name].add(n)
	}
	d.Slowest = slowest.spans(func(task *ranked) Span { return d.unpack(&task.span) })
	d.setDistributions(l.times, soFar)
	return d
}

func (d *draft) copyPhases(l *ledger, last reading) {
	d.Phases = slices.Clone(d.Phases)
	states := slices.Clone(l.phases)
	for i := len(states) - 1; i >= 0; i-- {
		s, phase := &states[i], &d.Phases[i]
		if phase.Parent != None {
			states[phase.Parent].cover(s.start, s.lastTask)
		}
		phase.Scopes = s.entered
		phase.Start, phase.End, phase.Wall = s.extent(d.Wall)
		if from, to := s.tail(d.Wall); to > from {
			d.Bands = append(d.Bands, Band{i, from, to})
		}
		if s.open > 0 {
			phase.Process = phase.Process.plus(s.opened, last)
		}
		if phase.Process = clone(phase.Process); phase.Process != nil {
			phase.Process.CPU = clone(phase.Process.CPU)
		}
	}
}

func (d *draft) copyPools(l *ledger) {
	d.Pools = slices.Clone(d.Pools)
	for i := range d.Pools {
		pool, s := &d.Pools[i], &l.pools[i]
		pool.Start, pool.End, pool.Wall = s.extent(d.Wall)
		pool.PeakWorkers = s.peak
		if s.unlimited {
			pool.Limit = 0
		}
		d.Queues = append(d.Queues, Queue{Pool: i, Peak: int(s.gauge.peak.Load()), Time: s.queued})
		d.queueSizes = append(d.queueSizes, s.queueSize)
	}
}

// setDistributions describes each name and pool, from the times of the tasks that
// have ended and of those that are running. It changes only the latter.
func (d *draft) setDistributions(ended []taskTimes, soFar map[int]*taskTimes) {
	poolTimes := make([]taskTimes, len(d.Pools))
	for i := range d.Names {
		name, times := &d.Names[i], &ended[i]
		if all := soFar[i]; all != nil {
			all.merge(times)
			times = all
		}
		name.Wait, name.Run = times.wait.distribution(), times.run.distribution()
		if name.Pool != None {
			poolTimes[name.Pool].merge(times)
		}
	}
	for i := range d.Pools {
		d.Pools[i].Wait, d.Pools[i].Run = poolTimes[i].wait.distribution(), poolTimes[i].run.distribution()
	}
}

func (d *draft) copyWorkers(alive []*liveWorker) {
	d.Workers = slices.Clone(d.Workers)
	for i := range d.Workers {
		d.Workers[i].CPU = clone(d.Workers[i].CPU)
	}
	for _, w := range alive {
		w.addLifetime(&d.Workers[w.index], d.Wall)
	}
}

// finish works out what follows from the records, and trims the timeline.
func (d *draft) finish() *Profile {
	for i := range d.Workers {
		w := &d.Workers[i]
		lifetime := w.Idle
		if !w.Merged {
			lifetime = w.End - w.Start
		}
		w.Idle = max(lifetime-w.Busy, 0)
	}
	for i := range d.Names {
		if name := &d.Names[i]; name.Pool != None {
			d.Pools[name.Pool].add(&name.Totals)
		}
	}
	d.Shares = orNil(slices.DeleteFunc(d.Shares, func(s Share) bool { return s.Tasks == 0 && s.Busy == 0 }))
	for _, share := range d.Shares {
		phase := &d.Phases[share.Phase]
		phase.Tasks += share.Tasks
		phase.Busy = sum(phase.Busy, share.Busy)
	}
	for i := range d.Phases {
		d.Phases[i].Longest = cleanName(d.Phases[i].Longest)
	}
	d.setUtilization()
	ties := d.sortSpans()
	d.trimTimeline()
	d.Path = newPath(&d.Profile, ties, d.links, max(d.timelineStart(), d.linksFrom), d.OmittedSpans > 0 || d.linksLost)
	d.raisePeaks()
	return new(d.Profile) // a copy, so that the packed spans can go
}

func (d *draft) setUtilization() {
	// busy[i] is the workers' busy time per pool, for phase i and those below it.
	busy := make([]map[int]float64, len(d.Phases))
	for i := range busy {
		busy[i] = map[int]float64{}
	}
	for _, share := range d.Shares {
		if share.Worker != None {
			busy[share.Phase][share.Pool] += float64(share.Busy)
		}
	}
	widths := d.poolWidths()
	for i := len(d.Phases) - 1; i >= 0; i-- {
		phase := &d.Phases[i]
		var used, offered float64
		for j, spent := range busy[i] {
			pool := &d.Pools[j]
			together := min(phase.Wall, pool.Wall, min(phase.End, pool.End)-max(phase.Start, pool.Start))
			used += spent
			offered += max(float64(together)*widths[j], spent)
			if phase.Parent != None {
				busy[phase.Parent][j] += spent
			}
		}
		if offered > 0 {
			phase.Utilization = new(used / offered)
		}
	}
}

// poolWidths returns how many workers each pool had to give: its limit, or if it
// has none, how many were alive on average.
func (d *draft) poolWidths() []float64 {
	widths := make([]float64, len(d.Pools))
	for i := range d.Pools {
		widths[i] = float64(d.Pools[i].Limit)
	}
	for _, w := range d.Workers {
		if pool := &d.Pools[w.Pool]; pool.Limit == 0 && pool.Wall > 0 {
			widths[w.Pool] += float64(sum(w.Busy, w.Idle)) / float64(pool.Wall)
		}
	}
	return widths
}

// sortSpans unpacks the newest spans into Spans, and returns their ties.
func (d *draft) sortSpans() []ties {
	kept := upTo(len(d.spans))
	if extra := len(kept) - d.spanLimit; extra > 0 {
		end := func(i int) time.Duration { return d.spans[i].start + d.spans[i].run }
		slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(end(a), end(b)), a-b) })
		kept = kept[extra:]
		d.OmittedSpans += int64(extra)
	}
	slices.SortFunc(kept, func(a, b int) int {
		if first, second := d.spans[a].start, d.spans[b].start; first != second {
			return cmp.Compare(first, second)
		}
		return cmp.Or(compareSpans(d.unpack(&d.spans[a]), d.unpack(&d.spans[b])), a-b)
	})
	d.Spans = make([]Span, len(kept))
	all := make([]ties, len(kept))
	for i, k := range kept {
		d.Spans[i], all[i] = d.unpack(&d.spans[k]), d.spans[k].ties
	}
	return all
}

func (d *draft) trimTimeline() {
	slices.SortFunc(d.Bands, func(a, b Band) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.Phase-b.Phase) })

	// The runtime dates pauses by the wall clock. They have no place on the
	// timeline if that was set meanwhile, or if ours is synctest's.
	d.Pauses = slices.DeleteFunc(d.Pauses, func(p Pause) bool { return p.Start < 0 || p.End > d.Wall })
	d.OmittedPauses = max(d.Process.GCs-int64(len(d.Pauses)), 0)

	d.Spans, d.Bands, d.Pauses = orNil(d.Spans), orNil(d.Bands), orNil(d.Pauses)
}

// compareSpans orders spans by start, and a task before those that it ran. Only
// equal spans tie, so that the order does not depend on a file's.
func compareSpans(a, b Span) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(cmp.Compare(b.Run, a.Run), a.Worker-b.Worker, cmp.Compare(b.Wait, a.Wait), cmp.Compare(a.Busy, b.Busy),
		a.Phase-b.Phase, a.Pool-b.Pool, cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Held, b.Held), cmp.Compare(a.HeldBy, b.HeldBy))
}

// orNil makes an empty list nil, as it is when read back.
func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
