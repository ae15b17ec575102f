package browsertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

func TestClickOnASlowTaskZoomsToIt(t *testing.T) {
	open(t, small(t), func(p page) {
		if got := p.texts("#slowest .shows-span"); !slices.Equal(got, []string{markup, "link", "parse"}) {
			p.Errorf("slowest: %q", got)
		}
		p.click("#slowest th:nth-child(2) button")
		p.click("#slowest th:nth-child(2) button") // a row still leads to its task once it has moved
		p.click("#slowest tbody tr:first-child button")
		p.shows("#range", "0 to 30ms")
		p.shows("#facts", "parse Worker build-cpu-1 Phase build Queued 0 Start 0 Ran 20ms Busy 20ms Outcome completed")
	})
}

func TestSlowTaskShowsAfterTheTimelineHasLostIt(t *testing.T) {
	run := profiled(t, profile.Options{MaxSpans: 10}, func(ctx context.Context) error {
		return submit(ctx, bobbin.Config{Workers: 1}, 500, func(i int) (string, time.Duration) {
			if i == 100 {
				return "slow", 100 * ms
			}
			return "quick", ms
		})
	})
	open(t, run, func(p page) {
		p.click("#slowest .shows-span")
		p.shows("#range", "75ms to 225ms")
		p.mentions("#facts", "slow Worker build-pool-1")
		p.mentions("#help", "only the slowest")
	})
}

func TestNamesArePickedOutAndCounted(t *testing.T) {
	run := record(t, 1, 10, func(i int) (string, time.Duration) {
		return []string{"parse a", "Parse b", "link", "link", "link"}[i%5], 100 * ms
	})
	open(t, run, func(p page) {
		link, parse := p.colorAt(290*ms), p.colorAt(90*ms)
		p.click("#legend button")
		p.shows("#matches", "6 tasks, busy 600ms")
		if p.colorAt(290*ms) != link || p.colorAt(90*ms) == parse {
			p.Error("the tasks that were not picked should fade, and only those")
		}
		p.click("#legend button")
		p.shows("#matches", "")

		p.click("#search")
		p.press("p", "a", "r")
		p.shows("#matches", "4 tasks, busy 400ms")
		p.press("Enter", "Enter")
		p.mentions("#facts", "Parse b Worker")
		p.press("x")
		p.shows("#matches", "0 tasks")

		p.click("#names tbody tr:last-child .picks-name")
		p.shows("#matches", "2 tasks, busy 200ms")
	})
}

func TestKeysOfARuleShareAColor(t *testing.T) {
	// Each key of parse is shorter than one of check, but together they take longer.
	run := record(t, 1, 10_001, func(i int) (string, time.Duration) {
		switch {
		case i == 10_000:
			return "link(all)", 100 * ms
		case i%5 == 0:
			return "check(" + itoa(i) + ")", 130 * time.Microsecond
		}
		return "parse(" + itoa(i) + ")", 80 * time.Microsecond
	})
	open(t, run, func(p page) {
		p.shows("#legend", "parse(…) check(…) link(all)")
		for at := 7 * ms; at < 890*ms; at += 97 * ms {
			if got, want := p.colorAt(at), p.legendColor(1); got != want {
				p.Errorf("at %v: %v, want %v", at, got, want)
			}
		}
		p.click("#legend :nth-child(2)")
		p.shows("#matches", "2,000 tasks, busy 260ms")
	})
}

func TestZoomedOutLaneHasTheColorOfWhatTookItsTime(t *testing.T) {
	// Most tasks, and so the first of nearly every strip, are the short ones.
	run := record(t, 1, 20_000, func(i int) (string, time.Duration) {
		if i%10 == 9 {
			return "long", 410 * time.Microsecond
		}
		return "short", 10 * time.Microsecond
	})
	open(t, run, func(p page) {
		p.shows("#legend :first-child", "long")
		for at := 7 * ms; at < time.Second; at += 37 * ms {
			if got, want := p.colorAt(at), p.legendColor(1); got != want {
				p.Errorf("at %v: %v, want %v", at, got, want)
			}
		}
	})
}

func (p page) labels(prefix string) []string {
	p.Helper()
	return slices.DeleteFunc(p.drawn(), func(text string) bool { return !strings.HasPrefix(text, prefix) })
}

func TestShortLivedWorkersShareALane(t *testing.T) {
	run := profiled(t, profile.Options{}, func(ctx context.Context) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "io", Workers: bobbin.Unlimited, IdleTimeout: ms})
		for i := 0; i < 300 && err == nil; i++ {
			err = pool.Go(ctx, func(context.Context) { time.Sleep(ms) })
			time.Sleep(10 * ms)
		}
		return err
	})
	if len(run.Workers) != 300 {
		t.Fatalf("%d workers", len(run.Workers))
	}
	open(t, run, func(p page) {
		if lanes := p.labels("build-io-"); len(lanes) != 1 {
			p.Errorf("lanes: %q", lanes)
		}
	})
}

