package list_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/list"
)

type item struct{ link list.Link[item] }

func TestAgreesWithASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var (
		items [5]item
		l     list.List[item]
		model []*item
	)
	for range 2000 {
		it := &items[rng.IntN(len(items))]
		switch op := rng.IntN(3); {
		case op == 0 && !it.link.Listed():
			l.PushBack(&it.link, it)
			model = append(model, it)
		case op == 1:
			l.Remove(&it.link)
			model = slices.DeleteFunc(model, func(other *item) bool { return other == it })
		case op == 2 && !l.Empty():
			l.Rotate()
			model = append(model[1:], model[0])
		}
		if got := slices.Collect(l.All()); !slices.Equal(got, model) || l.Empty() != (len(model) == 0) {
			t.Fatalf("list = %v, want %v", got, model)
		}
		if len(model) > 0 && (l.Front().Value != model[0] || l.Back().Value != model[len(model)-1]) {
			t.Fatal("Front or Back is wrong")
		}
	}
}

func TestLoopMayRemoveTheCurrentValue(t *testing.T) {
	var items [3]item
	var l list.List[item]
	for i := range items {
		l.PushBack(&items[i].link, &items[i])
	}
	visited := 0
	for it := range l.All() {
		l.Remove(&it.link)
		visited++
	}
	if visited != len(items) || !l.Empty() {
		t.Fatalf("visited %d of %d; empty: %v", visited, len(items), l.Empty())
	}
}

func TestKeyedKeepsAListForEachKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var (
		items [9]item
		k     list.Keyed[int, item]
		model [3][]*item
	)
	for range 2000 {
		i := rng.IntN(len(items))
		it, key := &items[i], i%len(model)
		if rng.IntN(2) == 0 && !it.link.Listed() {
			k.PushBack(key, &it.link, it)
			model[key] = append(model[key], it)
		} else {
			k.Remove(key, &it.link)
			model[key] = slices.DeleteFunc(model[key], func(other *item) bool { return other == it })
		}
		for key, want := range model {
			if l := k.Get(key); !slices.Equal(slices.Collect(l.All()), want) {
				t.Fatalf("list %d = %v, want %v", key, slices.Collect(l.All()), want)
			}
		}
	}
}
