package profile

// Edges fed by hand, for timelines that a pool makes only by chance or at great cost.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/edge"
)

const outside edge.ID = 1 << 63

// A sketch is a timeline in which each task is named for its ID. Tasks must be
// added in order of start.
type sketch struct {
	Profile
	ties  []ties
	links []link
}

func (s *sketch) task(id, submitter edge.ID, submitted, start, end time.Duration) {
	s.Spans = append(s.Spans, Span{
		Name: strconv.Itoa(int(id)), Pool: None, Worker: None, Start: start, Wait: start - submitted, Run: end - start, Busy: end - start,
		Outcome: bobbin.OutcomeCompleted,
	})
	s.ties, s.Wall = append(s.ties, ties{id: id, submitter: submitter}), max(s.Wall, end)
}

func (s *sketch) wait(waiter, target edge.ID, start, end time.Duration) {
	s.links = append(s.links, link{waiter: waiter, target: target, start: start, end: end, via: viaWait})
}

func (s *sketch) ask(waiter edge.ID, start, end time.Duration, targets ...edge.ID) {
	for i, target := range targets {
		s.links = append(s.links, link{waiter: waiter, target: target, start: start, end: end, via: viaWait, asked: true, sameWait: i > 0})
	}
}

func (s *sketch) after(task, target edge.ID) {
	s.links = append(s.links, link{waiter: task, target: target, via: viaAfter})
}

func (s *sketch) path() *Path { return newPath(&s.Profile, s.ties, s.links, 0, false) }

func (s *sketch) check(t *testing.T, want string) {
	t.Helper()
	var steps []string
	for _, step := range s.path().Steps {
		steps = append(steps, fmt.Sprintf("%s%s:%d", strings.TrimLeft(step.Via+" ", " "), step.label(), step.Length))
	}
	if got := strings.Join(steps, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPathLeavesAWaiterAndComesBack(t *testing.T) {
	var s sketch
	s.task(1, outside, 0, 0, 100)
	s.task(2, 1, 10, 50, 90) // queued for 40
	s.wait(1, 2, 20, 90)
	s.check(t, "1:10, submit 2:40, wait 1:10")
}

func TestWaitThatEndedBeforeItsTargetIsNoEdge(t *testing.T) {
	var s sketch
	s.task(1, outside, 0, 0, 50)
	s.task(2, outside, 0, 0, 70)
	s.wait(2, 1, 10, 20)
	s.check(t, "2:60")
}

func TestKeyIsReadJustBeforeItsTaskEnds(t *testing.T) {
	var s sketch
	s.task(1, outside, 0, 0, 51)
	s.task(2, outside, 0, 49, 70)
	s.ask(2, 50, 50, 1)
	s.check(t, "1:50, wait 2:20")
}

func TestKeyFollowsWhoeverCouldHaveAskedFirst(t *testing.T) {
	var s sketch
	s.task(1, outside, 0, 0, 140)
	s.task(2, 1, 40, 40, 140)
	s.ask(1, 40, 140, 2)
	s.task(3, outside, 0, 140, 160)
	s.ask(3, 145, 145, 2)
	s.check(t, "3:5, submit 2:100, wait 3:15")
	if got := s.path().timely(); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("the steps to draw are %v", got)
	}
}

func TestEdgesToUnknownTasksAreLeftOut(t *testing.T) {
	var s sketch
	s.task(1, 7, 0, 0, 50)
	s.wait(1, 8, 10, 20)
	s.wait(9, 1, 0, 50)
	s.after(1, 10)
	s.after(11, 1)
	s.check(t, "1:40")
}

func TestCycleWithinOneInstantIsBroken(t *testing.T) {
	var s sketch
	s.task(1, outside, 0, 0, 5)
	s.task(2, 3, 5, 5, 5)
	s.task(3, 2, 5, 5, 5)
	s.task(4, outside, 0, 5, 9)
	s.after(2, 1)
	s.after(3, 1)
	s.after(4, 2)
	s.after(4, 3)
	s.check(t, "1:5, after 4:4")
}

// ladder is a chain of n tasks, in which each also follows the last but one.
func ladder(n int) *sketch {
	s := new(sketch)
	for i := range time.Duration(n) {
		id := edge.ID(i + 3)
		s.task(id, outside, 0, 2*i, 2*i+1)
		s.after(id, id-1)
		s.after(id, id-2)
	}
	return s
}

func TestLongPathKeepsItsLongestStepsAndAllOfItsLength(t *testing.T) {
	const n = 3 * maxSteps
	s := ladder(n)
	s.Spans[n/2].Run, s.Spans[n/2].Busy = 2, 2
	path := s.path()
	if path.Length != n+1 || path.Tasks != n || len(path.Steps) != maxSteps || path.OmittedSteps != n-maxSteps || len(path.Parts) != maxParts {
		t.Errorf("length %d, %d tasks, %d steps and %d more, %d parts", path.Length, path.Tasks, len(path.Steps), path.OmittedSteps, len(path.Parts))
	}
	if !slices.ContainsFunc(path.Steps, func(s Step) bool { return s.Length == 2 }) {
		t.Error("the longest step was lost")
	}
}

func BenchmarkPath(b *testing.B) {
	for _, n := range []int{5_000, 50_000, maxSpans} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			s := ladder(n)
			for b.Loop() {
				s.path()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/task")
		})
	}
}
