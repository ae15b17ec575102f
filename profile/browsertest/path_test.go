package browsertest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// chained has a path of three tasks, which end at 200, 700 and 1000 ms, and a
// task beside them.
func chained(t *testing.T) *profile.Profile {
	return profiled(t, profile.Options{}, func(ctx context.Context) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "cpu", Workers: 2})
		run := func(name string, length time.Duration, key int) {
			if err == nil {
				err = pool.Go(ctx, func(context.Context) { time.Sleep(length) }, bobbin.Name(name), bobbin.Key(key))
			}
		}
		run("parse", 200*ms, 1)
		run("aside", 600*ms, 2)
		run(markup, 500*ms, 1)
		run("link", 300*ms, 1)
		return err
	})
}

func TestClickOnAStepShowsItsTask(t *testing.T) {
	open(t, chained(t), func(p page) {
		p.mentions("#path .lead", "The critical path is 1s of the run's 1s, and runs through 3 tasks.")
		if got, want := p.texts("#path .shows-step"), []string{"parse", markup, "link"}; !slices.Equal(got, want) {
			p.Errorf("the steps are %q, want %q", got, want)
		}
		p.mentions("#waits", "held by a key build-cpu 2 900ms 700ms")
		p.picture("path")
		p.click("#path th:nth-child(2)") // by time, so that link comes second
		p.click("#path tbody tr:nth-child(2) button")
		p.mentions("#facts", "Queued 0 Held 700ms by a key Start 700ms Ran 300ms")
		p.shows("#range", "550ms to 1s")
	})
}

func TestPathHasARowAndIsMarkedInTheLanes(t *testing.T) {
	open(t, chained(t), func(p page) {
		at := p.at(0.6, eval[float64](p, `pathRow.top + 10`))
		p.do(p.b.drag(at, at))
		p.mentions("#facts", markup+" Step 2 of 3 Via its key Worker build-cpu-")
		p.press("ArrowRight")
		p.mentions("#facts", "link Step 3 of 3")
		p.press("Escape")

		marked := func(name string) bool {
			return eval[bool](p, `taskRows.some((row) => [...Array(row.count).keys()].some((i) => {
				const { x, y, w, h } = boxOf({ row, i }), [red, green, blue] = pen.getImageData(x + w / 2, y + h - 2, 1, 1).data;
				return data.names[row.get(i, VALUE)] === "`+name+`" && red + green + blue < 150;
			}))`)
		}
		if !marked("link") || marked("aside") {
			p.Error("link alone should be marked")
		}
		p.click("#course")
		if marked("link") {
			p.Error("link is still marked")
		}
	})
}
