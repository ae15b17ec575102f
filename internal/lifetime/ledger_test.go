package lifetime_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/bobbin/bobbin/internal/lifetime"
)

// lose makes a pool that has lost work, and is over.
func lose(scope *lifetime.Owner, loss string) *lifetime.Owner {
	p := newPool(scope, "p")
	p.join = func() lifetime.Report { return lifetime.Report{Losses: []error{errors.New(loss)}} }
	join(&p.Owner)
	return &p.Owner
}

func checkReport(t *testing.T, o *lifetime.Owner, want string) {
	t.Helper()
	for range 2 {
		if got := fmt.Sprint(o.Report()); got != want {
			t.Errorf("%s reports %s, want %s", o.Name, got, want)
		}
	}
}

func TestScopeReportsWhatItsMembersHaveNot(t *testing.T) {
	s := newScope(nil, "s")
	inner := newScope(s, "inner")
	inner.Defer(func() error { return errors.New("inner") })
	s.Defer(func() error { return errors.New("outer") })
	checkReport(t, lose(s, "a"), "{[a] []}")
	b, c := lose(inner, "b"), lose(inner, "c")
	join(s)
	checkReport(t, c, "{[c] []}")
	checkReport(t, s, "{[b] [inner outer]}")
	checkReport(t, b, "{[b] []}")
	checkReport(t, s, "{[b] [inner outer]}")
}

func TestReportOfAMemberScopeCoversAllBelowIt(t *testing.T) {
	s := newScope(nil, "s")
	inner := newScope(s, "inner")
	lose(newScope(inner, "deep"), "a")
	join(inner)
	checkReport(t, inner, "{[a] []}")
	join(s)
	checkReport(t, s, "{[] []}")
}

func TestScopeForgetsAMemberThatIsOverButNotItsLoss(t *testing.T) {
	s := newScope(nil, "s")
	member := weak.Make(lose(s, "a"))
	// The goroutine that ended the member may still be returning.
	for deadline := time.Now().Add(10 * time.Second); member.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the scope still holds its member")
		}
	}
	join(s)
	checkReport(t, s, "{[a] []}")
}