func TestLanesAreInNaturalOrderAndFoldByPool(t *testing.T) {
	run := profiled(t, profile.Options{}, func(ctx context.Context) (err error) {
		for _, cfg := range []bobbin.Config{{Name: "shard10", Workers: 300}, {Name: "shard2", Workers: 12}} {
			if err == nil {
				err = submit(ctx, cfg, cfg.Workers, func(int) (string, time.Duration) { return "task", time.Second })
			}
		}
		return err
	})
	want := []string{"build-shard2"}
	for i := range 12 {
		want = append(want, fmt.Sprint("build-shard2-", i+1))
	}
	open(t, run, func(p page) {
		p.picture("folded")
		if got := p.labels("build-"); !slices.Equal(got, append(want, "build-shard10")) || !slices.Contains(p.drawn(), "300 lanes") {
			p.Errorf("drawn: %q", p.drawn())
		}
		name := p.at(0.03, eval[float64](p, "pools[0].top + 14"))
		p.do(p.b.drag(name, name))
		if got := p.labels("build-"); !slices.Equal(got, []string{"build-shard2", "build-shard10"}) {
			p.Errorf("folded: %q", got)
		}
		p.click("#fold")
		p.shows("#fold", "Fold")
		if got := p.labels("build-shard10-"); len(got) == 0 || got[0] != "build-shard10-1" {
			p.Errorf("unfolded: %q", got)
		}
	})
}

func TestKeyboardReachesDetails(t *testing.T) {
	open(t, small(t), func(p page) {
		for n := 0; eval[string](p, "document.activeElement.id") != "canvas"; n++ {
			if p.press("Tab"); n == 20 {
				p.Fatal("Tab does not reach the timeline")
			}
		}
		p.press("ArrowDown")
		p.shows("#facts", "build Start 0 Wall 1s")
		p.press("ArrowDown", "ArrowDown")
		p.mentions("#facts", "Step 1 of 1")
		p.press("ArrowDown", "ArrowDown", "ArrowLeft")
		p.mentions("#facts", "parse Worker build-cpu-1")
		p.press("ArrowRight", "ArrowRight", "Enter")
		p.mentions("#facts", "link Worker build-cpu-1 Phase build Queued 920ms")
		p.shows("#range", "880ms to 1s")
		p.press("Escape")
		p.shows("#details", "")
	})
}

func TestTouchReachesDetailsAndPinchZooms(t *testing.T) {
	open(t, small(t), func(p page) {
		p.do(p.b.resize(400, 900))
		tap := []point{p.inLane(960 * ms)}
		p.do(p.b.touch(tap, tap))
		p.mentions("#facts", "link Worker build-cpu-1")
		p.do(p.b.touch([]point{p.inLane(400 * ms), p.inLane(600 * ms)}, []point{p.inLane(100 * ms), p.inLane(900 * ms)}))
		if shown := eval[struct{ From, To float64 }](p, "view"); shown.From < 360e6 || shown.From > 390e6 || shown.To < 610e6 || shown.To > 640e6 {
			p.Errorf("showing %s, want about 375ms to 625ms", p.text("#range"))
		}
	})
}

func TestLongNamesShowWhereTheyDiffer(t *testing.T) {
	parts := []string{"lexer", "parser", "types", "escape", "inline", "walk"}
	name := func(i int) string {
		return "example.com/compiler/internal/frontend/" + parts[i] + "/generated.(*Visitor).visitEveryDeclaration.func1"
	}
	open(t, record(t, 1, len(parts), func(i int) (string, time.Duration) { return name(i), time.Second }), func(p page) {
		p.picture("names")
		drawn := strings.Join(p.drawn(), " ")
		for _, part := range parts {
			p.mentions("#legend", part)
			if !strings.Contains(drawn, part) {
				p.Errorf("no bar says %q: %s", part, drawn)
			}
		}
		bar := p.inLane(1500 * ms)
		p.do(p.b.drag(bar, bar))
		p.mentions("#facts", name(1))
	})
}

func TestPhasesLieUnderThoseThatTheyAreIn(t *testing.T) {
	phase := func(name string, body func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			return bobbin.RunScope(ctx, name, func(ctx context.Context, _ *bobbin.Scope) error { return body(ctx) })
		}
	}
	sleep := func(context.Context) error {
		time.Sleep(time.Second)
		return nil
	}
	run := profiled(t, profile.Options{}, func(ctx context.Context) error {
		return bobbin.RunGroup(ctx, func(_ context.Context, g *bobbin.Group) error {
			g.Go(phase("a", phase("x", sleep)))
			time.Sleep(ms)
			g.Go(phase("b", phase("y", sleep)))
			return nil
		})
	})
	open(t, run, func(p page) {
		want := []string{"Phases", "build", "in build", "build-a", "in build-a", "build-a-x", "in build", "build-b", "in build-b", "build-b-y"}
		if got := p.drawn(); !slices.Equal(got[:len(want)], want) {
			p.Errorf("got %q, want %q", got, want)
		}
		p.mentions("#phases", "build-b-y build-b")
	})
}
