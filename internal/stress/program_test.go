package stress

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/list"
	"github.com/bobbin/bobbin/live"
)

// Every timer is set for a whole number of ticks. So timers race each other, and
// a program that is inspected each tick is inspected whenever it is blocked.
const tick = 10 * time.Millisecond

// A program is one random use of the library, and what is known to be true of it.
type program struct {
	// Set before the first round.
	seed   uint64
	name   string
	dice   dice // the main goroutine's
	odds   odds
	steps  []step // each as often as its weight
	budget int    // the most steps that one client sets off
	ctx    context.Context
	slots  *slots

	schedules bool // it uses the scheduling options
	resources [resourceCount]resource

	trace   *traceCounts  // nil unless traced
	monitor *live.Monitor // nil unless monitored
	shared  []*pool       // the pools that every actor knows
	owners  []*owner      // those, and their scopes

	// Each first set gains an owner before the call, and each second after it.
	stopping, stopped sharedSet
	aborting, aborted sharedSet
	joining, joined   sharedSet
	cancelled         sharedSet // the contexts that these were made from have ended

	hookDice  atomic.Uint64
	ownerIDs  atomic.Int32
	torrents  atomic.Int32 // that it may still start
	clients   atomic.Int32 // goroutines of the program's own
	naps      atomic.Int32 // goroutines that the clock will wake
	callbacks atomic.Int32 // registered on contexts that must end
	unpooled  counts       // of RunGroup's tasks
	unheard   atomic.Int32 // submits whose OnDone has yet to run
	delays    atomic.Int32 // that it has drawn
	timersEnd atomic.Int64 // when the last delay or backoff is over
	snapshots atomic.Int64
	failed    atomic.Bool

	inspections int64

	mu      sync.Mutex // guards the rest
	pools   []*pool    // shared and private
	groups  list.List[group]
	futures []*future // that nobody has seen settle
	failure string
}

// odds says how rare each event is: one in so many, or never if 0.
type odds struct {
	fail, panic, goexit, nap, yield, hook, torrent int
	options                                        optionOdds
}

type programKey struct{}

func newProgram(seed uint64) *program {
	w := &program{seed: seed, name: fmt.Sprintf("seed%d_", seed), dice: dice(seed)}
	w.dice = w.dice.fork()
	w.hookDice.Store(w.dice.next())
	d := &w.dice
	w.odds = odds{
		fail:    pick(d, 0, 0, 10, 200),
		panic:   pick(d, 0, 0, 0, 0, 0, 30, 1000, 1000),
		goexit:  pick(d, 0, 0, 0, 0, 0, 30, 1000, 1000),
		nap:     pick(d, 0, 0, 5, 100, 100),
		yield:   pick(d, 0, 4, 50),
		hook:    pick(d, 0, 0, 8),
		torrent: pick(d, 0, 0, 10),
	}
	if w.schedules = seed%2 == 1; w.schedules {
		w.odds.options = chooseOptionOdds(d)
		w.makeResources()
	}
	w.torrents.Store(6)
	w.steps, w.budget = chooseSteps(d, w.schedules), pick(d, 2, 8, 8, 40, 40, 300, 300, 3000)
	return w
}

func (w *program) run(sum *totals) {
	if w.build(); w.monitor != nil {
		defer func() { sum.snapshots.Add(w.snapshots.Load()) }()
		defer w.monitor.Close()
	}
	d := &w.dice
	for range d.size(min(40, 12000/w.budget)) {
		for range d.size(4) {
			client := w.outsider(d.fork())
			client.budget = d.size(w.budget)
			w.spawn(client.act)
		}
		w.watch(d)
		if w.settle(); d.oneIn(8) {
			w.idle()
		}
		if w.failed.Load() {
			return
		}
		if !slices.ContainsFunc(w.shared, func(p *pool) bool { return !w.stopping.has(p.chain) }) {
			break
		}
	}
	w.tearDown()
	if !w.failed.Load() {
		w.audit(sum)
	}
}

// build makes the scopes and pools.
func (w *program) build() {
	d := &w.dice
	w.ctx = context.WithValue(context.Background(), programKey{}, w)
	if d.oneIn(6) {
		w.trace = new(traceCounts)
		w.ctx = bobbin.WithTrace(w.ctx, w.trace.hooks(w))
	}
	if *monitored || w.seed/2%4 == 0 {
		w.startMonitor()
	}
	w.slots = newSlots(w)
	var owners []*owner
	var pools []*pool
	parents := []*owner{nil}
	for range pick(d, 0, 0, 1, 1, 2, 3) {
		s := w.newScope(d, pick(d, parents[len(parents)/2:]...))
		parents, owners = append(parents, s), append(owners, s)
	}
	for range pick(d, 1, 1, 2, 2, 3, 4) {
		parent := pick(d, parents[min(d.below(4), 1, len(parents)-1):]...)
		p := w.newPool(d, w.newOwner(parent))
		if err := p.open(p.cancellable(d)); err != nil {
			w.failf("NewPool: %v", err)
		}
		pools, owners = append(pools, p), append(owners, p.owner)
		for o := p.owner; o != nil; o = o.parent {
			o.lowest = min(o.lowest, p.id)
		}
	}
	w.shared, w.owners = pools, owners
	for _, p := range pools {
		p.ready.Store(true)
	}
}

// spawn runs f on a goroutine that the round waits for.
func (w *program) spawn(f func()) {
	w.clients.Add(1)
	go func() {
		defer w.clients.Add(-1)
		f()
	}()
}

// nap waits for the next tick, or for wake.
func (w *program) nap(wake <-chan struct{}) {
	w.naps.Add(1)
	defer w.naps.Add(-1)
	if wake == nil {
		time.Sleep(tick)
		return
	}
	select {
	case <-wake:
	case <-time.After(tick):
	}
}

// throw returns dice for a hook, which has none of its own.
func (w *program) throw() *dice {
	d := dice(w.hookDice.Add(diceStep))
	d = d.fork()
	return &d
}

// tearDown closes the outermost owners at once, and then asks the rest how they ended.
func (w *program) tearDown() {
	for _, outermost := range []bool{true, false} {
		for _, o := range w.owners {
			if (o.parent == nil) == outermost {
				closer := w.outsider(w.dice.fork())
				w.spawn(func() { closer.join(context.Background(), o) })
			}
		}
		w.settle()
	}
	if w.odds.options.uses > 0 {
		w.spawn(w.claimEverything)
		w.settle()
	}
	for _, o := range w.owners {
		if o.cancel != nil {
			o.cancel(nil)
		}
	}
}
