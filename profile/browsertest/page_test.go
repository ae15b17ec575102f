package browsertest

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in `dir`")

const markup = `</script><img src=x onerror="document.title='run'">`

// record profiles one phase under synctest's clock, so its times are exact.
func record(t *testing.T, workers, tasks int, task func(i int) (name string, length time.Duration)) (p *profile.Profile) {
	synctest.Test(t, func(t *testing.T) {
		ctx, profiler := profile.Start(t.Context(), profile.Options{})
		ok(t, bobbin.RunScope(ctx, "build", func(ctx context.Context, _ *bobbin.Scope) error {
			pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "cpu", Workers: workers})
			for i := 0; i < tasks && err == nil; i++ {
				name, length := task(i)
				err = pool.Go(ctx, func(context.Context) { time.Sleep(length) }, bobbin.Name(name))
			}
			return err
		}))
		p = profiler.Stop()
	})
	return p
}

// small is three tasks on one worker, which end at 20, 920 and 1000 ms.
func small(t *testing.T) *profile.Profile {
	return record(t, 1, 3, func(i int) (string, time.Duration) {
		return []string{"parse", markup, "link"}[i], time.Duration([]int{20, 900, 80}[i]) * time.Millisecond
	})
}

func TestHoverGivesDetailsAsText(t *testing.T) {
	p := open(t, small(t))
	want := []string{
		"build Start 0 Wall 1s",
		"build-cpu Queued 1 Start 20ms For 900ms",
		markup + " Worker build-cpu-1 Phase build Queued 20ms Start 20ms Ran 900ms Busy 900ms Outcome completed",
	}
	if got := p.tooltips(0.5); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for _, selector := range []string{"#legend", "#names"} {
		if text := p.text(selector); !strings.Contains(text, markup) {
			t.Errorf("%s lacks the name: %q", selector, text)
		}
	}
	if eval[bool](p, `document.images.length > 0 || document.title === "run"`) {
		t.Error("a task's name was taken for markup")
	}
}

func TestZoomAndPan(t *testing.T) {
	p := open(t, small(t))
	step := func(want string, action chromedp.Action[chromedp.Void]) {
		t.Helper()
		if p.do(action); p.text("#range") != want {
			t.Errorf("showing %s, want %s", p.text("#range"), want)
		}
	}
	x, y := p.at(0.9, 40)
	step("250ms to 750ms", click("#zoom-in"))
	step("500ms to 1s", chromedp.DragAndDropXY(x, y, x-900, y))
	step("625ms to 875ms", chromedp.KeyEvent("+"))
	step("500ms to 1s", click("#zoom-out"))
	if tips := p.tooltips(0.95); len(tips) != 2 || !strings.HasPrefix(tips[1], "link ") {
		t.Errorf("near the end: %q", tips)
	}
	step("0 to 1s", click("#zoom-reset"))
	step("0 to 1s", click("#zoom-out"))
	step("0 to 609.5ms", chromedp.Evaluate[chromedp.Void](
		`document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", { ctrlKey: true, deltaY: -50 }))`))
}

func TestTablesSort(t *testing.T) {
	p := open(t, small(t))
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
		p.do(click(fmt.Sprintf("#names th:nth-child(%d) button", c.column)))
		if got := eval[[]string](p, `[...document.querySelectorAll("#names tbody td:first-child")].map((c) => c.textContent)`); !slices.Equal(got, c.want) {
			t.Errorf("by column %d: got %q, want %q", c.column, got, c.want)
		}
	}
}

func TestPageFollowsBothColorSchemes(t *testing.T) {
	file, err := os.ReadFile("../testdata/v1.json")
	ok(t, err)
	saved, err := profile.Read(bytes.NewReader(file))
	ok(t, err)
	p := open(t, saved)
	if findings := p.text("#findings"); !strings.Contains(findings, "dropped 2 tasks") {
		t.Errorf("findings: %q", findings)
	}
	const height = `document.getElementById("canvas").clientHeight`
	tall := eval[int](p, height)
	if p.do(click("#expand")); eval[int](p, height) >= tall {
		t.Error("the nested rows did not shrink")
	}
	p.do(click("#expand"))
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		ok(t, err)
		p.do()
		shot, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		ok(t, err)
		if *screenshots != "" {
			ok(t, os.WriteFile(filepath.Join(*screenshots, scheme+".png"), shot, 0o666))
		}
		picture, err := png.Decode(bytes.NewReader(shot))
		ok(t, err)
		x, y := p.at(0.02, 10)
		for what, c := range map[string]color.Color{"page": picture.At(2, 2), "timeline": picture.At(int(x), int(y))} {
			if dark := color.GrayModel.Convert(c).(color.Gray).Y < 128; dark != (scheme == "dark") {
				t.Errorf("%s: the %s is %v", scheme, what, c)
			}
		}
	}
}

func TestEmptyProfile(t *testing.T) {
	p := open(t, &profile.Profile{})
	p.do(click("#zoom-in"))
	if tips := p.tooltips(0.5); len(tips) > 0 || !strings.Contains(p.text("#findings"), "No task ran") {
		t.Errorf("tooltips %q, findings %q", tips, p.text("#findings"))
	}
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
	const workers = 24
	full := record(t, workers, 120_000, func(i int) (string, time.Duration) {
		return fmt.Sprint("task ", i%11), time.Duration(1+i%97) * time.Microsecond
	})
	p := open(t, full)
	if note := p.text("#timeline > .note"); !strings.Contains(note, "newest 100,000 of 120,000") {
		t.Errorf("note: %q", note)
	}
	if tips := p.tooltips(0.5); len(tips) != 2+workers {
		t.Errorf("want a phase, a queue and a task per worker, got %q", tips)
	}
	p.do(chromedp.MouseEvent("mouseMoved", 0, 0))
	frames := eval[[]struct {
		Rectangles int
		MS         float64
	}](p, sweep)
	t.Logf("rectangles and milliseconds per frame: %v", frames)
	for _, frame := range frames {
		if frame.Rectangles < workers || frame.Rectangles > (workers+1)*1280 {
			t.Errorf("a frame drew %d rectangles", frame.Rectangles)
		}
	}
}
