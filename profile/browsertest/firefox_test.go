package browsertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// firefox speaks WebDriver BiDi.
type firefox struct {
	remote
	watch
	tab string
}

func (f *firefox) launch(program, home string, dark bool) error {
	f.onEvent = f.event
	scheme := map[bool]int{false: 1, true: 0}[dark]
	prefs := fmt.Sprintf(`user_pref("layout.css.prefers-color-scheme.content-override", %d);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
`, scheme)
	if err := os.WriteFile(filepath.Join(home, "user.js"), []byte(prefs), 0o600); err != nil {
		return err
	}
	if err := f.start(home, "/session", program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0"); err != nil {
		return err
	}
	var tab struct{ Context string }
	err := errors.Join(
		f.call("session.new", object{"capabilities": object{}}, nil),
		f.call("browsingContext.create", object{"type": "tab"}, &tab))
	f.tab = tab.Context
	return errors.Join(err,
		f.call("session.subscribe", object{"events": []string{"log.entryAdded", "network.beforeRequestSent"}, "contexts": []string{f.tab}}, nil))
}

func (f *firefox) quit() { f.stop("browser.close") }

func (f *firefox) event(method string, params json.RawMessage) {
	switch method {
	case "log.entryAdded":
		f.threw(params)
	case "network.beforeRequestSent":
		f.asked(params)
	}
}

func (f *firefox) resize(width, height int) error {
	return f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) navigate(address string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": address, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(script string) (string, error) {
	var e evaluation
	err := f.call("script.evaluate", object{"expression": script, "awaitPromise": true, "target": object{"context": f.tab}}, &e)
	return e.Result.Value, errors.Join(err, e.err())
}

func (f *firefox) screenshot() ([]byte, error) {
	var shot struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.tab}, &shot)
	return shot.Data, err
}

// perform has each device take its steps, side by side.
func (f *firefox) perform(devices ...object) error {
	return f.call("input.performActions", object{"context": f.tab, "actions": devices}, nil)
}

func pointer(kind string, n int, steps ...object) object {
	return object{"type": "pointer", "id": fmt.Sprint(kind, n), "parameters": object{"pointerType": kind}, "actions": steps}
}

func moveTo(at point) object { return object{"type": "pointerMove", "x": at.X, "y": at.Y} }

func stroke(from, to point) []object {
	return []object{moveTo(from), {"type": "pointerDown", "button": 0}, moveTo(to), {"type": "pointerUp", "button": 0}}
}

func (f *firefox) hover(at point) error { return f.perform(pointer("mouse", 0, moveTo(at))) }

func (f *firefox) drag(from, to point) error {
	return f.perform(pointer("mouse", 0, stroke(from, to)...))
}

func (f *firefox) touch(from, to []point) error {
	var fingers []object
	for i := range from {
		fingers = append(fingers, pointer("touch", i, stroke(from[i], to[i])...))
	}
	return f.perform(fingers...)
}

func (f *firefox) press(key string) error {
	if named, ok := namedKeys[key]; ok {
		key = named.webDriver
	}
	return f.perform(object{"type": "key", "id": "keys", "actions": []object{{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}}})
}
