package rank_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/rank"
	"github.com/bobbin/bobbin/internal/testenv"
)

// fill pushes an entry for each priority, with its index as its value.
func fill(q *rank.Queue[int], priorities ...int) []rank.Entry[int] {
	entries := make([]rank.Entry[int], len(priorities))
	for i, priority := range priorities {
		entries[i].Value = i
		q.Push(&entries[i], priority)
	}
	return entries
}

func serve(q *rank.Queue[int]) *rank.Entry[int] {
	e := q.Next()
	q.Served(e)
	return e
}

func TestZeroValueIsEmpty(t *testing.T) {
	var q rank.Queue[int]
	q.Remove(new(rank.Entry[int]))
	if q.Len() != 0 || q.Highest() != nil || q.Next() != nil || slices.Collect(q.All()) != nil {
		t.Error("the zero Queue has something in it")
	}
}

func TestMoveBeforeMovesOnlyWithinAPriority(t *testing.T) {
	for _, c := range []struct {
		entry, mark int
		want        []int
	}{
		{2, 0, []int{2, 0, 1, 3}},
		{2, 1, []int{0, 2, 1, 3}},
		{0, 1, []int{0, 1, 2, 3}},
		{0, 2, []int{1, 0, 2, 3}},
		{1, 1, []int{0, 1, 2, 3}},
		{3, 0, []int{0, 1, 2, 3}},
	} {
		var q rank.Queue[int]
		entries := fill(&q, 0, 0, 0, -1)
		entries[c.entry].MoveBefore(&entries[c.mark])
		if got := slices.Collect(q.All()); !slices.Equal(got, c.want) || entries[c.want[2]].Behind() != nil {
			t.Errorf("moving %d before %d gave %v, want %v", c.entry, c.mark, got, c.want)
		}
	}
}

func TestAheadStopsAtTheFrontOfAPriority(t *testing.T) {
	var q rank.Queue[int]
	e := fill(&q, 0, -1, 0)
	if e[0].Ahead() != nil || e[1].Ahead() != nil || e[2].Ahead() != &e[0] {
		t.Errorf("ahead of them are %v, %v and %v", e[0].Ahead(), e[1].Ahead(), e[2].Ahead())
	}
}

