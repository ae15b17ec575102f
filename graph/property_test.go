package graph_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
	"github.com/bobbin/bobbin/parallel"
)

var seeds = flag.Uint64("seeds", 100, "how many random programs to try")

func TestRandomProgramsEqualTheirSerialEvaluation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			onPool(t, pools[rng.IntN(len(pools))], func(t *testing.T, g *graph.Graph, p *bobbin.Pool) {
				m := newMachine(t, g, p, randomProgram(rng), rng.IntN(2) == 0)
				m.checkFirstRun(rng)
				for range 3 {
					m.checkTurmoil(rng)
					m.checkEveryKey(rng)
					m.checkOneChange(rng)
				}
			})
		})
	}
}

// A machine runs a program on a graph.
type machine struct {
	t     *testing.T
	graph *graph.Graph
	pool  *bobbin.Pool
	other *bobbin.Pool
	query *graph.Query[int, result]
	slow  bool // everything takes time in the bubble; otherwise goroutines race

	changing sync.RWMutex // held from a change of program until its Invalidate has returned
	serial   atomic.Pointer[evaluation]
	computed []atomic.Int32
}

func newMachine(t *testing.T, g *graph.Graph, pool *bobbin.Pool, p program, slow bool) *machine {
	m := &machine{t: t, graph: g, pool: pool, slow: slow, computed: make([]atomic.Int32, len(p))}
	m.other = newPool(t, bobbin.Config{Workers: bobbin.Unlimited})
	m.serial.Store(evaluate(p))
	m.query = graph.Define(g, graph.Rule[int, result]{
		Name:    "q",
		Compute: m.compute,
		Equal:   func(a, b result) bool { return a == b },
	})
	return m
}

func (m *machine) pause(ticks int) {
	if m.slow {
		time.Sleep(time.Duration(ticks))
	}
}

func (m *machine) compute(ctx context.Context, key int) (result, error) {
	m.computed[key].Add(1)
	var err error
	r, own := m.serial.Load().program[key].evaluate(func(s step) (r result) {
		m.pause(key % 3)
		r, err = m.ask(ctx, s)
		return r
	})
	switch m.pause(key % 2); {
	case !own:
		return 0, fmt.Errorf("key %d: %w", key, err)
	case r == panicked:
		panic(key)
	case r == failed:
		return 0, fmt.Errorf("key %d: %w", key, errBoom)
	}
	return r, nil
}

func (m *machine) get(ctx context.Context, s step) (values []result, err error) {
	switch s.manner {
	case directly:
		if len(s.keys) != 1 {
			return m.query.GetAll(ctx, s.keys...)
		}
		value, err := m.query.Get(ctx, s.keys[0])
		return []result{value}, err
	case withDeadline:
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return m.get(ctx, step{keys: s.keys})
	case whileBlocking:
		bobbin.Blocking(ctx, func() { values, err = m.get(ctx, step{keys: s.keys}) })
		return values, err
	}

	values, errs := make([]result, len(s.keys)), make([]error, len(s.keys))
	getOne := func(ctx context.Context, i int) error {
		values[i], errs[i] = m.query.Get(ctx, s.keys[i])
		return nil
	}
	body := func(_ context.Context, g *bobbin.Group) error {
		for i := range s.keys {
			g.Go(func(ctx context.Context) error { return getOne(ctx, i) })
		}
		return nil
	}
	switch s.manner {
	case fromGroup:
		err = m.pool.Group(ctx, body)
	case fromGroupWithNoPool:
		err = bobbin.RunGroup(ctx, body)
	case fromGroupOfOtherPool:
		err = m.other.Group(ctx, body)
	default:
		err = parallel.For(ctx, m.pool, len(s.keys), getOne)
	}
	return values, errors.Join(append(errs, err)...)
}

func (m *machine) ask(ctx context.Context, s step) (result, error) {
	values, err := m.get(ctx, s)
	if _, ok := errors.AsType[*bobbin.CycleError](err); ok {
		return cyclic, err
	} else if _, ok := errors.AsType[*bobbin.PanicError](err); ok {
		return panicked, err
	} else if err != nil {
		return failed, err
	}
	return combine(values...), nil
}

// check asks for keys. Unless the program changes meanwhile, or ctx ends, the
// result must be that of the serial evaluation.
func (m *machine) check(ctx context.Context, keys ...int) error {
	m.changing.RLock()
	serial := m.serial.Load()
	m.changing.RUnlock()
	got, err := m.ask(ctx, step{keys: keys})
	if ctx.Err() != nil && err != nil {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		m.t.Errorf("keys %v: got another's cancellation: %v", keys, err)
	}
	if want := serial.getAll(keys); got != want && m.serial.Load() == serial {
		m.t.Errorf("keys %v: got %d (%v), want %d", keys, got, err, want)
	}
	return err
}

