package caller_test

import (
	"math/rand/v2"
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestWithinAgreesWithAWalkUpTheTree(t *testing.T) {
	const n = 400
	rng := rand.New(rand.NewPCG(1, 2))
	for _, reach := range []int{1, 3, n} { // from a chain to a bush
		targets, parents := make([]caller.Target, n), make([]int, n)
		for i := range targets {
			if parents[i] = max(i-1-rng.IntN(reach), -1); parents[i] >= 0 {
				targets[i].PlaceBelow(running(nil, "task", &targets[parents[i]]).Frame())
			}
			above := map[int]bool{}
			for at := i; at >= 0; at = parents[at] {
				above[at] = true
			}
			for j := range targets {
				if got := targets[i].Within(&targets[j]); got != above[j] {
					t.Fatalf("reach %d: %d within %d = %v", reach, i, j, got)
				}
			}
		}
	}
}

func TestGroupLiesBelowTheGroupsThatItsOpenerHasOpen(t *testing.T) {
	future := new(caller.Target)
	c := running(nil, "task", future)
	outer := open(c, nil)
	first := open(c, nil)
	first.Close()
	second := open(c, nil)
	if !first.Within(outer) || !second.Within(outer) || second.Within(first) || second.Opener() != c.Frame() {
		t.Error("groups opened in turn are not siblings")
	}
	second.Close()
	outer.Close()
	later := open(c, nil)
	if later.Close(); later.Within(outer) || !later.Within(future) {
		t.Error("a later group is not directly below the task's future")
	}
	c.Pop()
	if push(c, "next", nil); open(c, nil).Within(future) {
		t.Error("the next task's group lies below the last task's future")
	}
}

func TestTargetCanLeaveItsTree(t *testing.T) {
	parent, child := open(nil, nil), new(caller.Target)
	child.PlaceBelow(running(nil, "task", parent).Frame())
	if child.PlaceBelow(nil); child.Within(parent) || parent.Opener() != nil {
		t.Error("a target that is part of nothing has a parent or an opener")
	}
}

func TestOnlyReusableTargetsLieBelowAReusableOne(t *testing.T) {
	chain := []*caller.Target{{}, {}, {}, {}}
	for _, target := range chain[:3] {
		target.AllowReuse()
	}
	for i, target := range chain[1:] {
		if !chain[0].Reusable() {
			t.Fatalf("the first is not reusable with %d reusable ones below it", i)
		}
		target.PlaceBelow(running(nil, "task", chain[i]).Frame())
	}
	for i, target := range chain {
		if target.Reusable() {
			t.Errorf("target %d is still reusable", i)
		}
	}
}

func TestOnlyTheTargetsAboveAnotherPoolsGroupSpanPools(t *testing.T) {
	first, second := new(caller.Owner), new(caller.Owner)
	top := open(nil, first)
	middle, beside := open(running(first, "task", top), first), open(running(first, "task", top), nil)
	if top.SpansPools() || middle.SpansPools() {
		t.Error("the groups of one pool span pools")
	}
	bottom := open(running(first, "task", middle), second)
	if !top.SpansPools() || !middle.SpansPools() || bottom.SpansPools() || beside.SpansPools() {
		t.Error("want the groups above the other pool's to span pools, and no other")
	}
}
