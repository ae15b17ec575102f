package edge_test

import (
	"testing"

	"github.com/bobbin/bobbin/internal/edge"
)

func TestIDsNeverRepeat(t *testing.T) {
	seen := map[edge.ID]bool{0: true}
	var a, b edge.Source
	for range 5000 {
		for _, id := range []edge.ID{a.Next(), edge.New(), b.Next()} {
			if seen[id] || id.IsGoroutine() {
				t.Fatalf("got %d, which is taken", id)
			}
			seen[id] = true
		}
	}
}

func TestGoroutinesHaveIDsOfTheirOwn(t *testing.T) {
	other := make(chan edge.ID)
	go func() { other <- edge.Goroutine() }()
	if mine := edge.Goroutine(); !mine.IsGoroutine() || mine == <-other || mine != edge.Goroutine() {
		t.Errorf("this goroutine's ID is %#x", mine)
	}
}
