package browsertest

import (
	"fmt"
	"image/color"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/profile"
)

func TestHoverGivesDetailsAsText(t *testing.T) {
	open(t, small(t), func(p page) {
		want := []string{
			"build Start 0 Wall 1s",
			markup + " Step 1 of 1 Worker build-cpu-1 Start 20ms On the path 900ms",
			"build-cpu Queued 1 Start 20ms For 900ms",
			markup + " Worker build-cpu-1 Phase build Queued 20ms Start 20ms Ran 900ms Busy 900ms Outcome completed",
		}
		if got := p.tooltips(0.5); !slices.Equal(got, want) {
			p.Errorf("got  %q\nwant %q", got, want)
		}
		p.mentions("#legend", "</script><img")
		p.mentions("#names", markup)
		p.mentions("#slowest", markup)
		if eval[bool](p, `document.images.length > 0 || document.title === "run"`) {
			p.Error("a task's name was taken for markup")
		}
	})
}

func TestZoomAndPan(t *testing.T) {
	open(t, small(t), func(p page) {
		p.click("#zoom-in")
		p.shows("#range", "250ms to 750ms")
		p.do(p.b.drag(p.at(0.9, 40), p.at(0.2, 40)))
		p.shows("#range", "500ms to 1s")
		p.press("+")
		p.shows("#range", "625ms to 875ms")
		p.click("#zoom-out")
		p.shows("#range", "500ms to 1s")
		if tips := p.tooltips(0.95); len(tips) != 2 || !strings.HasPrefix(tips[1], "link ") {
			p.Errorf("near the end: %q", tips)
		}
		p.click("#zoom-reset")
		p.shows("#range", "0 to 1s")
		p.click("#zoom-out")
		p.shows("#range", "0 to 1s")
		eval[bool](p, `document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", { ctrlKey: true, deltaY: -50 }))`)
		p.shows("#range", "0 to 609.5ms")
	})
}

func TestTablesSort(t *testing.T) {
	open(t, small(t), func(p page) {
		for _, c := range []struct {
			column int
			want   []string
		}{
			{1, []string{markup, "link", "parse"}},
			{1, []string{"parse", "link", markup}},
			{8, []string{"link", markup, "parse"}}, // by the wait's value, not its text
			{7, []string{markup, "link", "parse"}},
			{7, []string{"parse", "link", markup}},
		} {
			p.click(fmt.Sprintf("#names th:nth-child(%d) button", c.column))
			if got := p.texts("#names tbody td:first-child"); !slices.Equal(got, c.want) {
				p.Errorf("by column %d: got %q, want %q", c.column, got, c.want)
			}
		}
	})
}

func TestAbsentValuesSortLast(t *testing.T) {
	run := record(t, 3, 3, func(int) (string, time.Duration) { return "task", ms })
	run.Workers[0].CPU, run.Workers[2].CPU = &profile.CPUTime{}, &profile.CPUTime{Total: ms}
	open(t, run, func(p page) {
		for _, want := range [][]string{{"1ms", "0s", "-"}, {"0s", "1ms", "-"}} {
			p.click("#workers th:nth-child(8) button")
			if got := p.texts("#workers td:nth-child(8)"); !slices.Equal(got, want) {
				p.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestPageFollowsBothColorSchemes(t *testing.T) {
	address := addressOf(t, savedV1(t))
	for scheme, dark := range map[string]bool{"light": false, "dark": true} {
		visit(t, address, dark, func(p page) {
			picture, corner := p.picture(scheme), p.at(0.02, 10)
			for what, c := range map[string]color.Color{"page": picture.At(2, 2), "timeline": picture.At(int(corner.X), int(corner.Y))} {
				if isDark := color.GrayModel.Convert(c).(color.Gray).Y < 128; isDark != dark {
					p.Errorf("%s: the %s is %v", scheme, what, c)
				}
			}
			p.do(p.b.resize(400, 1400))
			p.picture(scheme + "-400")
		})
	}
}

func TestSavedProfileShowsWhole(t *testing.T) {
	open(t, savedV1(t), func(p page) {
		p.mentions("#findings", "dropped 2 tasks")
		const height = `document.getElementById("sheet").clientHeight`
		tall := eval[int](p, height)
		if p.click("#expand"); eval[int](p, height) >= tall {
			p.Error("the nested rows did not shrink")
		}
	})
}

func TestPageFitsAPhone(t *testing.T) {
	long := strings.Repeat("W", 200)
	open(t, record(t, 8, 2, func(i int) (string, time.Duration) { return long, time.Duration(1+99*i) * ms }), func(p page) {
		p.do(p.b.resize(400, 800))
		p.click("#slowest .shows-span")
		p.click("#pick-name")
		const tooWide = `[...document.querySelectorAll("body *:not(.table *)")].filter((e) => e.getBoundingClientRect().right > 400).map((e) => e.id || e.tagName)`
		if wide := eval[[]string](p, tooWide); len(wide) > 0 {
			p.Errorf("past the edge: %q", wide)
		}
		if room := eval[int](p, "right - left"); room < 220 {
			p.Errorf("the tasks get %d pixels", room)
		}
	})
}

func TestEmptyProfile(t *testing.T) {
	open(t, &profile.Profile{}, func(p page) {
		p.click("#zoom-in")
		if tips := p.tooltips(0.5); len(tips) > 0 {
			p.Errorf("tooltips %q", tips)
		}
		p.mentions("#findings", "No task ran")
	})
}

// sweep zooms in step by step. For each frame it returns the rectangles drawn,
// and the milliseconds that the page's script took.
const sweep = `(async () => {
	const pen = CanvasRenderingContext2D.prototype, fillRect = pen.fillRect, nextFrame = requestAnimationFrame;
	const frames = [];
	let rectangles;
	pen.fillRect = function (...box) { rectangles++; fillRect.apply(this, box); };
	for (let i = 0; i < 16; i++) {
		frames.push(await new Promise((done) => {
			window.requestAnimationFrame = (draw) => nextFrame(() => {
				const start = performance.now();
				rectangles = 0;
				draw();
				done({ rectangles, ms: Math.round(performance.now() - start) });
			});
			document.getElementById(i ? "zoom-in" : "zoom-reset").click();
		}));
	}
	return frames;
})()`

// The page is smooth because a frame's work depends on the pixels and not on the
// spans. That is what this checks, as times would depend on the machine.
func TestFrameIsBoundedAtTheSpanCap(t *testing.T) {
	const workers = 20
	full := record(t, workers, 120_000, func(i int) (string, time.Duration) {
		return fmt.Sprint("task ", i%11), time.Duration(1+i%97) * time.Microsecond
	})
	open(t, full, func(p page) {
		p.mentions("#timeline > .note", "newest 100,000 of 120,000")
		if tips := p.tooltips(0.5); len(tips) != 2+workers {
			p.Errorf("want a phase, a queue and a task per worker, got %q", tips)
		}
		p.do(p.b.hover(point{}))
		frames := eval[[]struct {
			Rectangles int
			MS         float64
		}](p, sweep)
		p.Logf("rectangles and milliseconds per frame: %v", frames)
		for _, frame := range frames {
			if frame.Rectangles < workers || frame.Rectangles > (workers+1)*1280 {
				p.Errorf("a frame drew %d rectangles", frame.Rectangles)
			}
		}
	})
}
