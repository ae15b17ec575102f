package main

import (
	"cmp"
	"slices"
)

// A table is a titled list of rows. A file adds its own like this:
//
//	func init() {
//		addTable(table{order: 50, title: "Loops", rows: []row{{
//			name:   "For, empty items",
//			size:   1_000_000,
//			target: faster(3),
//			bobbin: func(t *trial) {
//				// Set up here, off the clock.
//				t.measure(func() {
//					// Do t.n operations, each calling t.tick, and wait for them.
//				})
//			},
//			peers: []contender{{name: "errgroup", run: errgroupLoop}},
//		}}})
//	}
type table struct {
	order int // tables are printed from the lowest order up
	title string
	rows  []row
}

func (t table) fullName(r row) string { return t.title + "/" + r.name }

var tables []table

func addTable(t table) {
	tables = append(tables, t)
	slices.SortStableFunc(tables, func(a, b table) int { return cmp.Compare(a.order, b.order) })
}

// A row is one piece of work, done by bobbin and by each peer.
type row struct {
	name      string
	size      int    // operations in one trial
	testSize  int    // the size under go test, if testSizeDefault does not suit
	maxRounds int    // caps -rounds for a slow row; 0 is no cap
	busy      int    // goroutines that compute meanwhile; see [trial.batches]
	metric    metric // the zero value is time per operation
	target    target // the zero value only reports
	stretch   target // a hope rather than a promise, printed apart
	bobbin    func(*trial)
	peers     []contender
}

// testSizeDefault is the size at which go test runs a row.
const testSizeDefault = 200

// A contender is one way of doing a row's work.
type contender struct {
	name  string
	run   func(*trial)
	aside bool // printed, but the target is not measured against it
}

// contenders returns bobbin followed by the peers.
func (r row) contenders() []contender {
	return append([]contender{{name: "bobbin", run: r.bobbin}}, r.peers...)
}

// capRounds returns how many rounds the row gets of those asked for.
func (r row) capRounds(asked int) int { return min(asked, cmp.Or(r.maxRounds, asked)) }

// try has one contender do the row's work once.
func (r row) try(c contender) *trial {
	t := &trial{n: r.size, busy: r.busy}
	c.run(t)
	return t
}

// briefly cuts run's trials short. It is for a peer that is far behind the
// best, and whose cost for an operation does not depend on their number.
func briefly(run func(*trial)) func(*trial) {
	return func(t *trial) {
		t.n = min(t.n, 40_000)
		run(t)
	}
}

// measured returns the row's metric, or the default.
func (r row) measured() metric {
	if r.metric.of == nil {
		return timePerOp
	}
	return r.metric
}

// tenfold returns the same row at ten times the size, with fewer rounds.
func (r row) tenfold() row {
	r.name += ", ten times the size"
	r.size *= 10
	r.maxRounds = 3
	return r
}

// A metric is the figure that a row takes from each trial. Less is better.
type metric struct {
	unit string
	of   func(*trial) float64
}

var (
	timePerOp   = metric{"ns", func(t *trial) float64 { return float64(t.elapsed) / float64(t.n) }}
	totalTime   = metric{"ms", func(t *trial) float64 { return t.elapsed.Seconds() * 1e3 }}
	bytesPerOp  = metric{"B", func(t *trial) float64 { return float64(t.bytes) / float64(t.n) }}
	allocsPerOp = metric{"allocs", func(t *trial) float64 { return float64(t.allocs) / float64(t.n) }}
)

// reported is the metric of a row whose contenders work out their own figure
// and pass it to [trial.report].
func reported(unit string) metric {
	return metric{unit, func(t *trial) float64 { return t.figure }}
}
