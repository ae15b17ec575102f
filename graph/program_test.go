package graph_test

// Random programs for property_test.go, and their serial evaluation.

import (
	"math/rand/v2"
	"slices"
)

// A result is a value from 0 up, or one of these. Of several, the least wins.
type result int

const (
	failed result = -1 - iota
	panicked
	cyclic
)

// A program has a formula for each key. It is never changed, only copied.
type program []formula

// A formula says how a key is computed.
type formula struct {
	seed     int
	steps    []step
	tolerant bool   // it goes on after any error but a cycle
	ending   result // failed, panicked, or 0 for a value
}

// A step asks for keys, side by side.
type step struct {
	keys   []int
	ifEven bool // only if the sum so far is even, so that what a key needs depends on values
	manner manner
}

// A manner says where a step asks from.
type manner int

const (
	directly manner = iota
	withDeadline
	whileBlocking
	fromGroup
	fromGroupWithNoPool
	fromGroupOfOtherPool
	fromLoop
	manners
)

func randomProgram(rng *rand.Rand) program {
	p := make(program, 2+rng.IntN(24))
	for key := range p {
		p[key] = randomFormula(rng, key, len(p))
	}
	return p
}

func randomFormula(rng *rand.Rand, key, keys int) formula {
	f := formula{seed: rng.IntN(4), tolerant: rng.IntN(2) == 0}
	if n := rng.IntN(24); n < 2 {
		f.ending = []result{failed, panicked}[n]
	}
	for range rng.IntN(4) {
		s := step{ifEven: rng.IntN(3) == 0}
		if rng.IntN(2) == 0 {
			s.manner = manner(rng.IntN(int(manners)))
		}
		for range 1 + rng.IntN(3) {
			if rng.IntN(12) == 0 {
				s.keys = append(s.keys, rng.IntN(keys)) // may close a cycle
			} else if key > 0 {
				s.keys = append(s.keys, rng.IntN(key))
			}
		}
		f.steps = append(f.steps, s)
	}
	return f
}

// mutated returns p with a new formula for one key.
func (p program) mutated(rng *rand.Rand) (_ program, key int) {
	p, key = slices.Clone(p), rng.IntN(len(p))
	if rng.IntN(2) == 0 {
		p[key] = randomFormula(rng, key, len(p))
	} else {
		p[key].seed = rng.IntN(4)
	}
	return p, key
}

// evaluate follows f. ask returns the sum of a step's values, or its least failure.
func (f formula) evaluate(ask func(step) result) (r result, own bool) {
	sum := result(f.seed)
	for _, s := range f.steps {
		if s.ifEven && sum%2 != 0 {
			continue
		}
		switch r := ask(s); {
		case r >= 0:
			sum += r
		case r == cyclic || !f.tolerant:
			return r, false
		}
	}
	if f.ending != 0 {
		return f.ending, true
	}
	return sum % 3, true // few values, so that Equal often holds
}

func combine(results ...result) (sum result) {
	for _, r := range results {
		if r < 0 {
			return slices.Min(results)
		}
		sum += r
	}
	return sum
}

// An evaluation is what one goroutine with a map makes of a program.
type evaluation struct {
	program program
	results map[int]result
	asked   map[int][]int
}

func evaluate(p program) *evaluation {
	e := &evaluation{p, map[int]result{}, map[int][]int{}}
	for key := range p {
		e.get(key)
	}
	return e
}

func (e *evaluation) get(key int) result {
	if _, ok := e.results[key]; !ok {
		e.results[key] = cyclic // for whoever asks meanwhile
		e.results[key], _ = e.program[key].evaluate(func(s step) result {
			e.asked[key] = append(e.asked[key], s.keys...)
			return e.getAll(s.keys)
		})
	}
	return e.results[key]
}

func (e *evaluation) getAll(keys []int) result {
	var results []result
	for _, key := range keys {
		results = append(results, e.get(key))
	}
	return combine(results...)
}

// needs returns keys and all that they rest on.
func (e *evaluation) needs(keys ...int) (all []int) {
	for keys = slices.Clone(keys); len(keys) > 0; keys = keys[1:] {
		if !slices.Contains(all, keys[0]) {
			all, keys = append(all, keys[0]), append(keys, e.asked[keys[0]]...)
		}
	}
	return all
}

func (e *evaluation) onCycle(key int) bool { return slices.Contains(e.needs(e.asked[key]...), key) }

func (e *evaluation) restsOnPanic(key int) bool {
	return slices.ContainsFunc(e.needs(key), func(key int) bool { return e.results[key] == panicked })
}
