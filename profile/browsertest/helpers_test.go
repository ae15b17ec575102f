package browsertest

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

const (
	ms     = time.Millisecond
	markup = `</script><img src=x onerror="document.title='run'">`
)

// profiled runs work in a phase named "build" under synctest's clock, so its
// times are exact.
func profiled(t *testing.T, opts profile.Options, work func(ctx context.Context) error) (p *profile.Profile) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), opts)
		ok(t, bobbin.RunScope(ctx, "build", func(ctx context.Context, _ *bobbin.Scope) error { return work(ctx) }))
		p = profiler.Stop()
	})
	return p
}

type tasks func(i int) (name string, length time.Duration)

// submit gives n tasks to a new pool.
func submit(ctx context.Context, cfg bobbin.Config, n int, task tasks) error {
	pool, err := bobbin.NewPool(ctx, cfg)
	for i := 0; i < n && err == nil; i++ {
		name, length := task(i)
		err = pool.Go(ctx, func(context.Context) { time.Sleep(length) }, bobbin.Name(name))
	}
	return err
}

func record(t *testing.T, workers, n int, task tasks) *profile.Profile {
	return profiled(t, profile.Options{}, func(ctx context.Context) error {
		return submit(ctx, bobbin.Config{Name: "cpu", Workers: workers}, n, task)
	})
}

// small is three tasks on one worker, which end at 20, 920 and 1000 ms.
func small(t *testing.T) *profile.Profile {
	return record(t, 1, 3, func(i int) (string, time.Duration) {
		return []string{"parse", markup, "link"}[i], []time.Duration{20 * ms, 900 * ms, 80 * ms}[i]
	})
}

func savedV1(t *testing.T) *profile.Profile {
	file, err := os.ReadFile("../testdata/v1.json")
	ok(t, err)
	saved, err := profile.Read(bytes.NewReader(file))
	ok(t, err)
	return saved
}

// addressOf saves a profile's page.
func addressOf(t *testing.T, p *profile.Profile) string {
	var html bytes.Buffer
	ok(t, p.WriteHTML(&html))
	path := filepath.Join(t.TempDir(), "profile.html")
	ok(t, os.WriteFile(path, html.Bytes(), 0o600))
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}

func open(t *testing.T, p *profile.Profile, test func(page)) {
	t.Helper()
	visit(t, addressOf(t, p), false, test)
}

// at returns the point of the canvas that is a fraction of the way across it,
// and y pixels down.
func (p page) at(fraction, y float64) point {
	p.Helper()
	box := eval[struct{ X, Y, Width float64 }](p, `document.getElementById("canvas").getBoundingClientRect().toJSON()`)
	return point{box.X + fraction*box.Width, box.Y + y}
}

// tooltips moves the pointer down the canvas and returns all that it was told.
func (p page) tooltips(fraction float64) []string {
	p.Helper()
	var tips []string
	top := p.at(fraction, 0)
	for y, height := 30.0, eval[float64](p, `document.getElementById("canvas").clientHeight`); y < height; y += 12 {
		p.do(p.b.hover(point{top.X, top.Y + y}))
		if tip := p.text("#tooltip"); tip != "" && (len(tips) == 0 || tips[len(tips)-1] != tip) {
			tips = append(tips, tip)
		}
	}
	return tips
}

// drawn returns the texts on the canvas, row by row, less those of the axis.
func (p page) drawn() []string {
	p.Helper()
	return eval[[]string](p, `(() => {
		const texts = [];
		pen.fillText = (text, x, y) => y > AXIS && texts.push(text);
		draw();
		delete pen.fillText;
		draw();
		return texts;
	})()`)
}

// inLane returns the point of the first worker's lane at a time.
func (p page) inLane(at time.Duration) point {
	p.Helper()
	offset := eval[point](p, `{ x: xOf(`+itoa(at)+`), y: taskRows[0].top + 10 }`)
	corner := p.at(0, 0)
	return point{corner.X + offset.X, corner.Y + offset.Y}
}

// colorAt returns the red, green and blue that the canvas has in the first
// worker's lane at a time.
func (p page) colorAt(at time.Duration) [3]int {
	p.Helper()
	return eval[[3]int](p, `[...pen.getImageData(xOf(`+itoa(at)+`), taskRows[0].top + 3, 1, 1).data].slice(0, 3)`)
}

// legendColor returns the color of the legend's nth name, from 1.
func (p page) legendColor(n int) [3]int {
	p.Helper()
	return eval[[3]int](p, `getComputedStyle(document.querySelector("#legend :nth-child(`+itoa(n)+`)"), "::before").backgroundColor.match(/\d+/g).map(Number)`)
}

func itoa[T ~int | ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }
