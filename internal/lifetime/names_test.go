package lifetime_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/testenv"
)

func TestNamesAreFullAndDistinct(t *testing.T) {
	s := newScope(newScope(nil, "compile"), "parse")
	defer join(s.Scope())
	for _, c := range []struct{ name, want string }{
		{"io", "io"}, {"io#2", "io#2"}, {"io", "io#3"}, {"io#3", "io#3#2"}, {"cpu", "cpu"},
	} {
		if got := newPool(s, c.name).Name; got != "compile-parse-"+c.want {
			t.Errorf("a pool called %q got %q, want it to end in %q", c.name, got, c.want)
		}
	}
}

func TestLowestFreeNumberIsReused(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	s := newScope(nil, "s")
	defer join(s)
	live := make([]*pool, 8) // by number
	for range 2000 {
		if i := rng.IntN(len(live)); live[i] != nil {
			join(&live[i].Owner)
			live[i] = nil
			continue
		}
		i, want := slices.Index(live, nil), "s-io"
		if i > 0 {
			want = fmt.Sprint("s-io#", i+1)
		}
		if live[i] = newPool(s, "io"); live[i].Name != want {
			t.Fatalf("got %q, want %q", live[i].Name, want)
		}
	}
}

func TestNamesThatHaveComeAndGoneTakeNoMemory(t *testing.T) {
	s := newScope(nil, "s")
	defer join(s)
	const pools = 20_000
	before := testenv.LiveHeap()
	for i := range pools {
		join(&newPool(s, fmt.Sprint("io", i)).Owner)
	}
	if grown := testenv.LiveHeap() - before; grown > 20*pools {
		t.Errorf("%d bytes are left for each name", grown/pools)
	}
}