func TestHigherGoesFirstAndEqualsKeepTheirOrder(t *testing.T) {
	var q rank.Queue[int]
	fill(&q, 0, 0, math.MinInt, 5, -1, math.MaxInt, 5, 0)
	var got []int
	for q.Next() != nil {
		e := serve(&q)
		q.Remove(e)
		got = append(got, e.Value)
	}
	if want := []int{5, 3, 6, 0, 1, 7, 4, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOfferThatIsNotTakenUsesUpNoTurn(t *testing.T) {
	var q rank.Queue[int]
	fill(&q, 0, -1, -2)
	for turn := 1; turn <= 2*rank.Period; turn++ {
		want := 0
		if turn%rank.Period == 0 {
			want = turn / rank.Period
		}
		for _, taken := range []bool{false, false, true} {
			if e := q.Next(); e.Value != want || q.Offer(e, func() bool { return taken }) != taken {
				t.Fatalf("turn %d went to %d, want %d", turn, e.Value, want)
			}
		}
	}
}

func TestAgreesWithSlices(t *testing.T) {
	for _, spread := range []int{1, 3, 200} {
		rng := rand.New(rand.NewPCG(1, uint64(spread)))
		var q rank.Queue[int]
		entries := make([]rank.Entry[int], 12+spread)
		model := map[int][]int{} // by priority
		remove := func(v, priority int) {
			if model[priority] = slices.DeleteFunc(model[priority], func(x int) bool { return x == v }); len(model[priority]) == 0 {
				delete(model, priority)
			}
		}
		for range 3000 {
			v := rng.IntN(len(entries))
			switch e, action := &entries[v], rng.IntN(3); {
			case !e.Listed():
				priority := rng.IntN(spread) - spread/2
				e.Value = v
				q.Push(e, priority)
				model[priority] = append(model[priority], v)
			case action == 0:
				remove(v, e.Priority())
				q.Remove(e)
			case action == 1:
				q.Advance(e)
				remove(v, e.Priority())
				model[e.Priority()] = slices.Insert(model[e.Priority()], 0, v)
			default:
				e = serve(&q)
				line := model[e.Priority()]
				if e.Value != line[0] {
					t.Fatalf("served %d out of %v", e.Value, line)
				}
				model[e.Priority()] = append(line[1:], line[0])
			}
			got, n := map[int][]int{}, 0
			for v := range q.All() {
				got[entries[v].Priority()], n = append(got[entries[v].Priority()], v), n+1
			}
			if !maps.EqualFunc(got, model, slices.Equal) || q.Len() != n {
				t.Fatalf("the queue has %v and Len %d, want %v", got, q.Len(), model)
			}
			if n > 0 && q.Highest().Value != model[slices.Max(slices.Collect(maps.Keys(model)))][0] {
				t.Fatalf("Highest is %d of %v", q.Highest().Value, model)
			}
		}
	}
}

func TestLowerPrioritiesShareEveryPeriodthTurn(t *testing.T) {
	var q rank.Queue[int]
	fill(&q, 1, 9, 0, -3)
	var lower []int
	for turn := 1; turn <= 9*rank.Period; turn++ {
		if first, again := q.Next(), q.Next(); first != again {
			t.Fatalf("turn %d: asking twice gave two answers", turn)
		}
		priority := serve(&q).Priority()
		if (priority != 9) != (turn%rank.Period == 0) {
			t.Fatalf("turn %d went to priority %d", turn, priority)
		}
		if priority != 9 {
			lower = append(lower, priority)
		}
	}
	if want := slices.Repeat([]int{1, 0, -3}, 3); !slices.Equal(lower, want) {
		t.Errorf("the lower turns went to %v, want %v", lower, want)
	}
}

func TestNothingStarvesWhileOtherPrioritiesComeAndGo(t *testing.T) {
	const others = 4
	for name, priority := range map[string]func(turn int) int{
		"one":     func(int) int { return 1 },
		"rising":  func(turn int) int { return turn },
		"falling": func(turn int) int { return 1000 - turn },
		"cycling": func(turn int) int { return turn % 3 },
	} {
		var q rank.Queue[int]
		entries := fill(&q, 1, 2, 3, 4, -1)
		for turn := 1; ; turn++ {
			e := serve(&q)
			if e == &entries[others] {
				break
			}
			if turn > (others+1)*rank.Period {
				t.Fatalf("%s: the lowest has had none of %d turns", name, turn)
			}
			q.Remove(e)
			q.Push(e, priority(turn))
		}
	}
}

func TestNothingStarvesByBeingHighestOnlyAtTheTurnsOfOthers(t *testing.T) {
	var q rank.Queue[int]
	fill(&q, -1, -2, -3)
	urgent, turns := &rank.Entry[int]{Value: -1}, make([]int, 3)
	for range 12 {
		q.Push(urgent, 0)
		for range rank.Period - 1 {
			if e := serve(&q); e != urgent {
				t.Fatalf("%d took a turn of the urgent entry", e.Value)
			}
		}
		q.Remove(urgent)
		e := q.Next()
		if q.Offer(e, func() bool { return false }); q.Next() != e {
			t.Fatalf("%d lost its turn by not taking it", e.Value)
		}
		turns[serve(&q).Value]++
	}
	if slices.Min(turns) < 3 { // a round has a turn for each, and one that the highest lets pass
		t.Errorf("the low priorities had %v turns, want at least 3 each", turns)
	}
}

func TestSkippedPriorityThatLeavesInItsTurnPassesNoClaimToTheHighest(t *testing.T) {
	var q rank.Queue[int]
	e := fill(&q, 2, 1, 3)
	middle, low, urgent := &e[0], &e[1], &e[2]
	for range rank.Period - 1 {
		serve(&q)
	}
	q.Remove(urgent)
	q.Remove(serve(&q)) // low, ahead of middle
	q.Push(urgent, 3)
	q.Push(low, 1)
	for range rank.Period - 1 {
		serve(&q)
	}
	if q.Next() != middle {
		t.Fatalf("the turn went to %d, want the one that was skipped", q.Next().Value)
	}
	if q.Offer(middle, func() bool { q.Remove(middle); return false }); q.Next() != low {
		t.Errorf("the turn went on to %d, want the low one", q.Next().Value)
	}
}

func TestEntryThatKeepsMovingKeepsItsTurn(t *testing.T) {
	for mover := 1; mover <= 3; mover++ {
		var q rank.Queue[int]
		entries, turns := fill(&q, 1000, 0, -1, -2), make([]int, 4)
		for turn := range 6 * rank.Period {
			q.Move(&entries[mover], 1+turn)
			turns[serve(&q).Value]++
		}
		if !slices.Equal(turns[1:], []int{2, 2, 2}) {
			t.Errorf("while entry %d moves, the lower ones get %v turns", mover, turns[1:])
		}
	}
}

func TestAllLetsTheLoopRemoveOrStop(t *testing.T) {
	for _, priorities := range [][]int{{0, 0, 0, 0}, {1, 0, 1, 2}} {
		for doomed := range 1 << len(priorities) {
			var q rank.Queue[int]
			entries := fill(&q, priorities...)
			for range q.All() {
				break
			}
			var got []int
			for v := range q.All() {
				if got = append(got, v); doomed>>v&1 == 1 {
					q.Remove(&entries[v])
				}
			}
			if slices.Sort(got); !slices.Equal(got, []int{0, 1, 2, 3}) {
				t.Errorf("priorities %v, removing %04b: got %v", priorities, doomed, got)
			}
		}
	}
}

func TestSteadyUseAllocatesNothing(t *testing.T) {
	var q rank.Queue[int]
	e := new(rank.Entry[int])
	for _, priority := range []int{0, 7} {
		if n := testing.AllocsPerRun(100, func() { q.Push(e, priority); q.Remove(serve(&q)) }); n != 0 {
			t.Errorf("%v allocations at priority %d", n, priority)
		}
	}
}

func TestPrioritiesThatHaveGoneCostNoMemory(t *testing.T) {
	var q rank.Queue[int]
	entries := make([]rank.Entry[int], 100_000)
	before := testenv.LiveHeap()
	for i := range entries {
		q.Push(&entries[i], i)
	}
	full := testenv.LiveHeap() - before
	for range entries {
		q.Remove(serve(&q))
	}
	if left := testenv.LiveHeap() - before; left > full/20 || q.Len() != 0 {
		t.Errorf("%d of %d bytes and %d entries are left", left, full, q.Len())
	}
	runtime.KeepAlive(entries)
}

func TestFirstIsTheOldestMatchOfTheHighestPriority(t *testing.T) {
	var q rank.Queue[int]
	fill(&q, 9, -1, 0, 3, 9, 3, 0)
	for _, matching := range [][]int{{4, 5}, {3, 5, 1}, {5, 2}, {2, 6, 1}, {1}} {
		if got := q.First(func(v int) bool { return slices.Contains(matching, v) }); got != matching[0] {
			t.Errorf("the first of %v is %d", matching, got)
		}
	}
	if got := q.First(func(int) bool { return false }); got != 0 {
		t.Errorf("with no match, got %d", got)
	}
}
