package browsertest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in `dir`")

// A browser has one tab, which gets real input.
type browser interface {
	launch(program, home string, dark bool) error
	quit()
	seen() *watch

	resize(width, height int) error
	navigate(address string) error
	evaluate(script string) (string, error) // the script gives a string, or a promise of one
	screenshot() ([]byte, error)

	hover(at point) error
	drag(from, to point) error
	touch(from, to []point) error // a finger for each
	press(key string) error
}

type point struct{ X, Y float64 }

var namedKeys = map[string]struct {
	code            int
	text, webDriver string
}{
	"Tab": {9, "", "\uE004"}, "Enter": {13, "\r", "\uE006"}, "Escape": {27, "", "\uE00C"},
	"ArrowLeft": {37, "", "\uE012"}, "ArrowUp": {38, "", "\uE013"}, "ArrowRight": {39, "", "\uE014"}, "ArrowDown": {40, "", "\uE015"},
}

// An evaluation is what either browser answers to a script.
type evaluation struct {
	Result           struct{ Value string }
	ExceptionDetails json.RawMessage
}

func (e *evaluation) err() error {
	if e.ExceptionDetails != nil {
		return fmt.Errorf("the script threw %s", e.ExceptionDetails)
	}
	return nil
}

// A watch gathers what a page throws and what it asks for.
type watch struct{ errors, requests []string }

func (w *watch) seen() *watch { return w }

func (w *watch) threw(event json.RawMessage) { w.errors = append(w.errors, string(event)) }

func (w *watch) asked(event json.RawMessage) {
	var e struct{ Request struct{ URL string } }
	_ = json.Unmarshal(event, &e) // a request with no URL fails the test
	w.requests = append(w.requests, e.Request.URL)
}

var kinds = []struct {
	programs []string
	new      func() browser
}{
	{[]string{"chromium", "chromium-browser", "google-chrome"}, func() browser { return new(chromium) }},
	{[]string{"firefox-esr", "firefox"}, func() browser { return new(firefox) }},
}

// Browsers are slow to start, so the tests take turns with them.
var (
	launched = map[string]browser{}
	homes    []string
)

func TestMain(m *testing.M) {
	m.Run()
	for _, b := range launched {
		b.quit()
	}
	for _, home := range homes {
		_ = os.RemoveAll(home)
	}
}

// A page is open in a browser.
type page struct {
	*testing.T
	b browser
}

// visit runs a test on a page in each browser. The test fails if the page ever
// throws, or asks for anything that is not under its own address.
func visit(t *testing.T, address string, dark bool, test func(page)) {
	t.Helper()
	testenv.SkipUnderRace(t)
	for _, kind := range kinds {
		t.Run(kind.programs[0], func(t *testing.T) {
			program := testenv.Program(t, kind.programs...)
			key := fmt.Sprint(program, dark)
			if launched[key] == nil {
				home, err := os.MkdirTemp("", "browsertest") //nolint:usetesting // it outlives this test
				ok(t, err)
				homes = append(homes, home)
				b := kind.new()
				if err := b.launch(program, home, dark); err != nil {
					b.quit()
					t.Fatal(err)
				}
				launched[key] = b
			}
			p := page{t, launched[key]}
			p.do(p.b.resize(1280, 900), p.b.navigate("about:blank"), p.b.hover(point{}))
			*p.b.seen() = watch{}
			p.do(p.b.navigate(address))
			defer p.checkConduct(address)
			test(p)
		})
	}
}

func (p page) checkConduct(address string) {
	for _, e := range p.b.seen().errors {
		p.Errorf("the page threw %.1000s", e)
	}
	for _, asked := range p.b.seen().requests {
		if !strings.HasPrefix(asked, address) && !strings.HasPrefix(asked, "data:") && !strings.HasPrefix(asked, "blob:") {
			p.Errorf("the page asked for %q", asked)
		}
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// do checks the results of some input, and waits until the page has drawn it.
func (p page) do(results ...error) {
	p.Helper()
	for _, err := range results {
		ok(p.T, err)
	}
	eval[bool](p, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

func eval[T any](p page, script string) (result T) {
	p.Helper()
	text, err := p.b.evaluate("Promise.resolve(" + script + ").then((value) => JSON.stringify(value ?? null))")
	ok(p.T, err)
	ok(p.T, json.Unmarshal([]byte(text), &result))
	return result
}

// click scrolls to an element and clicks its middle.
func (p page) click(selector string) {
	p.Helper()
	at := eval[point](p, `((e) => {
		e.scrollIntoView({ block: "nearest", inline: "nearest" });
		const { x, y, width, height } = e.getBoundingClientRect();
		return { x: x + width / 2, y: y + height / 2 };
	})(document.querySelector('`+selector+`'))`)
	p.do(p.b.drag(at, at))
}

func (p page) press(keys ...string) {
	p.Helper()
	for _, key := range keys {
		p.do(p.b.press(key))
	}
}

// text returns what an element shows, with one space between words.
func (p page) text(selector string) string {
	p.Helper()
	return eval[string](p, `((e) => e.checkVisibility() ? e.innerText.replace(/\s+/g, " ").trim() : "")(document.querySelector('`+selector+`'))`)
}

func (p page) texts(selector string) []string {
	p.Helper()
	return eval[[]string](p, `[...document.querySelectorAll('`+selector+`')].map((e) => e.textContent)`)
}

func (p page) shows(selector, want string) {
	p.Helper()
	if got := p.text(selector); got != want {
		p.Errorf("%s shows %q, want %q", selector, got, want)
	}
}

func (p page) mentions(selector, want string) {
	p.Helper()
	if got := p.text(selector); !strings.Contains(got, want) {
		p.Errorf("%s shows %q, which lacks %q", selector, got, want)
	}
}

// picture returns what is in the window. With -screenshots it saves that too.
func (p page) picture(name string) image.Image {
	p.Helper()
	shot, err := p.b.screenshot()
	ok(p.T, err)
	if *screenshots != "" {
		ok(p.T, os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(p.Name(), "/", "-")+"-"+name+".png"), shot, 0o666))
	}
	picture, err := png.Decode(bytes.NewReader(shot))
	ok(p.T, err)
	return picture
}