func (m *machine) change(rng *rand.Rand) (key int) {
	m.changing.Lock()
	defer m.changing.Unlock()
	p, key := m.serial.Load().program.mutated(rng)
	m.serial.Store(evaluate(p))
	m.query.Invalidate(key)
	return key
}

func (m *machine) someKeys(rng *rand.Rand) []int {
	keys := rng.Perm(len(m.computed))
	return keys[:1+rng.IntN(min(len(keys), 4))]
}

// computedFor asks for keys, and returns those that were computed.
func (m *machine) computedFor(keys []int) (computed []int) {
	for key := range m.computed {
		m.computed[key].Store(0)
	}
	_ = m.check(m.t.Context(), keys...)
	needed := m.serial.Load().needs(keys...)
	for key := range m.computed {
		n := m.computed[key].Load()
		if n > 1 || n == 1 && !slices.Contains(needed, key) {
			m.t.Errorf("key %d was computed %d times for %v, which need %v", key, n, keys, needed)
		}
		if n > 0 {
			computed = append(computed, key)
		}
	}
	return computed
}

func (m *machine) checkFirstRun(rng *rand.Rand) {
	keys := m.someKeys(rng)
	if got, want := m.computedFor(keys), m.serial.Load().needs(keys...); len(got) != len(want) {
		m.t.Errorf("computed %v, want %v", got, want)
	}
}

// checkTurmoil has askers come and give up while the program changes and the graph is pruned.
func (m *machine) checkTurmoil(rng *rand.Rand) {
	var actors sync.WaitGroup
	for range 5 {
		rng := rand.New(rand.NewPCG(rng.Uint64(), 0))
		actors.Go(func() {
			for range 4 {
				m.pause(rng.IntN(8))
				ctx, cancel := context.WithCancel(m.t.Context())
				switch ticks := rng.IntN(8); rng.IntN(8) {
				case 0:
					m.change(rng)
				case 1:
					m.graph.Prune()
				case 2, 3, 4:
					actors.Go(func() {
						m.pause(ticks)
						cancel()
					})
				}
				_ = m.check(ctx, m.someKeys(rng)...)
				cancel()
			}
		})
	}
	actors.Wait()
	time.Sleep(time.Hour) // for the computations that were given up
	synctest.Wait()
}

// checkEveryKey also compares the errors of cycles with those of a fresh graph.
func (m *machine) checkEveryKey(rng *rand.Rand) {
	serial := m.serial.Load()
	fresh := newMachine(m.t, graph.New(m.pool), m.pool, serial.program, false)
	for _, key := range rng.Perm(len(m.computed)) {
		err := m.check(m.t.Context(), key)
		if !serial.onCycle(key) {
			continue
		}
		if want := fresh.check(m.t.Context(), key); cycleIn(err) != cycleIn(want) {
			m.t.Errorf("key %d: got %v, and from a fresh graph %v", key, err, want)
		}
		if cycle, ok := err.(*bobbin.CycleError); !ok || !serial.hasCycle(key, cycle.Tasks) {
			m.t.Errorf("key %d: got %v, want a cycle through it", key, err)
		}
	}
}

func (e *evaluation) hasCycle(through int, names []string) bool {
	name := func(key int) string { return fmt.Sprintf("q(%d)", key) }
	key := through
	for i, at := 0, slices.Index(names, name(key)); at >= 0 && i < len(names); i++ {
		next := slices.IndexFunc(e.asked[key], func(key int) bool { return name(key) == names[(at+i+1)%len(names)] })
		if next < 0 {
			return false
		}
		key = e.asked[key][next]
	}
	return slices.Contains(names, name(through))
}

// checkOneChange wants a reason for each computation after a change to a graph
// that is up to date.
func (m *machine) checkOneChange(rng *rand.Rand) {
	before := m.serial.Load()
	changed := m.change(rng)
	computed, after := m.computedFor(m.someKeys(rng)), m.serial.Load()
	differs := func(key int) bool {
		return slices.Contains(computed, key) &&
			(after.results[key] != before.results[key] || after.results[key] < 0 || after.restsOnPanic(key))
	}
	for _, key := range computed {
		switch {
		case key == changed, slices.ContainsFunc(before.asked[key], differs), before.restsOnPanic(key):
		case before.onCycle(key) && slices.Contains(before.needs(key), changed):
		default:
			m.t.Errorf("key %d was computed again for no reason, after a change to %d", key, changed)
		}
	}
}
