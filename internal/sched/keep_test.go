package sched

import (
	"slices"
	"testing"
)

func TestKeepLimitGrowsWhileItIsTooShortAndShrinksWhileItIsAmple(t *testing.T) {
	var (
		k      keepLimit
		lasted []int
	)
	expire := func() {
		ticks := 1
		for !k.expires(0) {
			ticks++
		}
		lasted = append(lasted, ticks)
	}
	for range 4 {
		expire()
	}
	for range 3 {
		k.served()
	}
	expire()
	if want := []int{2, 3, 5, 9, 3}; !slices.Equal(lasted, want) {
		t.Errorf("keeps lasted %v ticks, want %v", lasted, want)
	}
}
