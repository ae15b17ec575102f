package caller_test

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/caller"
)

func TestParkedTaskIsStillAsSeenOnlyUntilItLeavesThatPark(t *testing.T) {
	c := running(nil, "task", nil)
	var w caller.Wait
	w.Begin(t.Context(), c)
	w.Park()
	seen := slices.Collect(c.Sightings())[0]
	check := func(when string, want bool) {
		t.Helper()
		var read *caller.Wait
		if got := seen.Still(func(w *caller.Wait) { read = w }); got != want || (read == &w) != want {
			t.Errorf("%s: Still = %t, and it read the wait: %t", when, got, read != nil)
		}
	}
	check("parked", true)
	w.Resume()
	check("resumed", false)
	w.Park()
	check("parked again", false)
	w.Resume()
}
