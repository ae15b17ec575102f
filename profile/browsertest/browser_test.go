package browsertest

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/profile"
)

// A page is a profile that is open in a browser.
type page struct {
	*testing.T
	ctx context.Context
}

// open shows a profile. The test fails if the page ever throws or asks for
// anything beyond its own file.
func open(t *testing.T, p *profile.Profile) page {
	t.Helper()
	testenv.SkipUnderRace(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it will not start as root otherwise
	}
	var html bytes.Buffer
	ok(t, p.WriteHTML(&html))
	path := filepath.Join(t.TempDir(), "profile.html")
	ok(t, os.WriteFile(path, html.Bytes(), 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	ctx, stopTimer := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var (
		mu     sync.Mutex
		faults []string
	)
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stopTimer()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	ok(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, "the page threw: "+event.ExceptionDetails.Exception.Description)
		case *network.EventRequestWillBeSent:
			if u := event.Request.URL; u != address && u != "data:," {
				faults = append(faults, "the page asked for "+u)
			}
		}
	}))
	pg := page{t, ctx}
	pg.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(address))
	return pg
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// do acts, and waits until the page has drawn the result.
func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ok(p.T, chromedp.Do(p.ctx, steps...))
	eval[bool](p, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func eval[T any](p page, script string) T {
	p.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	ok(p.T, err)
	return result
}

func (p page) text(selector string) string {
	p.Helper()
	return eval[string](p, "document.querySelector(`"+selector+"`).innerText")
}

// at returns the point of the canvas that is a fraction of the way across it,
// and y pixels down.
func (p page) at(fraction, y float64) (float64, float64) {
	p.Helper()
	box := eval[struct{ X, Y, Width float64 }](p, `document.getElementById("canvas").getBoundingClientRect().toJSON()`)
	return box.X + fraction*box.Width, box.Y + y
}

// tooltips moves the pointer down the canvas and returns all that it was told.
func (p page) tooltips(fraction float64) []string {
	p.Helper()
	var tips []string
	x, top := p.at(fraction, 0)
	for y, height := 30.0, eval[float64](p, `document.getElementById("canvas").clientHeight`); y < height; y += 12 {
		p.do(chromedp.MouseEvent("mouseMoved", x, top+y))
		tip := eval[string](p, `(({ hidden, innerText }) => hidden ? "" : innerText.replace(/\s+/g, " "))(document.getElementById("tooltip"))`)
		if tip != "" && (len(tips) == 0 || tips[len(tips)-1] != tip) {
			tips = append(tips, tip)
		}
	}
	return tips
}
